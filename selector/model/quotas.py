"""What a pool has used: of its stated allowance, and of the quota that its harness reports."""

from msgspec import Struct

from selector.config.pools import Pool

_SAME_WINDOW = 600.0  # seconds by which two reports of one reset time may differ
_FIRST_GUESS = 0.01  # of the quota for each session, until reports show more; harnesses report whole percents


class Usage(Struct):
    """One period's use of a pool."""

    start: float = 0.0
    sessions: int = 0
    tokens: float = 0.0
    metered: int = 0  # the sessions that have reported their tokens
    usual: float = 0.0  # tokens a session, in the last period that told

    def during(self, start: float) -> "Usage":
        return self if start == self.start else Usage(start, usual=self.per_session)

    @property
    def per_session(self) -> float:
        return self.tokens / self.metered if self.metered > 0 else self.usual

    @property
    def expected_tokens(self) -> float:
        """A session that has not reported counts as a usual one, and not as free."""
        return self.tokens + max(self.sessions - self.metered, 0) * self.per_session

    def sessions_left(self, pool: Pool) -> float:
        left = float("inf") if pool.sessions is None else pool.sessions - self.sessions
        if pool.tokens is not None and (self.per_session > 0 or pool.tokens <= self.tokens):
            left = min(left, (pool.tokens - self.expected_tokens) / (self.per_session or 1))
        return max(left, 0.0)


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
