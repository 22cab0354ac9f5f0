"""Simulate grades that are delayed or lost."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random

from selector.base.errors import Refused
from selector.base.times import parse_duration
from selector.base.validation import quoted, suggest
from selector.tables.reader import open_table

Draw = Callable[[Random, bool], int]  # draws a delay in steps, given whether the session passed

_MAX_DELAY = 10**12
_FORMS = "none, fixed:STEPS, geometric:MEAN, pareto:ALPHA or empirical:FILE"
_DURATION_COLUMNS = ("agent_seconds", "seconds", "duration", "duration_seconds", "metrics.duration", "delay")


@dataclass(frozen=True)
class Feedback:
    """A model of delayed and lost feedback: when a grade reaches the policy, and whether it does at all.

    The keys of `delays` and `losses` say which sessions a rule applies to. In order of precedence, a key is the name of
    an arm, `"best"` for the best arm, `"pass"` (a grade above 0.5) or `"fail"`, or `""` for all other sessions. By
    default every grade arrives immediately. The values are validated by the function that uses them.

    Attributes:
        delays: The distribution of the delay in steps, by key: `none`, `fixed:STEPS`, `geometric:MEAN`, `pareto:ALPHA`,
            or `empirical:FILE` to sample from a table of durations in seconds.
        losses: The probability that a grade never arrives, by key.
        every: The time from one step to the next, such as `"5m"`. It converts empirical durations to steps, and sets
            the clock for time-based decay and for the expiry of sessions.
    """

    delays: Mapping[str, str] = field(default_factory=dict)
    losses: Mapping[str, float] = field(default_factory=dict)
    every: str = "5m"

    def __str__(self) -> str:
        delays = [f"{key}={delay}" if key else delay for key, delay in self.delays.items()]
        losses = [f"lose {loss * 100:g}%{f' of {key}' if key else ''}" for key, loss in self.losses.items()]
        return ", ".join(delays + losses) or "none"


class Lag:
    """A validated `Feedback`, resolved into a loss probability and a delay distribution for each arm and outcome."""

    def __init__(self, feedback: Feedback, arms: Sequence[str], best: int) -> None:
        known = ["best", "pass", "fail", *arms]
        for key in {*feedback.delays, *feedback.losses} - {"", *known}:
            raise Refused(f"a delay or a loss is for {quoted(key)}, which is not an arm{suggest(key, known)}")
        for loss in feedback.losses.values():
            if not 0 <= loss <= 1:
                raise Refused(
                    f"the loss {loss:g} is outside [0, 1]; give the share of grades that is lost, such as 0.9"
                )
        self.seconds = parse_duration(feedback.every)
        draws = {key: _parse(text, self.seconds) for key, text in feedback.delays.items()}

        def rule(arm: int, passed: bool) -> tuple[float, Draw | None]:
            order = (arms[arm], "best" if arm == best else arms[arm], "pass" if passed else "fail", "")
            loss = next((feedback.losses[key] for key in order if key in feedback.losses), 0.0)
            return loss, next((draws[key] for key in order if key in draws), None)

        self._rules = [(rule(arm, False), rule(arm, True)) for arm in range(len(arms))]
        self.instant = not any(loss or draw for rules in self._rules for loss, draw in rules)

    def steps(self, arm: int, reward: float, rng: Random) -> int | None:
        """Draw the delay of one grade in steps, or return None if the grade is lost."""
        loss, draw = self._rules[arm][reward > 0.5]
        if loss and rng.random() < loss:
            return None
        return draw(rng, reward > 0.5) if draw else 0

    def always_lost(self, arm: int, reward: float) -> bool:
        return self._rules[arm][reward > 0.5][0] == 1


def _parse(text: str, seconds: float) -> Draw | None:
    kind, _, argument = text.partition(":")
    if text == "none":
        return None
    if kind == "empirical" and argument:
        return partial(_empirical, _durations(argument), seconds)
    try:
        size = float(argument)
    except ValueError:
        size = math.nan
    shapes = {"fixed": _fixed, "geometric": _geometric, "pareto": _pareto}
    if kind not in shapes or not 0 <= size <= 1e6 or (kind == "pareto" and not size):
        raise Refused(f"{quoted(text)} is not a delay; write {_FORMS}, with a number of up to a million")
    return partial(shapes[kind], size) if size else None


def _fixed(steps: float, rng: Random, passed: bool) -> int:
    return round(steps)


def _geometric(mean: float, rng: Random, passed: bool) -> int:
    return int(rng.expovariate(math.log1p(1 / mean)))


def _pareto(alpha: float, rng: Random, passed: bool) -> int:
    """Draw a delay with P(delay ≥ d) = d^−alpha. The mean is infinite if alpha is 1 or less."""
    return int(math.exp(min(rng.expovariate(alpha), math.log(_MAX_DELAY))))


def _empirical(durations: tuple[list[float], list[float]], seconds: float, rng: Random, passed: bool) -> int:
    return int(rng.choice(durations[passed]) / seconds + rng.random())  # rounded at random, to keep the mean


def _durations(path: str) -> tuple[list[float], list[float]]:
    """Read the durations in seconds of failures and of passes. If either has none, all durations stand in for it."""
    by_outcome: dict[bool | None, list[float]] = {False: [], True: [], None: []}
    with open_table(path, {"seconds": _DURATION_COLUMNS, "grade": ("grade", "reward", "score")}, ("seconds",)) as table:
        for row in table:
            if (seconds := row.number("seconds")) is not None:
                if not 0 <= seconds <= _MAX_DELAY:
                    raise row.refuse(f"{seconds:g} seconds is not a valid duration; correct it, or leave it empty")
                grade = row.number("grade")
                by_outcome[None if grade is None else grade > 0.5].append(seconds)
    if not (every := [seconds for some in by_outcome.values() for seconds in some]):
        raise Refused(f"{path} contains no durations; is it the right file?")
    return by_outcome[False] or every, by_outcome[True] or every
