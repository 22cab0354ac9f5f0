from random import Random

import pytest

from selector import SelectorError
from selector.model.snapshots import ArmSnapshot, Cell, Snapshot
from tests.bandits import HOUR, RULES, A, B, C, bandit, close, every_scope, figures, take_over
from tests.support import Clock

CELL = Cell(7.5, 3.25, 40, 25, 1_770_000_000.0)


class Life:
    """The same history for any rule: its dice are its own, and each pick is among the very arms that it names."""

    def __init__(self, scope, kind, seed=0):
        self.clock, self.rng, self.kind, self.ids = Clock(), Random(seed), kind, []
        self.selector = bandit(scope, self.clock, kind=kind)

    def sessions(self, count, arms):
        rng, selector = self.rng, self.selector
        for _ in range(count):
            self.clock.now += rng.random() * 6 * HOUR
            ran = rng.sample(arms, 2 if self.kind == "many-of" else 1)
            context = rng.choice([{}, {"k": "x"}, {"k": "y"}])
            self.ids.append(selector.select(context, id=f"s{len(self.ids)}", only=ran, count=len(ran)).id)
            self.clock.now += HOUR
            if rng.random() < 0.8:
                selector.reward(self.ids[-1], rng.random())
            if rng.random() < 0.5:
                self.correct(rng.choice(self.ids), arms)

    def correct(self, session, arms):
        """A late grade, a new grade, another arm, or a retraction."""
        if self.rng.random() < 0.25:
            self.selector.void(session, "crash", amend=True)
        else:
            self.selector.reward(session, self.rng.random(), ran=self.rng.choice([None, None, *arms]), amend=True)

    def youth(self):
        selector = self.selector
        self.sessions(10, [A, B, C])
        selector.add_arms("late")
        selector.apply_decay([A, C], rate=0.7)
        self.sessions(8, [A, B, C, "late"])
        take_over(selector, Snapshot({"imported": ArmSnapshot(CELL, {"k=x": CELL})}, 40))
        selector.reset_arms(B)
        self.sessions(8, [B, C, "late", "imported"])
        selector.alias_arm(C, "late")
        self.sessions(6, [A, B, "late", "imported"])

    def age(self):
        self.selector.add_arms("later")
        self.sessions(6, [A, B, "late", "later"])
        self.selector.alias_arm("late", A)
        for session in self.ids:
            self.correct(session, [A, B, "later"])


def same(life, other):
    return figures(life.selector) == close(figures(other.selector))


@every_scope
@pytest.mark.parametrize("former", RULES)
@pytest.mark.parametrize("kind", ["one-of", "many-of"])
def test_a_rebuilt_bandit_equals_one_that_always_had_the_rule_and_goes_on_as_it_does(kind, former, scope):
    rebuilt, always = (Life(rule, kind, seed=f"{kind} {former} {scope}") for rule in (former, scope))
    for life in (rebuilt, always):
        life.youth()
        life.clock.now += 9 * HOUR
    assert same(rebuilt, always) == (former == scope)
    reply = rebuilt.selector.rebuild(**RULES[scope], apply=True)
    assert same(rebuilt, always)
    assert list(reply.not_replayed) == ["imported"]
    assert rebuilt.selector.status().decay == always.selector.status().decay
    for life in (rebuilt, always):
        life.age()
    assert same(rebuilt, always)


@every_scope
def test_only_the_last_of_several_rebuilds_and_changes_of_rule_counts(scope):
    rebuilt, always = Life("global", "one-of"), Life(scope, "one-of")
    always.youth()
    rebuilt.youth()
    rebuilt.selector.rebuild("time", half_life="9h", apply=True)
    rebuilt.selector.rebuild("per-arm", rate=0.5, apply=True)
    for life in (rebuilt, always):
        life.sessions(8, [A, B, "late"])
    rebuilt.selector.set_decay("global", rate=0.8)
    for life in (rebuilt, always):
        life.sessions(8, [A, B, "late"])
    rebuilt.selector.rebuild(**RULES[scope], apply=True)
    rebuilt.selector.rebuild(apply=True)
    for life in (rebuilt, always):
        life.age()
    assert same(rebuilt, always)


def test_a_preview_shows_what_applying_does_and_changes_nothing():
    life = Life("global", "one-of")
    life.youth()
    selector = life.selector
    before = selector.status(), selector.log(limit=1000).events
    preview = selector.rebuild("per-arm")
    assert (selector.status(), selector.log(limit=1000).events) == before
    assert preview.arms[A].before != preview.arms[A].after
    assert (preview.applied, selector.rebuild("per-arm", apply=True).arms) == (False, preview.arms)
    *history, configured, rebuilt = selector.log(limit=1000).events
    assert (history, configured.type, rebuilt.type) == (before[1], "configured", "rebuilt")


@pytest.mark.parametrize("rule", [{"scope": "time"}, {"rate": 1.5}, {"scope": "none", "rate": 0.9}])
def test_a_bad_rule_is_refused_and_changes_nothing(rule):
    selector = bandit("global")
    with pytest.raises(SelectorError, match="decay"):
        selector.rebuild(**rule, apply=True)
    assert len(selector.log().events) == 1
