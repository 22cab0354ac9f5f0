"""Graded sessions, oldest first, from a table or from a bandit's own ledger."""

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
_ROUNDING = 1.25  # what probabilities that were written with few digits may add up to


def silent(step: str, done: float) -> None:
    pass


@dataclass(frozen=True, eq=False)
class Log:
    """Make one with `read`, `of` or `from_events`. The lists run in step, and `picks` are places in `arms`."""

    arms: list[str]
    picks: list[int]
    rewards: list[float]
    contexts: list[Context]
    probabilities: list[float | None]
    vectors: list[dict[str, float] | None]  # every eligible arm's probability, where the log has them
    times: list[float | None]
    tasks: list[str | None]
    costs: list[float | None]
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)  # the policy and decay of the bandit that it came from
    retired: frozenset[str] = frozenset()
    ungraded: dict[str, int] = field(default_factory=dict)  # by arm, the sessions that were left out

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
        """Any table that `selector import` takes. The arguments are its --map, --context-keys and --scale."""
        reading = RowOptions(columns or {}, context_keys, scale, probabilities=True)
        lines: list[SessionLine] = []
        with open_text_file(Path(path)) as file, open_sessions(file, reading, time.time()) as (table, rows):
            for line in rows:
                lines.append(line)
                if not len(lines) % 5000:
                    progress("Reading", table.progress)
                if len(lines) > MAX_EVENTS:
                    raise file.refuse(f"the lab takes up to {MAX_EVENTS:,} rows; keep the latest", line.line)
        _respell(lines)
        return _assembled(lines, str(path))

    @classmethod
    def of(cls, selector: Selector) -> "Log":
        """A bandit's own sessions, as they stand today."""
        return from_ledger(selector._backend, silent)

    @classmethod
    def from_events(cls, events: Iterable[tuple[str, float] | tuple[str, float, float]]) -> "Log":
        """Each event is an arm, its reward and, if known, the probability with which it was picked."""
        lines: list[SessionLine] = []
        for arm, reward, *chance in events:
            line = SessionLine(len(lines), None, str(arm), None, None, False, validation.check_grade(float(reward)))
            line.probability = validation.check_probability(chance[0]) if chance else None
            lines.append(line)
        return _assembled(lines, "the log")

    def __len__(self) -> int:
        return len(self.picks)

    @cached_property
    def by_arm(self) -> list[list[float]]:
        rewards: list[list[float]] = [[] for _ in self.arms]
        for arm, reward in zip(self.picks, self.rewards, strict=True):
            rewards[arm].append(reward)
        return rewards

    @cached_property
    def noise(self) -> Floats:
        """The variance of each arm's grades, with one coin flip added so that a few equal ones do not make it 0."""
        return np.array([(np.var(grades or 0) * len(grades) + 0.25) / (len(grades) + 1) for grades in self.by_arm])

    @cached_property
    def best(self) -> int:
        """The arm with the highest mean. One with under 30 grades must lead by a standard error."""

        def assured(arm: int) -> float:
            rewards = self.by_arm[arm]
            return fmean(rewards) - 0.5 / math.sqrt(len(rewards)) * (len(rewards) < 30) if rewards else -math.inf

        return max(range(len(self.arms)), key=assured)

    def doubt_of_probabilities(self) -> str | None:
        """What shows that some arms had no chance in some sessions, where the log does not say which."""
        least = min(filter(None, self.probabilities), default=0.0)
        if all(self.vectors) or least * (arms := len(set(self.picks))) <= _ROUNDING:
            return None
        return f"no pick has a probability under {least:.3g}, so its {arms:,} arms cannot all have had a chance"

    def taking(self, places: Sequence[int]) -> "Log":
        """Only these events, in this order."""
        columns = ("picks", "rewards", "contexts", "probabilities", "vectors", "times", "tasks", "costs")
        taken: dict[str, Any] = {name: list(map(getattr(self, name).__getitem__, places)) for name in columns}
        return replace(self, **taken)

    def shuffled(self, rng: Random) -> "Log":
        return self.taking(rng.sample(range(len(self)), len(self)))

    def with_probabilities(self) -> "Log":
        known = [place for place, chance in enumerate(self.probabilities) if chance is not None]
        if len(known) == len(self):
            return self
        note = (
            f"{counted(len(self) - len(known), 'session')} with no probability left out, as imported or observed ones"
        )
        return replace(self.taking(known), notes=[*self.notes, f"{note} are."])


def from_ledger(backend: Backend, progress: Progress) -> Log:
    status, lines = status_of(backend), []
    if status.kind != "one-of":
        raise Refused("the lab plays one arm a session, and this is a many-of bandit; give it a table of single arms")
    for row in session_rows(backend, progress):
        line = SessionLine(0, row.id, row.arm, parse_moment(row.time, 0.0), None, False, row.grade, row.context)
        line.probability, line.probabilities, line.cost = row.probability, row.probabilities, row.cost
        lines.append(line)
    settings = {"policy": status.policy, "decay": status.decay}
    retired = frozenset(arm for arm, view in status.arms.items() if view.state == "retired")
    return replace(_assembled(lines, "this bandit"), settings=settings, retired=retired)


def _respell(lines: list[SessionLine]) -> None:
    """As in an import, names that differ only in case or width are one. No arm is called by the empty key."""
    used = Counter(
        facet for line in lines if line.grade is not None for facet in (("", line.name), *line.context.items())
    )
    usual = {facet: text for facet, text in usual_spellings(used, ()).items() if text != facet[1]}
    for line in lines if usual else ():
        if not line.probabilities:  # which are keyed by a bandit's own names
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


def _assembled(lines: list[SessionLine], source: str) -> Log:
    latest = {(line.id, line.name): line for line in lines if line.id}
    graded = [line for line in lines if line.grade is not None and (not line.id or latest[line.id, line.name] is line)]
    if not graded:
        raise Refused(f"{source} has no graded session; run some first, or try `selector lab simulate`")
    if all(line.time is not None for line in graded):
        graded.sort(key=lambda line: line.time or 0.0)
    names = Counter(line.name for line in graded)
    if len(names) > validation.MAX_ARMS:
        raise Refused(f"{source} names {len(names):,} arms, and the limit is {validation.MAX_ARMS:,}; check --map arm=")
    places = {name: place for place, name in enumerate(sorted(names, key=_in_order))}
    shared: dict[str, Context] = {}  # so that equal contexts are one object, which policies can tell at a glance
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
        notes=_notes(len(lines) - len(graded) - ungraded.total(), ungraded, names),
        ungraded=dict(ungraded),
    )


def _in_order(name: str) -> str:
    return name.zfill(12) if name.isdigit() else name
