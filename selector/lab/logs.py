"""Load a log of graded sessions from a table or from a bandit's ledger."""

import math
import os
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import numpy as np

from selector.base import validation
from selector.base.errors import Refused
from selector.base.names import Context, context_key
from selector.base.times import parse_moment
from selector.base.wording import counted, listed
from selector.client.backends import Backend, status_of
from selector.client.selector import Selector
from selector.history.arm_names import usual_spellings
from selector.history.exports import session_rows
from selector.history.progress import Progress
from selector.history.rows import RowOptions, SessionLine, open_sessions
from selector.policies.base import Floats
from selector.tables.text_files import open_text_file

MAX_EVENTS = 5_000_000
_MAX_PROBABILITY_SUM = 1.25  # the largest sum of probabilities that rounding to few digits can explain


def silent(step: str, done: float) -> None:
    """Ignore a progress report. This is the default progress callback."""


@dataclass(frozen=True, eq=False)
class Log:
    """A sequence of graded sessions, called events, from oldest to newest.

    Create one with `read`, `of` or `from_events`. The lists from `picks` to `costs` have one entry for each event, and
    `len(log)` is the number of events.

    Attributes:
        arms: The names of the arms.
        picks: The arm that ran, as an index into `arms`.
        rewards: The grade, from 0 to 1.
        contexts: The context of the session.
        probabilities: The probability with which the arm was picked (its propensity), or None if it was not logged.
        vectors: The probability of every eligible arm, by name, or None if they were not logged.
        times: The time of the session in seconds since the Unix epoch, or None.
        tasks: The id of the task, or None.
        costs: The cost of the session, or None.
        notes: Remarks on how the log was read, such as which rows were left out. Reports show them as warnings.
        settings: The `policy` and `decay` of the bandit that the log came from. Empty for any other source.
        retired: The arms that this bandit has retired.
        ungraded: For each arm, the number of sessions that were left out because they have no grade.
    """

    arms: list[str]
    picks: list[int]
    rewards: list[float]
    contexts: list[Context]
    probabilities: list[float | None]
    vectors: list[dict[str, float] | None]
    times: list[float | None]
    tasks: list[str | None]
    costs: list[float | None]
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    retired: frozenset[str] = frozenset()
    ungraded: dict[str, int] = field(default_factory=dict)

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        *,
        columns: Mapping[str, str] | None = None,
        context_keys: Sequence[str] = (),
        scale: float = 1.0,
        progress: Progress = silent,
    ) -> "Log":
        """Read a log from any table that `selector import` accepts.

        Args:
            path: The file to read.
            columns: The column that holds each field, as in `{"grade": "Score"}`. This is the `--map` option.
            context_keys: The columns that make up the context. This is the `--context-keys` option.
            scale: The best possible grade, such as 10 or 100. This is the `--scale` option.
            progress: A callback that receives the name of the current step and the fraction of it that is done.

        Returns:
            The graded sessions, sorted by time if all of them have one, and otherwise in the order of the file.

        Raises:
            Refused: The file cannot be read, has an invalid row, has no graded session, or has too many rows or arms.
        """
        reading = RowOptions(columns or {}, context_keys, scale, probabilities=True)
        lines: list[SessionLine] = []
        with open_text_file(Path(path)) as file, open_sessions(file, reading, time.time()) as (table, rows):
            for line in rows:
                lines.append(line)
                if not len(lines) % 5000:
                    progress("Reading", table.progress)
                if len(lines) > MAX_EVENTS:
                    raise file.refuse(f"the lab takes up to {MAX_EVENTS:,} rows; keep the latest", line.line)
        _unify_spellings(lines)
        return _build_log(lines, str(path))

    @classmethod
    def of(cls, selector: Selector) -> "Log":
        """Read the log of a bandit's own sessions, with their current grades.

        Args:
            selector: The bandit to read. It is not changed.

        Returns:
            The graded sessions, along with the bandit's policy, decay and retired arms.

        Raises:
            Refused: The bandit has no graded session, or is a many-of bandit.
        """
        return from_ledger(selector._backend, silent)

    @classmethod
    def from_events(cls, events: Iterable[tuple[str, float] | tuple[str, float, float]]) -> "Log":
        """Build a log from events in memory.

        Args:
            events: Tuples of `(arm, reward)` or `(arm, reward, probability)`, oldest first. The probability is the one
                with which the arm was picked.

        Returns:
            A log of those events, without contexts, times, tasks or costs.

        Raises:
            Refused: There are no events or too many arms, or a reward or a probability is out of range.
        """
        lines: list[SessionLine] = []
        for arm, reward, *probability in events:
            line = SessionLine(len(lines), None, str(arm), None, None, False, validation.check_grade(float(reward)))
            line.probability = validation.check_probability(probability[0]) if probability else None
            lines.append(line)
        return _build_log(lines, "the log")

    def __len__(self) -> int:
        return len(self.picks)

    @cached_property
    def by_arm(self) -> list[list[float]]:
        """The rewards of each arm, oldest first, indexed like `arms`."""
        rewards: list[list[float]] = [[] for _ in self.arms]
        for arm, reward in zip(self.picks, self.rewards, strict=True):
            rewards[arm].append(reward)
        return rewards

    @cached_property
    def noise(self) -> Floats:
        """The variance of each arm's rewards, indexed like `arms`.

        It includes one pseudo-observation with the variance of a fair coin, so that a few equal rewards do not give a
        variance of 0.
        """
        return np.array([(np.var(grades or 0) * len(grades) + 0.25) / (len(grades) + 1) for grades in self.by_arm])

    @cached_property
    def best(self) -> int:
        """The index of the arm with the highest mean reward.

        The mean of an arm with fewer than 30 rewards is first reduced by one standard error, taken as 0.5 / sqrt(n).
        """

        def penalised_mean(arm: int) -> float:
            rewards = self.by_arm[arm]
            return fmean(rewards) - 0.5 / math.sqrt(len(rewards)) * (len(rewards) < 30) if rewards else -math.inf

        return max(range(len(self.arms)), key=penalised_mean)

    def doubt_of_probabilities(self) -> str | None:
        """Check whether the logged probabilities imply that some arms could not be picked in some sessions.

        The check applies only if the log lacks complete `vectors`, which would say which arms were eligible.

        Returns:
            A description of the problem, or None if none was found.
        """
        least = min(filter(None, self.probabilities), default=0.0)
        if all(self.vectors) or least * (arms := len(set(self.picks))) <= _MAX_PROBABILITY_SUM:
            return None
        return f"no pick has a probability under {least:.3g}, so its {arms:,} arms cannot all have had a chance"

    def taking(self, places: Sequence[int]) -> "Log":
        """Select events by index.

        Args:
            places: The indices of the events to keep, in the order wanted.

        Returns:
            A new log with those events and the same arms.
        """
        columns = ("picks", "rewards", "contexts", "probabilities", "vectors", "times", "tasks", "costs")
        taken: dict[str, Any] = {name: list(map(getattr(self, name).__getitem__, places)) for name in columns}
        return replace(self, **taken)

    def shuffled(self, rng: Random) -> "Log":
        """Put the events in a random order.

        Args:
            rng: The source of randomness.

        Returns:
            A new log with the same events.
        """
        return self.taking(rng.sample(range(len(self)), len(self)))

    def with_probabilities(self) -> "Log":
        """Keep only the events whose probability was logged.

        Returns:
            This log if every event has a probability, and otherwise a new log with a note on how many were left out.
        """
        known = [place for place, probability in enumerate(self.probabilities) if probability is not None]
        if len(known) == len(self):
            return self
        note = (
            f"{counted(len(self) - len(known), 'session')} with no probability left out, as imported or observed ones"
        )
        return replace(self.taking(known), notes=[*self.notes, f"{note} are."])


def from_ledger(backend: Backend, progress: Progress) -> Log:
    status, lines = status_of(backend), []
    if status.kind != "one-of":
        raise Refused("the lab needs one arm per session, but this is a many-of bandit; give a table of single arms")
    for row in session_rows(backend, progress):
        line = SessionLine(0, row.id, row.arm, parse_moment(row.time, 0.0), None, False, row.grade, row.context)
        line.probability, line.probabilities, line.cost = row.probability, row.probabilities, row.cost
        line.is_retry = (row.rung or 0) > 1
        lines.append(line)
    settings = {"policy": status.policy, "decay": status.decay}
    retired = frozenset(arm for arm, view in status.arms.items() if view.state == "retired")
    return replace(_build_log(lines, "this bandit"), settings=settings, retired=retired)


def _unify_spellings(lines: list[SessionLine]) -> None:
    """Merge arm names and context values that differ only in case or character width, as an import does.

    Arm names are counted under the empty key, which no context uses.
    """
    used = Counter(
        facet for line in lines if line.grade is not None for facet in (("", line.name), *line.context.items())
    )
    usual = {facet: text for facet, text in usual_spellings(used, ()).items() if text != facet[1]}
    for line in lines if usual else ():
        if not line.probabilities:  # logged probabilities are keyed by the bandit's exact arm names
            line.name = usual.get(("", line.name), line.name)
        line.context = {key: usual.get((key, value), value) for key, value in line.context.items()}


def _notes(replaced: int, ungraded: Counter[str], arms: Counter[str]) -> list[str]:
    notes = [f"{counted(replaced, 'row')} replaced by a later one of the same id and arm."] if replaced else []
    if ungraded:
        gone = listed(arm for arm in ungraded if arm and arm not in arms)
        notes.append(
            f"{counted(ungraded.total(), 'session')} with no grade left out{gone and f', and so all of {gone}'}."
        )
    return notes


def _build_log(lines: list[SessionLine], source: str) -> Log:
    retries, lines = sum(line.is_retry for line in lines), [line for line in lines if not line.is_retry]
    latest = {(line.id, line.name): line for line in lines if line.id}
    graded = [line for line in lines if line.grade is not None and (not line.id or latest[line.id, line.name] is line)]
    if not graded:
        raise Refused(f"{source} has no graded session; run some first, or try `selector lab simulate`")
    if all(line.time is not None for line in graded):
        graded.sort(key=lambda line: line.time or 0.0)
    names = Counter(line.name for line in graded)
    if len(names) > validation.MAX_ARMS:
        raise Refused(f"{source} names {len(names):,} arms, and the limit is {validation.MAX_ARMS:,}; check --map arm=")
    places = {name: place for place, name in enumerate(sorted(names, key=_sort_key))}
    shared: dict[str, Context] = {}  # equal contexts share one object, so policies can compare them cheaply
    ungraded = Counter(line.name for line in lines if line.grade is None)
    return Log(
        arms=list(places),
        picks=[places[line.name] for line in graded],
        rewards=[line.grade or 0.0 for line in graded],
        contexts=[shared.setdefault(context_key(line.context), line.context) for line in graded],
        probabilities=[line.probability for line in graded],
        vectors=[line.probabilities for line in graded],
        times=[line.time for line in graded],
        tasks=[line.task for line in graded],
        costs=[line.cost for line in graded],
        notes=_notes(len(lines) - len(graded) - ungraded.total(), ungraded, names)
        + [f"{counted(retries, 'session')} after a task's first left out, since a failed task is harder than the rest."]
        * bool(retries),
        ungraded=dict(ungraded),
    )


def _sort_key(name: str) -> str:
    return name.zfill(12) if name.isdigit() else name
