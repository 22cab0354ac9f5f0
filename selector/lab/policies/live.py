"""The daemon's own policies. This runs the engine itself, with its decay, force-explore and expiry, on no ledger."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from itertools import accumulate
from random import Random

from selector.base.names import Context, context_key
from selector.config.settings import Written
from selector.engine.drift import review
from selector.engine.transaction import Turn
from selector.lab.policies.base import Policy
from selector.model.events import Selected
from selector.model.sessions import Session
from selector.model.state import State
from selector.operations.endings import expire, grade_session
from selector.operations.select import chances
from selector.operations.settings import configure
from selector.store.memory import MemoryLedger

_START = 1_767_225_600.0  # any moment will do


class Live(Policy):
    def __init__(self, arms: Sequence[str], rounds: int, rng: Random, settings: Written, seconds: float) -> None:
        super().__init__(arms, rounds, rng)
        self._turn, self._seconds = Turn(State(), MemoryLedger(), _START, rng), seconds
        self._settings, self._offered, self._places = settings, list[str](), list[int]()
        self._waiting: defaultdict[tuple[int, str], deque[Selected]] = defaultdict(deque)
        self._known: dict[str, tuple[dict[str, float], list[float]]] = {}  # by context, until something happens

    def offer(self, count: int, retired: Collection[int] = ()) -> None:
        """Only the first so many arms exist yet. With no such call, all do."""
        self._places = [arm for arm in range(count) if arm not in retired]
        self._offered = [self.arms[arm] for arm in self._places]
        configure(self._turn, self._settings | {"arms": self._offered})
        self._settle()

    def choose(self, context: Context) -> int:
        ends = self._vector(context)[1]
        return self._places[bisect_right(ends, self.rng.random() * ends[-1], 0, len(ends) - 1)]

    def chances(self, context: Context) -> Sequence[float]:
        vector = self._vector(context)[0]
        return [vector.get(arm, 0.0) for arm in self.arms]

    def means(self, context: Context) -> Sequence[float]:
        """What it now holds each arm to be worth."""
        self._vector(context)
        turn = self._turn
        return list(turn.policy.beliefs(turn.state, self._offered, context, turn.now).means)

    def start(self, arm: int, context: Context) -> None:
        turn, vector = self._turn, self._vector(context)[0]
        event = Selected(id=str(turn.state.picks), arms=[self.arms[arm]], probabilities=vector, policy="", reason="")
        event.context = context
        turn.emit(event)
        self._waiting[arm, context_key(context)].append(event)
        turn.now += self._seconds
        expire(turn)
        turn.events.clear()
        self._known.clear()

    def learn(self, arm: int, reward: float, context: Context) -> None:
        # Sessions of one arm in one context are alike, so the grade goes to the latest, and lost ones expire.
        decision = self._waiting[arm, context_key(context)].pop()
        standing = "pending" if decision.id in self._turn.state.pending else "expired"
        grade_session(self._turn, Session(decision.id, standing, decision), {self.arms[arm]: reward}, False)
        self._settle()

    def _settle(self) -> None:
        review(self._turn, 0)
        self._turn.events.clear()
        self._known.clear()

    def _vector(self, context: Context) -> tuple[dict[str, float], list[float]]:
        if not self._offered:
            self.offer(len(self.arms))
        key = context_key(context) if context else ""
        if key not in self._known:
            vector = chances(self._turn, self._offered, context)
            self._known[key] = vector, list(accumulate(vector[arm] for arm in self._offered))
        return self._known[key]
