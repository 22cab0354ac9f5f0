"""Noticing that an arm has dropped, and what is kept about it from then on."""

import math

from msgspec import Struct

ALARM = 7.6  # nats; lower ones cost more in false alarms than they save
_FEWEST = 15.0  # observations' worth of a level, before a fall from it is looked for
_DROP = 0.42  # the fall that is watched for, in standard deviations of one grade
_MOST_GAIN = 2.5  # nats from one grade, so that it takes four: among steady grades, one crash is not a drop
_GRACE = 300.0
_POWER = 3


class Watch(Struct, array_like=True):
    """Page's CUSUM, with the grades of its present run. Grades here are net of their context's ease."""

    gain: float = 0.0
    grades: int = 0
    total: float = 0.0
    seq: int = 0  # the run's first event

    def after(self, grade: float, level: float, weight: float, noise: float, seq: int) -> "Watch":
        if weight < _FEWEST:
            return Watch()
        drop = _DROP * math.sqrt(noise)
        cautious = level - 0.5 * math.sqrt(noise / weight)  # the level is an estimate too
        gain = self.gain + min(drop / noise * (cautious - drop / 2 - grade), _MOST_GAIN)
        return Watch(gain, self.grades + 1, self.total + grade, self.seq or seq) if gain > 0 else Watch()


class Regime(Struct):
    """An arm's grades since it dropped.

    They fade as the bandit's sessions go by, whoever runs them, so the old level comes back into view and the arm is
    tried again. The fading slows with time: an arm that stays down is tried ever more seldom.
    """

    seq: int  # the first event that belongs to it
    rounds: int  # when it was noticed
    at: float
    before: float
    after: float
    weight: float
    total: float
    grades: int
    clock: float
    recovered: float | None = None  # when

    def emphasis(self, rounds: int) -> float:
        return (1 + max(rounds - self.rounds, 0) / _GRACE) ** _POWER

    def count(self, grade: float, weight: float, sign: int, rounds: int, clock: float) -> None:
        keep, weight = math.exp(self.clock - clock), sign * weight * self.emphasis(rounds)
        self.weight, self.total = self.weight * keep + weight, self.total * keep + weight * grade
        self.grades, self.clock = self.grades + sign, clock

    def evidence(self, rounds: int, clock: float) -> tuple[float, float]:
        """The weight and the sum that its grades have today."""
        keep = math.exp(self.clock - clock) / self.emphasis(rounds)
        return (self.weight * keep, self.total * keep) if self.weight > 0 else (0.0, 0.0)
