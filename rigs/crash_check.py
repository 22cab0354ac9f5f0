"""The judge of crash_test.py: what the callers were told, against what the bandit's files hold.

Every grade is a different random number, so a grade that counted twice shows even under two ids.
"""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from rigs.processes import ARMS
from selector.base import layout
from selector.engine.apply.dispatch import apply
from selector.model.events import Event, Graded, Selected, Signalled
from selector.model.state import State
from selector.service.bandit import Bandit
from selector.store.sqlite import SqliteLedger

RATE = 0.999
SIGNALS = ("tests", "review")
SETTINGS: dict[str, Any] = {
    "arms": ARMS,
    "decay": {"scope": "per-arm", "rate": RATE},
    "grade": dict.fromkeys(SIGNALS, 1),
    "cost_weight": 0.05,  # or every caller is warned that its ladder ignores cost
}


class Grade(NamedTuple):
    value: float
    session: str
    arm: str


class Told(NamedTuple):
    sent: set[float]
    acknowledged: list[Grade]


class Verdict(NamedTuple):
    figures: dict[str, int]
    faults: list[str]


class Journal:
    """One caller's notes. The file must be unbuffered, so that they outlast a kill."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def sending(self, grade: float) -> None:
        self._file.write(f"{grade!r}\n".encode())

    def acknowledged(self, grade: float, session: str, arm: str) -> None:
        self._file.write(f"{grade!r} {session} {arm}\n".encode())


def read_journals(paths: Iterable[Path]) -> Told:
    told = Told(set(), [])
    for path in filter(Path.exists, paths):
        for line in path.read_text().split("\n")[:-1]:  # a kill may cut the last line short
            value, *receipt = line.split()
            told.sent.add(float(value))
            if receipt:
                told.acknowledged.append(Grade(float(value), *receipt))
    return told


def check(top: Path) -> Verdict:
    """Reads `top`/state and `top`/journals, and repairs nothing."""
    told, state = read_journals((top / "journals").iterdir()), top / "state"
    with closing(SqliteLedger(state / layout.LEDGER, read_only=True)) as ledger:
        ledger.verify()
        events, snapshot, loaded = list(ledger.events()), ledger.snapshot(), Bandit(ledger).view().state
    held = [
        Grade(credit.grade, event.id, credit.arm)
        for event in events
        if isinstance(event, Graded)
        for credit in event.outcome.credits
    ]
    counts, distinct = Counter(grade.value for grade in held), set(held)
    lost = [f"lost: {grade}" for grade in told.acknowledged if grade not in distinct]
    doubled = [f"doubled: {value} is in the ledger {count} times" for value, count in counts.items() if count > 1]
    rungs = Counter((event.task, event.rung) for event in events if isinstance(event, Selected) and event.task)
    signals = Counter((event.id, len(event.signals)) for event in events if isinstance(event, Signalled))
    doubled += [f"doubled: rung or signal {key}" for key, count in (rungs + signals).items() if count > 1]
    faults = [*lost, *doubled, *(f"never sent: {value}" for value in counts.keys() - told.sent)]
    faults += _posterior_faults(state / layout.POSTERIORS, held)
    faults += [f"a file was found damaged, and set aside: {path.name}" for path in state.glob("*set-aside*")]
    if loaded != _replay(events):
        faults.append("snapshot: the state loaded from it differs from a replay of all events")
    if not told.acknowledged:
        faults.append("no grade was acknowledged, so nothing was tested")
    unanswered = told.sent - {grade.value for grade in told.acknowledged}
    figures = {
        "grades acknowledged": len(told.acknowledged),
        "attempts at tasks": rungs.total(),
        "signals": signals.total(),
        "lost": len(lost),
        "doubled": len(doubled),
        "calls cut off by the death of their caller": len(unanswered),
        "of those had been committed": len(unanswered & counts.keys()),
        "events replayed": len(events),
        "events in the snapshot": snapshot.seq if snapshot else 0,
    }
    return Verdict(figures, faults)


def _replay(events: list[Event]) -> State:
    state = State()
    for event in events:
        apply(state, event)
    return state


def _posterior_faults(path: Path, held: list[Grade]) -> Iterator[str]:
    """The decay rule is worked out afresh here, so that the engine is not its own witness."""
    for arm, shown in json.loads(path.read_text())["arms"].items():
        # An amended grade keeps the place of the first.
        values = list({grade.session: grade.value for grade in held if grade.arm == arm}.values())
        successes = failures = 0.0
        for value in values:
            successes, failures = RATE * successes + value, RATE * failures + 1 - value
        for field, due in {"rewards": len(values), "alpha": 1 + successes, "beta": 1 + failures}.items():
            if not math.isclose(shown[field], due, rel_tol=1e-8):
                yield f"bandit.json: {arm} has {field} {shown[field]}, and the ledger's grades give {due}"
