"""Staged history counts all at once, and then just as if each session had been graded at that moment."""

from random import Random

import pytest

from selector import Conflict
from selector.client.backends import call
from selector.operations.imports import ActivatedHistory, ActivateHistory, PastSession, StagedHistory, StageHistory
from tests.bandits import DAY, HOUR, RULES, A, B, C, Reference, bandit, close, every_scope, figures
from tests.support import ARMS


def past(clock, count, seed=0):
    rng = Random(seed)
    contexts = [{}, {"k": "x"}, {"k": "y"}]
    return [
        PastSession(
            f"p{seed}-{n}", {rng.choice(ARMS): rng.random()}, clock.now - (count - n) * HOUR, rng.choice(contexts)
        )
        for n in range(count)
    ]


def stage(selector, sessions, batch=0):
    return call(selector._backend, StageHistory(sessions, "a file", batch), StagedHistory).batch


def activate(selector, batch):
    return call(selector._backend, ActivateHistory("a file", batch), ActivatedHistory)


def with_live_grades_around(scope, clock, sessions):
    selector = bandit(scope, clock)
    selector.observe(A, 0.9, context={"k": "x"})
    batch = stage(selector, sessions[:20])
    selector.observe(B, 0.1)
    clock.now += DAY
    activate(selector, stage(selector, sessions[20:], batch))
    selector.observe(C, 0.6)
    return selector


@every_scope
def test_an_import_equals_absorbing_each_session_when_it_takes_effect(scope, clock):
    sessions, reference = past(clock, 40), Reference(scope)
    if scope == "time":
        for session in sessions:
            reference.update(session.grades, "".join(f"k={value}" for value in session.context.values()))
            reference.wait(HOUR)
    reference.update({A: 0.9}, "k=x")
    reference.update({B: 0.1})
    reference.wait(DAY)
    for session in sessions if scope != "time" else ():
        reference.update(session.grades, "".join(f"k={value}" for value in session.context.values()))
    reference.update({C: 0.6})
    assert figures(with_live_grades_around(scope, clock, sessions)) == close(dict(reference.cells))


@every_scope
@pytest.mark.parametrize("rebuilt", [None, *RULES])
def test_an_imported_grade_can_be_amended_even_after_a_rebuild(scope, rebuilt, clock):
    start, sessions = clock.now, past(clock, 40)
    amended = with_live_grades_around(scope, clock, sessions)
    if rebuilt:
        amended.rebuild(**RULES[rebuilt], apply=True)
    for session in sessions[5::10]:
        amended.reward(session.id, 1.0, amend=True)
        session.grades = dict.fromkeys(session.grades, 1.0)
    clock.now = start
    right = with_live_grades_around(rebuilt or scope, clock, sessions)
    assert figures(amended) == close(figures(right))


def test_staged_sessions_are_nowhere_until_they_are_activated(clock):
    selector = bandit("per-arm", clock)
    before, sessions = figures(selector), past(clock, 5)
    stage(selector, sessions)
    assert (figures(selector), selector.status().sessions, selector.log(type="graded").events) == (before, 0, [])
    assert activate(selector, stage(selector, sessions)).new == 5
    assert selector.status().sessions == len(selector.log(type="graded").events) == 5


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda selector, clock: stage(selector, past(clock, 1, seed=1)),
        lambda selector, clock: selector.set_decay("global"),
        lambda selector, clock: selector.alias_arm(A, B),
        lambda selector, clock: selector.select(id="p0-2"),
    ],
)
def test_an_import_that_was_overtaken_counts_for_nothing(clock, meanwhile):
    selector = bandit("per-arm", clock)
    batch = stage(selector, past(clock, 5))
    meanwhile(selector, clock)
    with pytest.raises(Conflict, match="Repeat it"):
        activate(selector, batch)
    assert selector.status().sessions == 0


def test_history_spends_no_budget_and_no_allowance(clock):
    selector = bandit(clock=clock, budget={"daily": 5}, pools={"p": {"members": [A], "sessions": 1}})
    activate(selector, stage(selector, [PastSession("old", {A: 1.0}, cost=50.0)]))
    selector.reward("old", 0.5, cost=60.0, amend=True)
    status = selector.status()
    assert (status.budgets[0].spent, status.pools[0].used, status.arms[A].spend) == (0, {"sessions": 0}, 60)
