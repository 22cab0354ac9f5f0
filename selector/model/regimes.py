"""Detects a drop in an arm's grades (CUSUM), and tracks the arm's grades after one."""

import math

from msgspec import Struct

ALARM = 7.6  # the CUSUM threshold in nats; lower ones cost more in false alarms than they save
MIN_EVIDENCE = 15.0  # the effective sample size that an arm needs before drops are looked for
_DROP_SIZE = 0.42  # the size of the drop to detect, in standard deviations of one grade
_MAX_GAIN = 2.5  # nats per grade, so that an alarm takes four grades and one crash among steady ones is not a drop
_DECAY_SESSIONS = 300.0
_DECAY_POWER = 3


class Watch(Struct, array_like=True):
    """Page's CUSUM statistic (`gain`), with the count and sum of the grades in its current run.

    Grades here are net of context effects.
    """

    gain: float = 0.0
    grades: int = 0
    total: float = 0.0
    seq: int = 0  # the run's first event

    def after(self, grade: float, level: float, weight: float, noise: float, seq: int) -> "Watch":
        if weight < MIN_EVIDENCE:
            return Watch()
        drop = _DROP_SIZE * math.sqrt(noise)
        cautious = level - 0.5 * math.sqrt(noise / weight)  # the level is an estimate too
        gain = self.gain + min(drop / noise * (cautious - drop / 2 - grade), _MAX_GAIN)
        return Watch(gain, self.grades + 1, self.total + grade, self.seq or seq) if gain > 0 else Watch()


class Regime(Struct):
    """An arm's grades since a detected drop.

    They decay with every session of the bandit, whichever arm runs it, so the estimate drifts back toward the old level
    and the arm is tried again. The decay slows over time, so an arm that stays down is tried less and less often.
    """

    seq: int  # the first event that belongs to it
    rounds: int  # the bandit's count of graded sessions when the drop was detected
    at: float
    before: float
    after: float
    weight: float
    total: float
    grades: int
    clock: float
    recovered: float | None = None  # the time of recovery

    def relative_weight(self, rounds: int) -> float:
        """Return the weight of a grade at this session count, relative to one at the time of the drop."""
        return (1 + max(rounds - self.rounds, 0) / _DECAY_SESSIONS) ** _DECAY_POWER

    def count(self, grade: float, weight: float, sign: int, rounds: int, clock: float) -> None:
        keep, weight = math.exp(self.clock - clock), sign * weight * self.relative_weight(rounds)
        self.weight, self.total = self.weight * keep + weight, self.total * keep + weight * grade
        self.grades, self.clock = self.grades + sign, clock

    def evidence(self, rounds: int, clock: float) -> tuple[float, float]:
        """Return the current decayed weight and sum of its grades."""
        keep = math.exp(self.clock - clock) / self.relative_weight(rounds)
        return (self.weight * keep, self.total * keep) if self.weight > 0 else (0.0, 0.0)
