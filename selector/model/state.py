"""A bandit's in-memory state, which is the result of applying its events. It does not grow with history."""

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
from selector.model.measures import Measure
from selector.model.quotas import Quota, Usage
from selector.model.rests import Breaker, Rest

REFIT = 1000  # adding this to `State.unfitted` always triggers a refit


class Pending(Struct, array_like=True):
    arms: list[str]
    at: float
    number: int  # its position among all picks
    priced: bool = False  # its cost has been reported
    cap: float | None = None
    so_far: float | None = None  # the cost of its parts, if it is reported in parts, and so may cost more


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
    # After a rebuild, grades up to this event are weighted by this rule instead of their recorded clocks.
    rebuilt: tuple[int, Decay] | None = None
    picks: int = 0
    rounds: int = 0  # sessions graded in this ledger
    inherited: int = 0  # sessions that came in snapshots
    traffic: Traffic = field(default_factory=Traffic)
    endings: EndingCounts = field(default_factory=EndingCounts)
    imports: list[str] = []  # the digests of imported snapshots
    context_keys: list[str] = []
    orders: dict[str, int] = {}  # forced sessions still to come
    audited: float | None = None
    summarised: float | None = None
    findings: list[Finding] = []  # raised, and not yet cleared
    silences: list[Silence] = []
    arrivals: dict[str, int] = {}  # for each arm, how many arms had been eligible before it first was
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
    tasks: int = 0  # picks for the first rung of a task
    logged: dict[str, Measure] = {}  # the costs in the harnesses' own logs, by the name that each was recorded under

    @property
    def sessions(self) -> int:
        return self.rounds + self.inherited

    @property
    def hardness(self) -> float:
        """The factor on the retries' handicaps, as last fitted."""
        return self.calibration.tasks.hardness if self.calibration else 1.0

    def known_arm(self, name: str) -> str:
        """Resolve a name or alias to an arm. Raises `NotFound` if there is none."""
        arm = self.settings.aliases.get(name, name)
        if arm not in self.arms:
            raise NotFound(
                f"no arm is called {quoted(name)}{suggest(name, self.arms)} A new one needs `selector arms add`."
            )
        return arm

    def follow(self, arm: str, seq: int) -> tuple[str, float]:
        """Follow the merges since event `seq`. Return the arm's current name and the offset of its decay clock."""
        offset = 0.0
        for merge in self.merges:
            if merge.seq > seq and merge.arm == arm:
                arm, offset = merge.into, offset + merge.offset
        return arm, offset

    def surviving(self, credit: Credit, occurred: float) -> tuple[str, float]:
        """Return the arm that now holds a grade, and the grade's remaining weight after decay."""
        place, clock = credit.place, credit.place.clock
        if self.rebuilt and place.seq <= self.rebuilt[0]:
            clock = place.by_hand + self.rebuilt[1].clock_at(place.turns, place.rounds, occurred - self.created)
        arm, offset = self.follow(credit.arm, place.seq)
        return arm, math.exp(min(clock + offset - self.arms[arm].clock, 0.0))

    def idle_fade(self, now: float) -> float:
        """Return the time-decay factor since the last event. Reads apply it without changing the state."""
        if self.settings.decay.half_life is None:
            return 1.0
        return math.exp(-self.settings.decay.per_second * max(now - self.at, 0.0))

    def posterior(self, name: str, fade: float = 1.0) -> tuple[float, float]:
        arm = self.arms[name]
        return arm.prior[0] + fade * arm.evidence.successes, arm.prior[1] + fade * arm.evidence.failures

    def posteriors(self, names: list[str], now: float) -> list[tuple[float, float]]:
        """Return each arm's current (alpha, beta) without its retries, whose tasks were harder than the others'."""
        fade = self.idle_fade(now)
        return [
            arm.first_attempt_posterior("", fade)
            if arm.retries.grades
            else (arm.prior[0] + fade * arm.evidence.successes, arm.prior[1] + fade * arm.evidence.failures)
            for arm in map(self.arms.__getitem__, names)
        ]
