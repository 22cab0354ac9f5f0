"""Whatever is done to a bandit, its live state, its state after a restart and its ledger's sum are equal."""

import shutil
import tempfile
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from random import Random

import msgspec
import pytest
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from selector import SelectorError
from selector.engine.apply.dispatch import apply
from selector.engine.apply.posteriors_only import apply_to_posteriors
from selector.model.events import session_of
from selector.model.findings import Finding
from selector.model.snapshots import ArmSnapshot, Cell, Snapshot
from selector.model.state import State
from selector.operations.amend import Amend
from selector.operations.arms import AddArms, AliasArm, LimitArm, ResetArms, RestoreArms, RetireArms
from selector.operations.audit import Audit, GetReports, RecordAudit, SilenceCheck
from selector.operations.decay import ApplyDecay, SetDecay
from selector.operations.explain import Explain
from selector.operations.explore import Explore
from selector.operations.exports import ExportSessions
from selector.operations.finish import Finish
from selector.operations.grades import Observe, Reward, Void
from selector.operations.imports import ActivateHistory, PastSession, SetPriors, StageHistory
from selector.operations.local_sessions import ImportUngraded, UngradedSession
from selector.operations.log import GetLog
from selector.operations.overview import GetOverview
from selector.operations.plateau import GetPlateau
from selector.operations.published import SetPublished
from selector.operations.rebuild import Rebuild
from selector.operations.rests import Block, Unblock
from selector.operations.select import Select
from selector.operations.settings import configure
from selector.operations.snapshots import ExportSnapshot, ImportSnapshot
from selector.operations.status import GetStatus, arm_views
from selector.operations.summary.handlers import GetSummary, RecordSummary
from selector.operations.table import OPERATIONS
from selector.operations.ungraded import GetUngraded
from selector.policies import POLICIES
from selector.service.bandit import Bandit
from selector.store import sqlite
from tests.bandits import DAY, HOUR, RULES, close
from tests.support import Clock

NAMES = ["h:a", "h:b", "g:c", "d", "e"]
arm = st.sampled_from(NAMES)
arms = st.lists(arm, min_size=1, max_size=2, unique=True)
session = st.sampled_from(["s1", "s2", "s3"])
grade = st.floats(0, 1)
cost = st.none() | st.floats(0, 5)
context = st.sampled_from([{}, {"k": "x"}, {"k": "y", "j": "x"}, {"k": ""}])
limit = st.sampled_from([{"only": {"k": ["x"]}}, {"never": {"k": ["y"]}}, {"clear": True}])
key = st.none() | st.sampled_from(["k1", "k2"])
flag = st.booleans()
metrics = st.dictionaries(st.just("harm"), st.floats(-2, 2))
signals = st.dictionaries(st.sampled_from(["tests", "reverted"]), st.sampled_from([0.0, 1.0]), min_size=1)
MONEY = {"cost_weight": 0.1, "budget": {"monthly": 40}, "metrics": {"harm": {"weight": -0.2, "max": 0.5}}}


def build(request, **fields):
    return st.builds(lambda **given: request(**given), **fields)


logged_session = build(UngradedSession, id=st.just("s3"), arm=arm, began=st.just(1_779_900_000.0), cost=cost)
tokens = st.sampled_from([{}, {"tokens": 10}, {"tokens": 70}])
part = build(Finish, id=session, add=st.just(True), cost=cost, metrics=tokens, served=st.none() | arm, key=key)
SESSION_CHANGES = {
    "select": build(
        Select, id=st.none() | session, context=context, count=st.integers(1, 2), force_explore=flag, key=key
    )
    | build(Select, id=session, context=context, task=st.sampled_from(["t1", "t2"]), key=key),
    "reward": build(Reward, id=session, grade=grade, cost=cost, ran=st.none() | arms, context=context, amend=flag)
    | build(Reward, id=session | st.just("t1"), signals=signals, grade=st.none() | grade, amend=flag),
    "observe": build(Observe, grade=grade, arms=arms, id=st.none() | session, context=context, key=key)
    | build(Observe, grade=st.dictionaries(arm, grade, min_size=1, max_size=3), id=session, cost=cost)
    | build(Observe, grade=grade, arms=arms, id=session, cost=cost, metrics=metrics),
    "void": build(Void, id=session, reason=st.sampled_from(["auth", "crash"]), amend=flag)
    | build(Void, id=session, reason=st.just("rate-limit"), until=st.just("2h")),
    "finish": build(Finish, id=session, grade=st.none() | grade, cost=cost, metrics=metrics)
    | build(Finish, id=session, signals=signals, cost=cost)
    | part
    | build(Finish, id=session, reason=st.just("crash"), cost=cost, metrics=st.just({"tokens": 50})),
    "import/ungraded": build(ImportUngraded, sessions=st.lists(logged_session, min_size=1, max_size=1)),
    "amend": build(Amend, arms=arms, grade=grade, apply=flag)
    | build(Amend, harness=st.just("h"), since=st.just("3d"), retract=st.just(True), apply=flag)
    | build(Amend, grades=st.dictionaries(session, st.none() | grade, max_size=2), apply=flag),
}
ARM_CHANGES = {
    "arms/add": build(AddArms, arms=arms),
    "arms/retire": build(RetireArms, arms=arms),
    "arms/restore": build(RestoreArms, arms=arms),
    "arms/reset": build(ResetArms, arms=arms),
    "arms/alias": build(AliasArm, alias=arm, arm=arm),
    "arms/limit": st.builds(lambda name, fields: LimitArm(name, **fields), arm, limit),
    "arms/block": build(Block, name=arm | st.just("h"), until=st.just("2h")),
    "arms/unblock": build(Unblock, name=arm | st.just("h")),
    "decay/set": st.sampled_from([SetDecay(**decay) for decay in RULES.values()]),
    "decay/apply": build(ApplyDecay, arms=arms, rate=st.floats(0.1, 1), key=key),
}
CELLS = [Cell(1.0, 1.0, 0, 0, None), Cell(4.5, 2.0, 9, 6, 1_770_000_000.0)]
snapshot = st.builds(lambda name, whole: Snapshot({name: ArmSnapshot(whole)}, 9), arm, st.sampled_from(CELLS))
findings = st.lists(st.sampled_from([Finding("never-graded", "fault", name, "", "") for name in NAMES[:2]]), max_size=2)
HEALTH_CHANGES = {
    "explore": build(Explore, arm=arm, sessions=st.integers(0, 3)),
    "audit/record": build(RecordAudit, findings=findings, silenced=findings),
    "silence": build(SilenceCheck, check=st.just("never-graded"), arm=st.none() | arm, reason=arm, until=st.just("1d")),
    "import": build(ImportSnapshot, snapshot=snapshot, origin=st.just("a file")),
    "import/prior": build(SetPriors, means=st.dictionaries(arm, grade), worth=st.just(4), origin=st.just("f")),
    "import/published": build(SetPublished, name=st.just("b"), scores=st.dictionaries(arm, grade), preview=flag),
    "rebuild": st.builds(
        lambda decay, apply: Rebuild(**decay, apply=apply), st.sampled_from([{}, *RULES.values()]), flag
    ),
}
past_session = build(
    PastSession,
    id=st.sampled_from(["s3", "p1", "p2", "p3", "p4"]),
    grades=st.dictionaries(arm, grade, max_size=1),
    occurred=st.sampled_from([None, 1_779_900_000.0]),
    context=st.sampled_from([{}, {"k": "x"}]),
    cost=cost,
)
READS = [
    GetStatus(),
    GetLog(),
    GetPlateau(),
    Audit(),
    GetReports(),
    ExportSnapshot(),
    ExportSessions(),
    GetOverview(),
    GetUngraded(),
    GetSummary("100d"),
]
session_change = st.one_of(*SESSION_CHANGES.values())


def assert_same_views(cached, fresh):
    """A cache may change a probability's last bit, and so the rounding of one such as 0.83125."""
    for name, view in cached.items():
        assert view.chance == pytest.approx(fresh[name].chance, abs=1.01e-4)
        view.chance = fresh[name].chance
    assert cached == fresh


def checked_by_the_audit(state):
    arms = {name: (held.prior, held.evidence) for name, held in state.arms.items()}
    return arms, state.pending, state.breakers, state.seq


class Interrupted(Exception):
    pass


class Machine(RuleBasedStateMachine):
    def __init__(self, policy, kind, scope, seen):
        super().__init__()
        self.folder, self.clock, self.seen = Path(tempfile.mkdtemp(prefix="selector-")), Clock(), seen
        sqlite.create(self.folder / "ledger.db")
        self.live = self.open()
        with self.live.transaction() as tx:
            written = {"policy": policy, "kind": kind, "decay": RULES[scope], "explore": {"auto": True}}
            written |= {"breaker": {"failures": 2}, "pools": {"p": {"members": ["h:a", "d"], "sessions": 6}}}
            configure(tx, {"arms": NAMES[:4], "grade": {"tests": 1, "reverted": "veto"}, **written})

    def open(self, read_only=False):
        ledger = sqlite.SqliteLedger(self.folder / "ledger.db", read_only)
        return Bandit(ledger, Random(self.clock.now), self.clock)

    def teardown(self):
        self.live.ledger.close()
        shutil.rmtree(self.folder)

    @initialize()
    def begin_with_sessions(self):
        count = 2 if self.live.view().state.settings.kind == "many-of" else 1
        self.live.run([Select(id="s1", count=count), Select(id="s2", context={"k": "x"}, count=count)])
        self.live.run([Reward("s1", 0.3, cost=1.0)])

    @rule(batch=st.lists(session_change, min_size=1, max_size=4))
    def change_sessions(self, batch):
        self.live.run(batch)

    @rule(request=st.one_of(*ARM_CHANGES.values()))
    def change_arms(self, request):
        self.live.run([request])

    @rule(request=st.one_of(*HEALTH_CHANGES.values()))
    def watch_import_or_rebuild(self, request):
        self.live.run([request])

    @rule(sessions=st.lists(past_session, max_size=3, unique_by=lambda past: past.id), meanwhile=session_change)
    def import_history(self, sessions, meanwhile):
        [staged] = self.live.run([StageHistory(sessions, "a file", snapshot="replace")])
        self.live.run([meanwhile])
        if not isinstance(staged, SelectorError):
            changed = [past for past in sessions if past.id in staged.changed]
            self.live.run([ActivateHistory("a file", staged.batch, changed, staged.replace)])

    @rule(decay=st.sampled_from(list(RULES.values())))
    def rebuild(self, decay):
        assert self.live.run([Rebuild(**decay, apply=True)])[0].applied

    @rule()
    def drop_the_aliases(self):
        with self.live.transaction() as tx:
            configure(tx, tx.state.written | {"aliases": {}}, "file")

    @rule(written=st.sampled_from([MONEY, *({"policy": policy} for policy in POLICIES)]))
    def edit_the_settings(self, written):
        with self.live.transaction() as tx:
            configure(tx, tx.state.written | written, "file")

    @rule(name=arm)
    def suffer_a_drop(self, name):
        self.live.run([Observe(grade, [name]) for grade in [0.9] * 20 + [0.1] * 6])

    @rule(task=st.sampled_from(["t1", "t2"]), grades=st.lists(st.sampled_from([0.0, 0.3, 1.0]), max_size=3), cost=cost)
    def climb_a_ladder(self, task, grades, cost):
        for each in grades:
            [decision] = self.live.run([Select(task=task, context={"k": "x"})])
            if not isinstance(decision, SelectorError):
                self.live.run([Reward(decision.id, each, cost=cost)])

    @rule(name=session, before=st.lists(part, max_size=3), meanwhile=session_change, after=st.lists(part, max_size=3))
    def report_in_parts(self, name, before, meanwhile, after):
        requests = [msgspec.structs.replace(each, id=name) for each in (*before, *after)]
        self.live.run([Select(id=name), *requests[: len(before)], meanwhile, *requests[len(before) :]])

    @rule(seconds=st.sampled_from([HOUR, 1.5 * DAY, 40 * DAY, -HOUR]))
    def let_time_pass(self, seconds):
        self.clock.now += seconds
        self.live.run([])

    @rule(request=session_change)
    def fail_before_the_commit(self, request):
        before = msgspec.json.encode(self.live.view().state)
        with suppress(Interrupted), self.live.transaction() as tx:
            self.live.handle(tx, [request, GetStatus()])
            raise Interrupted
        assert msgspec.json.encode(self.live.view().state) == before

    @rule()
    def send_a_summary(self):
        self.live.run([RecordSummary(*self.live.run([GetSummary()]))])

    @rule()
    def restart(self):
        self.live.ledger.close()
        self.live = self.open()

    @rule(subject=arm | session)
    def read(self, subject):
        before = msgspec.json.encode(self.live.view().state)
        results = self.live.run([*READS, Explain(subject)])
        assert not any(isinstance(result, SelectorError) for result in results[:-1])
        assert msgspec.json.encode(self.live.view().state) == before

    @invariant()
    def live_restarted_and_rebuilt_are_equal(self):
        restarted, rebuilt, audited = self.open(read_only=True), State(), State()
        with closing(restarted.ledger) as ledger:
            for event in ledger.events():
                apply(rebuilt, event)
                apply_to_posteriors(audited, event)
            states = self.live.view().state, restarted.view().state, rebuilt
            assert_same_views(arm_views(self.live.view()), arm_views(restarted.view()))
            if (snapshot := ledger.snapshot()) and snapshot.seq < rebuilt.seq:
                self.seen["a snapshot and a tail"] += 1
        assert states[0] == states[1] == states[2]
        assert checked_by_the_audit(audited) == checked_by_the_audit(rebuilt)
        assert list(states[0].pending) == list(states[1].pending) == list(states[2].pending)

    @invariant()
    def the_counts_and_the_evidence_are_those_of_the_sessions(self):
        tx = self.live.view()
        state, sums, waiting = tx.state, Counter(), set()
        for each in map(tx.session, set(map(session_of, tx.history.events())) - {None}):
            if each.stored_status == "pending":
                waiting.add(each.id)
                sums.update((state.follow(name, each.decision.seq)[0], "pending") for name in each.decision.arms)
            for credit in each.outcome.credits if each.stored_status == "graded" else ():
                name, weight = state.surviving(credit, each.outcome.occurred)
                sums[name, "grades"] += 1
                sums[name, "successes"] += weight * credit.grade
                sums[name, "weight"] += weight
                sums[name, "in contexts"] += weight * bool(each.outcome.context)
                sums[name, "spend"] += (each.outcome.cost or 0) / len(each.outcome.credits)
        assert set(state.pending) == waiting
        for name, held in state.arms.items():
            evidence = held.evidence
            actual = {"pending": held.pending, "grades": evidence.grades, "spend": held.spend}
            actual |= {"successes": evidence.successes, "weight": evidence.weight}
            actual["in contexts"] = sum(held.context(cell).weight for cell in held.contexts)
            actual["grades"] -= held.inherited
            for what in ("successes", "weight") if held.inherited else ():  # a snapshot adds to these, as it fades
                assert -1e-9 <= actual.pop(what) - sums[name, what] <= held.inherited
            assert actual == close({what: sums[name, what] for what in actual})
            assert evidence.weight + sum(held.lost.values()) == close(evidence.grades + held.retracted)
            assert held.retracted >= 0
            assert all(count > 0 for count in held.ungraded.values())
            assert held.pending + sum(held.ungraded.values()) <= held.selections


def test_the_machine_knows_every_operation_that_changes_a_bandit():
    changes = {name for name, operation in OPERATIONS.items() if operation.handler and not operation.reads_only}
    assert changes == {
        *SESSION_CHANGES,
        *ARM_CHANGES,
        *HEALTH_CHANGES,
        "import/stage",
        "import/activate",
        "summary/record",
    }


@pytest.mark.parametrize(
    ("policy", "scope", "kind"),
    [
        (policy, scope, ("one-of", "many-of")[(row + column) % 2])
        for row, policy in enumerate(POLICIES)
        for column, scope in enumerate(RULES)
    ],
)
def test_live_restarted_and_rebuilt_states_are_equal(policy, scope, kind, monkeypatch):
    monkeypatch.setattr(sqlite, "SNAPSHOT_EVERY", 3)
    seen = Counter()
    run_state_machine_as_test(
        seed(f"{policy} {scope}")(lambda: Machine(policy, kind, scope, seen)),
        settings=settings(max_examples=5, stateful_step_count=40),
    )
    assert seen["a snapshot and a tail"]
