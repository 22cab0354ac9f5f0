"""One request's view of a bandit: the state, the time, the dice, and the one way to change anything."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from random import Random
from typing import Protocol

from selector.engine.apply.dispatch import apply
from selector.model.events import Event, Graded, Staged
from selector.model.findings import Finding
from selector.model.posteriors import Posterior, Shift
from selector.model.sessions import Session, fold
from selector.model.state import State
from selector.policies import POLICIES
from selector.policies.base import SelectionPolicy


class History(Protocol):
    """The events before this turn."""

    def session(self, session_id: str) -> Sequence[Event]:
        """One session's events, oldest first."""
        ...

    def events(self, after: int = 0) -> Iterator[Event]:
        """Those numbered above `after`, oldest first."""
        ...

    def latest(self, before: int | None = None, types: tuple[type[Event], ...] = ()) -> Iterator[Event]:
        """Those numbered below `before`, newest first, and of these types if any are given."""
        ...


@dataclass(slots=True)
class Transaction:
    """A handler checks its request first, and only then emits. What it emits is applied at once."""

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
        return fold(session_id, self.counted(events)) if events else Session(session_id)

    def events_of(self, session_id: str) -> Iterator[Event]:
        return self.counted(self.history.session(session_id))

    def counted(self, events: Iterable[Event]) -> Iterator[Event]:
        """A staged session is a graded one once it is imported, and until then is not there."""
        for event in events:
            if not isinstance(event, Staged):
                yield event
            elif batch := self.state.batches.get(event.batch):
                yield Graded(
                    seq=event.seq, at=event.at, id=event.id, outcome=batch.outcome_of(event), origin=batch.origin
                )

    def new_id(self, key: str | None) -> str:
        """An id follows from the request key where there is one, so that a retry finds its own session."""
        return blake2b(key.encode(), digest_size=8).hexdigest() if key else f"{self.rng.getrandbits(64):016x}"

    @property
    def policy(self) -> SelectionPolicy:
        name = self.state.settings.policy
        if name not in self.policies:
            self.policies[name] = POLICIES[name]()
        return self.policies[name]

    def rehearsal(self) -> "Transaction":
        """A turn on a copy of the state, for a preview. What it emits goes nowhere."""
        return replace(self, state=deepcopy(self.state), policies={}, events=[])

    def posteriors(self, arms: Iterable[str]) -> dict[str, Posterior]:
        fade, shown = self.state.idle_fade(self.now), {}
        for arm in arms:
            alpha, beta = self.state.posterior(arm, fade)
            shown[arm] = Posterior(alpha, beta, alpha / (alpha + beta), fade * self.state.arms[arm].evidence.weight)
        return shown

    def shifts(self, before: dict[str, Posterior]) -> dict[str, Shift]:
        return {arm: Shift(before[arm], after) for arm, after in self.posteriors(before).items()}
