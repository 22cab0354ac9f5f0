"""The transaction in which one request runs: the state, the time, the random generator, and `emit` for changes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from itertools import pairwise
from random import Random
from typing import Protocol

from selector.engine.apply.dispatch import apply
from selector.model.events import Attempted, Event, Graded, Selected, SessionStatus, Staged, task_key
from selector.model.findings import Finding
from selector.model.posteriors import Posterior, Shift
from selector.model.sessions import Session, fold
from selector.model.state import State
from selector.model.tasks import Task
from selector.policies import POLICIES
from selector.policies.base import SelectionPolicy


class History(Protocol):
    """Read access to the events that were committed before this transaction."""

    def session(self, session_id: str) -> Sequence[Event]:
        """Return one session's events, oldest first, or those of a task under its `task_key`."""
        ...

    def sessions(self, session_ids: Sequence[str], after: int) -> Sequence[Event]:
        """Return the events of these distinct sessions that are numbered above `after`, oldest first."""
        ...

    def events(self, after: int = 0) -> Iterator[Event]:
        """Yield the events numbered above `after`, oldest first."""
        ...

    def latest(self, before: int | None = None, types: tuple[type[Event], ...] = ()) -> Iterator[Event]:
        """Yield the events numbered below `before`, newest first, and only those of `types` if any are given."""
        ...


@dataclass(slots=True)
class Transaction:
    """One request's access to a bandit. Events are applied as they are emitted, so a handler must validate first."""

    state: State
    history: History
    now: float
    rng: Random
    policies: dict[str, SelectionPolicy] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    inspect_storage: Callable[[], list[Finding]] = list  # the one check that must read files

    def emit(self, event: Event) -> None:
        event.seq, event.at = self.state.seq + 1, self.now
        self.events.append(event)
        apply(self.state, event)

    def session(self, session_id: str) -> Session:
        events = self.history.session(session_id)
        return self.folded(session_id, self.counted(events)) if events else Session(session_id)

    def folded(self, session_id: str, events: Iterable[Event]) -> Session:
        """Build a session from its events. A read writes no expiry, so the state may know of one that they lack."""
        session = fold(session_id, events)
        if session.status is SessionStatus.PENDING and session_id not in self.state.pending:
            is_newer = session.decision and session.decision.seq > self.state.seq  # than a long read's state
            session.status = SessionStatus.PENDING if is_newer else SessionStatus.EXPIRED
        return session

    def task(self, task_id: str, rungs: int | None = None) -> Task:
        """Read a task from the ledger. Its rungs are those given, or else the last that were, or else the setting."""
        events = [event for event in self.history.session(task_key(task_id)) if isinstance(event, Attempted)]
        picks = (pick for name in {event.session for event in events} for pick in self._picks_of(name))
        by_seq = {each.decision.seq: each for each in picks if each.decision and each.decision.task == task_id}
        attempts = [by_seq[seq] for seq in sorted(by_seq)]
        ladder = self.state.settings.ladder
        rungs = rungs or next((event.rungs for event in reversed(events) if event.rungs), ladder.max_rungs)
        return Task(task_id, attempts, rungs, ladder.solved)

    def _picks_of(self, session_id: str) -> Iterator[Session]:
        """Yield a session for each time that the id was picked. A voided one can be again, even for another task."""
        events = list(self.events_of(session_id))
        starts = [number for number, event in enumerate(events) if isinstance(event, Selected)]
        return (self.folded(session_id, events[start:end]) for start, end in pairwise([*starts, len(events)]))

    def events_of(self, session_id: str) -> Iterator[Event]:
        return self.counted(self.history.session(session_id))

    def counted(self, events: Iterable[Event]) -> Iterator[Event]:
        """Yield the events that count: a staged session appears as graded once imported, and is skipped until then."""
        for event in events:
            if not isinstance(event, Staged):
                yield event
            elif batch := self.state.batches.get(event.batch):
                yield Graded(
                    seq=event.seq, at=event.at, id=event.id, outcome=batch.outcome_of(event), origin=batch.origin
                )

    def new_id(self, key: str | None) -> str:
        """Return a session id, derived from the request key if there is one so that a retry finds its session."""
        return blake2b(key.encode(), digest_size=8).hexdigest() if key else f"{self.rng.getrandbits(64):016x}"

    @property
    def policy(self) -> SelectionPolicy:
        name = self.state.settings.policy
        if name not in self.policies:
            self.policies[name] = POLICIES[name]()
        return self.policies[name]

    def dry_run(self) -> "Transaction":
        """Return a transaction on a copy of the state, for a preview. Its events are never committed."""
        return replace(self, state=deepcopy(self.state), policies={}, events=[])

    def posteriors(self, arms: Iterable[str]) -> dict[str, Posterior]:
        fade, result = self.state.idle_fade(self.now), {}
        for arm in arms:
            alpha, beta = self.state.posterior(arm, fade)
            result[arm] = Posterior(alpha, beta, alpha / (alpha + beta), fade * self.state.arms[arm].evidence.weight)
        return result

    def shifts(self, before: dict[str, Posterior]) -> dict[str, Shift]:
        """Pair each of these earlier posteriors with the arm's current one."""
        return {arm: Shift(before[arm], after) for arm, after in self.posteriors(before).items()}
