"""A bandit in memory: what its events add up to. It does not grow with history."""

import math

from msgspec import Struct, field

from selector.base.errors import NotFound
from selector.base.validation import quoted, suggest
from selector.config.decay import Decay
from selector.config.settings import Settings, Written
from selector.model.arms import Arm, EndingCounts, Traffic
from selector.model.batches import ImportBatch, StagedImport
from selector.model.calibration import Calibration
from selector.model.days import Day
from selector.model.events import Credit, Merge
from selector.model.findings import Finding, Silence
from selector.model.quotas import Quota, Usage
from selector.model.rests import Breaker, Rest


class Pending(Struct, array_like=True):
    arms: list[str]
    at: float
    number: int  # among all picks
    priced: bool = False  # its cost has been reported


class State(Struct):
    ledger: str = ""
    seq: int = 0
    at: float = 0.0
    created: float = 0.0
    settings: Settings = field(default_factory=lambda: Settings(arms=[], decay=Decay("none")))
    written: Written = {}
    arms: dict[str, Arm] = {}  # retired ones too
    pending: dict[str, Pending] = {}  # oldest first
    merges: list[Merge] = []
    # Grades up to this event weigh what this rule says, and not what they recorded.
    rebuilt: tuple[int, Decay] | None = None
    picks: int = 0
    rounds: int = 0  # sessions graded here
    inherited: int = 0  # sessions that came in snapshots
    traffic: Traffic = field(default_factory=Traffic)
    endings: EndingCounts = field(default_factory=EndingCounts)
    imports: list[str] = []  # digests
    context_keys: list[str] = []
    orders: dict[str, int] = {}  # forced sessions still to come
    audited: float | None = None
    findings: list[Finding] = []  # raised, and not yet cleared
    silences: list[Silence] = []
    arrivals: dict[str, int] = {}  # how many arms had been on offer before each one first was
    calibration: Calibration | None = None
    unfitted: int = 0  # changes to the evidence since the calibration
    days: dict[int, Day] = {}  # by days since the epoch
    rests: dict[str, Rest] = {}  # by scope
    breakers: dict[str, Breaker] = {}  # by scope
    usage: dict[str, Usage] = {}  # by pool
    quotas: dict[str, dict[str, Quota]] = {}  # by pool and window
    latest: list[str] = []  # the ids of the last few picks
    stage: StagedImport | None = None
    batches: dict[int, ImportBatch] = {}

    @property
    def sessions(self) -> int:
        return self.rounds + self.inherited

    def known_arm(self, name: str) -> str:
        """The arm that a caller means by this name or alias."""
        arm = self.settings.aliases.get(name, name)
        if arm not in self.arms:
            raise NotFound(
                f"no arm is called {quoted(name)}{suggest(name, self.arms)} A new one needs `selector arms add`."
            )
        return arm

    def follow(self, arm: str, seq: int) -> tuple[str, float]:
        """Today's name for what event `seq` called `arm`, and how far today's clock is ahead of that one's."""
        offset = 0.0
        for merge in self.merges:
            if merge.seq > seq and merge.arm == arm:
                arm, offset = merge.into, offset + merge.offset
        return arm, offset

    def surviving(self, credit: Credit, occurred: float) -> tuple[str, float]:
        """The arm that holds a grade today, and the weight that the grade has left."""
        place, clock = credit.place, credit.place.clock
        if self.rebuilt and place.seq <= self.rebuilt[0]:
            clock = place.by_hand + self.rebuilt[1].clock_at(place.turns, place.rounds, occurred - self.created)
        arm, offset = self.follow(credit.arm, place.seq)
        return arm, math.exp(min(clock + offset - self.arms[arm].clock, 0.0))

    def idle_fade(self, now: float) -> float:
        """The factor by which time has faded all evidence since the last event. Reads apply it and change nothing."""
        if self.settings.decay.half_life is None:
            return 1.0
        return math.exp(-self.settings.decay.per_second * max(now - self.at, 0.0))

    def posterior(self, name: str, fade: float = 1.0) -> tuple[float, float]:
        arm = self.arms[name]
        return arm.prior[0] + fade * arm.evidence.successes, arm.prior[1] + fade * arm.evidence.failures

    def posteriors(self, names: list[str], now: float) -> list[tuple[float, float]]:
        """`posterior` of each, as it stands now, without a call for each."""
        fade = self.idle_fade(now)
        return [
            (arm.prior[0] + fade * arm.evidence.successes, arm.prior[1] + fade * arm.evidence.failures)
            for arm in map(self.arms.__getitem__, names)
        ]
