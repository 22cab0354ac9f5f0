"""The share of a subscription that its harness says is used, and how many more sessions that leaves."""

from msgspec import Struct

_SAME_WINDOW = 600.0  # seconds by which two reports of one reset time may differ
_FIRST_GUESS = 0.01  # of the quota for each session, until reports show more; harnesses report whole percents


class QuotaReport(Struct, frozen=True):
    """Of the window called `window`, which ends at `resets` in epoch seconds, the share `used` is gone."""

    window: str
    used: float
    resets: float


class Quota(Struct):
    """One window of a pool. `rise` and `sessions` are sums over the spans between two reports."""

    used: float
    resets: float
    rise: float = 0.0
    sessions: float = 0.0
    since: int = 0  # picks after the last report

    @property
    def sessions_left(self) -> float:
        per_session = (self.rise + _FIRST_GUESS) / (self.sessions + 1)
        return max((1 - self.used) / per_session - self.since, 0.0)

    def after(self, report: QuotaReport) -> "Quota":
        """Parallel sessions report out of order, so within a window the use never falls."""
        if report.resets < self.resets - _SAME_WINDOW:
            return self
        if report.resets > self.resets + _SAME_WINDOW:
            return Quota(report.used, report.resets, self.rise / 2, self.sessions / 2)
        used = max(self.used, report.used)
        return Quota(used, report.resets, self.rise + used - self.used, self.sessions + self.since)
