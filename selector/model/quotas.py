"""Tracks a pool's usage, against both its configured allowance and the quota that its harness reports."""

from msgspec import Struct

from selector.config.pools import Pool

_RESET_TOLERANCE = 600.0  # seconds by which two reports of one reset time may differ
_PRIOR_SESSION_SHARE = (
    0.01  # the share of the quota that a session is assumed to use at first; harnesses report whole percents
)


class Usage(Struct):
    """One period's use of a pool."""

    start: float = 0.0
    sessions: int = 0
    tokens: float = 0.0
    metered: int = 0  # the sessions that have reported their tokens
    usual: float = 0.0  # tokens per session in the last period that had reports

    def during(self, start: float) -> "Usage":
        return self if start == self.start else Usage(start, usual=self.per_session)

    @property
    def per_session(self) -> float:
        return self.tokens / self.metered if self.metered > 0 else self.usual

    @property
    def expected_tokens(self) -> float:
        """The tokens used so far, counting each session that has not reported as an average one."""
        return self.tokens + max(self.sessions - self.metered, 0) * self.per_session

    def sessions_left(self, pool: Pool) -> float:
        left = float("inf") if pool.sessions is None else pool.sessions - self.sessions
        if pool.tokens is not None and (self.per_session > 0 or pool.tokens <= self.tokens):
            left = min(left, (pool.tokens - self.expected_tokens) / (self.per_session or 1))
        return max(left, 0.0)


class QuotaReport(Struct, frozen=True):
    """A harness's report that the share `used` of the quota `window` is spent. `resets` is in epoch seconds."""

    window: str
    used: float
    resets: float


class Quota(Struct):
    """One quota window of a pool.

    `rise` is the total increase in `used` between reports, and `sessions` is the number of picks that caused it.
    """

    used: float
    resets: float
    rise: float = 0.0
    sessions: float = 0.0
    since: int = 0  # picks after the last report

    @property
    def sessions_left(self) -> float:
        per_session = (self.rise + _PRIOR_SESSION_SHARE) / (self.sessions + 1)
        return max((1 - self.used) / per_session - self.since, 0.0)

    def after(self, report: QuotaReport) -> "Quota":
        """Return the quota after a report. Parallel sessions report out of order, so use never falls in a window."""
        if report.resets < self.resets - _RESET_TOLERANCE:
            return self
        if report.resets > self.resets + _RESET_TOLERANCE:
            return Quota(report.used, report.resets, self.rise / 2, self.sessions / 2)
        used = max(self.used, report.used)
        return Quota(used, report.resets, self.rise + used - self.used, self.sessions + self.since)
