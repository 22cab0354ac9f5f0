"""The audit benchmark's simulated bandit, and the faults that can be injected into it."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from copy import copy
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.world import World
from rigs.processes import scratch
from selector import Selector
from selector.base import layout
from selector.base.names import split_arm
from selector.base.times import DAY
from selector.client.backends import InMemory
from selector.engine.transaction import Transaction
from selector.model.findings import Finding
from selector.service.creation import init
from selector.store import sqlite

ARMS = 12
PER_DAY = 300
WARM_UP = 1000
LOOK_EVERY = 10
NEWCOMER = "newcomer:untried"


class Setup(NamedTuple):
    world: World
    rates: dict[str, float]
    settings: dict[str, Any]  # over the defaults


class Run:
    """A bandit in memory. Each session draws a task, and its grade comes 1 to 8 sessions late."""

    def __init__(self, setup: Setup, rng: Random, arms: list[str] | None = None, **settings: Any) -> None:
        self.world, self.rates, self.rng = setup.world, setup.rates, rng
        self.arms = arms or rng.sample(list(self.rates), min(ARMS, len(self.rates)))
        self.settings = setup.settings | settings | {"arms": self.arms}
        self.picks: list[str] = []
        self.selector = Selector.in_memory(self.settings, rng.getrandbits(32), clock=self.now)
        self.task: Callable[[], str] = lambda: rng.choice(self.world.tasks)
        self.grade: Callable[[str, str], float | None] = self.real_grade  # None voids the session
        self.reported: Callable[[str], bool] = lambda arm: True
        self.after_session: Callable[[], None] = lambda: None
        self._due: dict[int, list[tuple[str, float | None]]] = defaultdict(list)

    def now(self) -> float:
        return 1_700_000_000 + len(self.picks) * DAY / PER_DAY

    def real_grade(self, arm: str, task: str) -> float:
        return self.rng.choice(self.world.trials[arm][task])

    def play(self, sessions: int) -> "Run":
        for _ in range(sessions):
            task = self.task()
            decision = self.selector.select({"category": self.world.categories[task]})
            self.picks.append(decision.arm)
            if self.reported(decision.arm):
                ending = decision.id, self.grade(decision.arm, task)
                self._due[len(self.picks) + self.rng.randint(1, 8)].append(ending)
            for session, grade in self._due.pop(len(self.picks), ()):
                if grade is None:
                    self.selector.void(session, "not-run")
                else:
                    self.selector.reward(session, grade)
            self.after_session()
        return self

    def until(self, found: Callable[[], bool], most: int) -> int | None:
        """The sessions that it takes for `found` to hold."""
        for sessions in range(LOOK_EVERY, most + 1, LOOK_EVERY):
            self.play(LOOK_EVERY)
            if found():
                return sessions
        return None

    def leader(self) -> str:
        return Counter(self.picks[-200:]).most_common(1)[0][0]

    def weaken(self, arms: list[str], kept: float) -> None:
        """From now on, these arms keep only that share of their successes."""
        self.grade = lambda arm, task: self.real_grade(arm, task) * (arm not in arms or self.rng.random() < kept)

    def shift_mix(self, hard_share: float) -> None:
        """Give this share of the sessions to the hardest categories, which hold about a fifth of the tasks."""
        world, tasks = self.world, defaultdict(list)
        for task in world.tasks:
            tasks[world.categories[task]].append(task)
        hard: list[str] = []
        rate = {task: fmean(fmean(world.trials[arm][task]) for arm in self.arms) for task in world.tasks}
        for group in sorted(tasks.values(), key=lambda group: fmean(map(rate.__getitem__, group))):
            hard += group if len(hard) < len(world.tasks) / 5 else []
        rest = [task for task in world.tasks if task not in hard] or hard
        self.task = lambda: self.rng.choice(hard if self.rng.random() < hard_share else rest)

    def insides(self) -> Transaction:
        """For the faults that no request can cause."""
        backend = self.selector._backend
        assert isinstance(backend, InMemory)
        return backend.bandit.view()

    def finds(self, check: str, most: int = 1000, **about: str | None) -> int | None:
        return self.until(lambda: names(self.selector.audit().findings, check, **about), most)


def names(findings: list[Finding], check: str, **about: str | None) -> bool:
    return any(
        (each.check, each.severity) == (check, "fault") and all(getattr(each, key) == about[key] for key in about)
        for each in findings
    )


def story(setup: Setup, rng: Random) -> int | None:
    run = Run(setup, rng, decay={"scope": "global", "rate": 0.99})
    run.selector.silence("decay-scope", reason="the evidence alone must tell", until="52w")
    return run.finds("forgotten-evidence", 200)


def global_decay(setup: Setup, rng: Random) -> int | None:
    run = Run(setup, rng).play(WARM_UP)
    run.selector.set_decay("global", rate=0.99)
    return run.finds("forgotten-evidence")


def inflated_posterior(setup: Setup, rng: Random) -> int | None:
    run = Run(setup, rng)
    worst = min(run.arms, key=run.rates.__getitem__)
    run.selector.explore(worst, 300)
    run.play(WARM_UP).selector.set_decay("global", rate=0.99)
    return run.finds("inflated-posterior", arm=worst)


def impossible_evidence(setup: Setup, rng: Random) -> int | None:
    run = Run(setup, rng).play(WARM_UP)
    arm = rng.choice(run.arms)
    run.insides().state.arms[arm].evidence.failures += 4000
    return run.finds("impossible-evidence", arm=arm)


def frozen_posterior(setup: Setup, rng: Random) -> int | None:
    run = Run(setup, rng).play(WARM_UP)
    leader = run.leader()
    arm = run.insides().state.arms[leader]
    frozen = copy(arm.evidence)

    def drop_updates() -> None:
        arm.evidence.successes, arm.evidence.failures = frozen.successes, frozen.failures
        arm.evidence.clock = frozen.clock

    run.after_session = drop_updates
    return run.finds("frozen-posterior", arm=leader)


def ledger_mismatch(setup: Setup, rng: Random) -> int | None:
    """The run's events go into a real folder, where one grade is then flipped."""
    run = Run(setup, rng).play(WARM_UP)
    grade = "'$.outcome.credits[0][1]'"
    with scratch() as top:
        folder = init(top / "state", None, run.settings)
        sqlite.create(folder / layout.LEDGER)
        with closing(sqlite.SqliteLedger(folder / layout.LEDGER)) as ledger, ledger.transaction():
            ledger.append(list(run.insides().history.events()))
        if names(Selector.open(folder).audit().findings, "ledger-mismatch"):
            return None
        with closing(sqlite3.connect(folder / layout.LEDGER)) as db, db:
            graded = db.execute(f"SELECT seq FROM events WHERE json_extract(body, {grade}) NOT NULL").fetchall()
            flipped = f"json_set(body, {grade}, 1.0 - round(json_extract(body, {grade})))"
            db.execute(f"UPDATE events SET body = {flipped} WHERE seq = ?", rng.choice(graded))
        return 0 if names(Selector.open(folder).audit().findings, "ledger-mismatch") else None


def never_graded(setup: Setup, rng: Random) -> int | None:
    run = Run(setup, rng).play(WARM_UP)
    run.selector.add_arms(NEWCOMER)
    run.grade = lambda arm, task: None if arm == NEWCOMER else run.real_grade(arm, task)
    return run.finds("never-graded", arm=NEWCOMER)


def saturated(value: float, setup: Setup, rng: Random) -> int | None:
    run = Run(setup, rng).play(WARM_UP)
    run.grade = lambda arm, task: value
    return run.finds("saturated-rewards")


def constant_grade(setup: Setup, rng: Random) -> int | None:
    run = Run(setup, rng)
    harness = split_arm(rng.choice(run.arms))[0]
    run.grade = lambda arm, task: 0.25 if split_arm(arm)[0] == harness else run.real_grade(arm, task)
    return run.finds("constant-grade", harness=harness)


def missing_rewards(setup: Setup, rng: Random) -> int | None:
    run = Run(setup, rng).play(WARM_UP)
    run.reported = lambda arm: False
    return run.finds("missing-rewards", arm=None)


def missing_for_one_arm(setup: Setup, rng: Random) -> int | None:
    run = Run(setup, rng).play(WARM_UP)
    leader = run.leader()
    run.reported = lambda arm: arm != leader
    return run.finds("missing-rewards", arm=leader)


def harness_drop(record: int, setup: Setup, rng: Random) -> int | None:
    """The three best arms of a harness lead, among nine that are no better, and fall as from 0.7 to 0.25.

    Each is first given `record` sessions. Left alone, the policy may give all but one of them next to none.
    """
    ranked, harnesses = sorted(setup.rates, key=lambda arm: -setup.rates[arm]), defaultdict(list)
    for arm in ranked:
        harnesses[split_arm(arm)[0]].append(arm)
    large = {harness: arms[:3] for harness, arms in harnesses.items() if len(arms) >= 3}
    if not large:
        return None
    harness = rng.choice(list(large))
    rest = [arm for arm in ranked[ranked.index(large[harness][-1]) :] if arm not in harnesses[harness]]
    run = Run(setup, rng, large[harness] + rng.sample(rest, min(ARMS - 3, len(rest))))
    for arm in large[harness]:
        run.selector.explore(arm, record)
    run.play(WARM_UP).weaken(large[harness], 0.25 / 0.7)
    return run.finds("harness-drop", harness=harness)


def duplicate_arms(setup: Setup, rng: Random) -> int | None:
    run = Run(setup, rng).play(WARM_UP)
    arm = rng.choice(run.arms)
    harness, model = split_arm(arm)
    respelled = str(model).replace("-", "_").replace(".", "-").upper()
    twin = f"{harness}:{rng.choice([f'vendor/{model}', f'{model}-20260101', respelled])}"
    run.selector.add_arms(twin)
    run.grade = lambda picked, task: run.real_grade(arm if picked == twin else picked, task)
    return run.finds("duplicate-arms", arm=twin)
