"""Run the daemon's own policies through the real engine, with decay, force-explore and expiry, but no storage."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from itertools import accumulate
from random import Random

from selector.base.names import Context, context_key
from selector.config.settings import Written
from selector.engine.drift import refit_and_detect_drift
from selector.engine.transaction import Transaction
from selector.lab.policies.base import Policy
from selector.model.events import Selected, SessionStatus
from selector.model.sessions import Session
from selector.model.state import State
from selector.operations.endings import expire, grade_session
from selector.operations.settings import configure
from selector.selection.stages import next_probabilities
from selector.store.memory import MemoryLedger

_START = 1_767_225_600.0  # an arbitrary start time


class Live(Policy):
    def __init__(self, arms: Sequence[str], rounds: int, rng: Random, settings: Written, seconds: float) -> None:
        super().__init__(arms, rounds, rng)
        self._tx, self._seconds = Transaction(State(), MemoryLedger(), _START, rng), seconds
        self._settings, self._offered, self._indices = settings, list[str](), list[int]()
        self._waiting: defaultdict[tuple[int, str], deque[Selected]] = defaultdict(deque)
        self._cache: dict[str, tuple[dict[str, float], list[float]]] = {}  # by context, until the state changes

    def offer(self, count: int, retired: Collection[int] = ()) -> None:
        """Make the first `count` arms available, except the retired ones. By default all arms are available."""
        self._indices = [arm for arm in range(count) if arm not in retired]
        self._offered = [self.arms[arm] for arm in self._indices]
        configure(self._tx, self._settings | {"arms": self._offered})
        self._after_change()

    def choose(self, context: Context) -> int:
        cumulative = self._vector(context)[1]
        return self._indices[bisect_right(cumulative, self.rng.random() * cumulative[-1], 0, len(cumulative) - 1)]

    def chances(self, context: Context) -> Sequence[float]:
        vector = self._vector(context)[0]
        return [vector.get(arm, 0.0) for arm in self.arms]

    def means(self, context: Context) -> Sequence[float]:
        """Return the policy's current estimate of each available arm's mean."""
        self._vector(context)
        tx = self._tx
        return list(tx.policy.estimates(tx.state, self._offered, context, tx.now).means)

    def start(self, arm: int, context: Context) -> None:
        tx, vector = self._tx, self._vector(context)[0]
        event = Selected(id=str(tx.state.picks), arms=[self.arms[arm]], probabilities=vector, policy="", reason="")
        event.context = context
        tx.emit(event)
        self._waiting[arm, context_key(context)].append(event)
        tx.now += self._seconds
        expire(tx)
        tx.events.clear()
        self._cache.clear()

    def learn(self, arm: int, reward: float, context: Context) -> None:
        # Sessions of the same arm and context are interchangeable, so the grade goes to the latest one.
        # Those whose grades were lost are left to expire.
        decision = self._waiting[arm, context_key(context)].pop()
        status = SessionStatus.PENDING if decision.id in self._tx.state.pending else SessionStatus.EXPIRED
        grade_session(self._tx, Session(decision.id, status, decision), {self.arms[arm]: reward}, False)
        self._after_change()

    def _after_change(self) -> None:
        refit_and_detect_drift(self._tx, 0)
        self._tx.events.clear()
        self._cache.clear()

    def _vector(self, context: Context) -> tuple[dict[str, float], list[float]]:
        if not self._offered:
            self.offer(len(self.arms))
        key = context_key(context) if context else ""
        if key not in self._cache:
            vector = next_probabilities(self._tx, context)
            self._cache[key] = vector, list(accumulate(vector[arm] for arm in self._offered))
        return self._cache[key]
