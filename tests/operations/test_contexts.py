"""`status` for one context, and whether a session can start."""

import pytest

from selector import Refused, Selector
from tests.bandits import A, B, C, bandit
from tests.support import ARMS, ask

CODE = {"kind": "code"}


def trained(clock, **settings):
    """A is good and expensive at code, and B at docs. Nothing decays."""
    selector = Selector.in_memory({"arms": [A, B, C], "decay": "none", **settings}, seed=0, clock=clock)
    for number in range(40):
        for arm, kind, grade, cost in (
            (A, "code", 0.9, 4),
            (A, "docs", 0.2, 1),
            (B, "code", 0.4, 2),
            (B, "docs", 1, 3),
        ):
            selector.observe(arm, grade, cost=cost, context={"kind": kind, "repo": "rare" if number < 10 else "main"})
    selector.retire_arms(C)
    return selector


def test_a_context_has_its_own_posteriors_costs_pick_frontier_and_ladder(clock):
    selector = trained(clock, ladder={"rungs": 2})
    overall, code, docs = (selector.status(each) for each in (None, CODE, {"kind": "docs"}))
    view = code.arms[A]
    assert (view.alpha, view.beta, view.rewards, view.cost) == pytest.approx((37, 5, 40, 4))
    assert view.belief.mean == pytest.approx(0.9, abs=0.05)
    assert min(view.p_best, view.chance, docs.arms[B].p_best, docs.arms[B].chance) > 0.9
    assert set(view.contexts) == {"kind=code,repo=main", "kind=code,repo=rare"}
    assert [(point.arm, point.cost) for point in code.frontier] == [(B, 2), (A, 4)]
    assert [(each.context, each.plan.steps[0].arm) for each in code.ladders] == [(CODE, A)]
    assert (code.context, code.warnings, code.arms[C].state) == (CODE, [], "retired")
    assert (overall.context, overall.arms[A].rewards, overall.arms[A].cost) == ({}, 80, 2.5)
    assert selector.status({"kind": ""}) == overall


@pytest.mark.parametrize("policy", ["pooled", "thompson"])
def test_several_pairs_count_the_sessions_that_have_them_all(clock, policy):
    status = trained(clock, policy=policy).status({**CODE, "repo": "rare"})
    assert (status.arms[A].alpha, status.arms[A].rewards) == (pytest.approx(10), 10)
    assert status.arms[A].p_best > 0.9
    assert status.warnings == ["costs are kept for one pair at a time, so these are those of repo=rare"]


def test_a_limit_bars_an_arm_from_that_context_alone(clock):
    selector = trained(clock)
    selector.limit_arm(A, never={"kind": ["code"]})
    code = selector.status(CODE)
    assert (code.arms[A].barred, code.arms[A].p_best, code.arms[A].chance) == ("barred from kind=code", 0, 0)
    assert [point.arm for point in code.frontier] == [B]
    selector.block(B, "1h")
    assert f"{A} is barred from kind=code" in selector.status(CODE).stopped
    assert selector.status().stopped is selector.status({"kind": "docs"}).stopped is None


def test_an_arm_that_is_limited_to_a_context_or_prepaid_can_still_start_a_session(clock):
    selector = bandit(clock=clock, budget={"daily": 1}, pools={"plan": {"members": [A], "prepaid": True}})
    selector.limit_arm(A, only={"kind": ["code"]})
    selector.reward(selector.select(only=B).id, 1, cost=2)
    assert selector.status().stopped is selector.status(CODE).stopped is None
    selector.block(A, "1h")
    assert selector.status().stopped.startswith("the daily budget of $1.00 is spent")


def test_a_misspelt_context_is_named_and_a_bad_one_refused(clock):
    selector = trained(clock)
    assert selector.status({"kind": "cdoe"}).warnings == ["no graded session has kind=cdoe; did you mean 'kind=code'?"]
    with pytest.raises(Refused):
        selector.status({"": "code"})


def test_every_face_takes_a_context(served, cli):
    selector, context = Selector.open(bandit=served.name), {"kind": "a=b,c", "repo": "x"}
    selector.observe(ARMS[0], 1, cost=3, context=context)
    selector.observe(ARMS[0], 0, cost=1, context={"kind": "docs"})
    route, options = f"/v1/status?bandit={served.name}", ("--context", "kind=a=b,c", "--context", "repo=x")
    replies = [
        selector.status(context=context).to_dict(),
        ask(served.root, "POST", route, {"context": context}).json,
        ask(served.root, "GET", f"{route}&context=kind=a=b,c&context=repo=x").json,
        cli("status", "--json", *options).json,
    ]
    assert [(each["context"], each["arms"][ARMS[0]]["alpha"] > 1.9) for each in replies] == [(context, True)] * 4
    assert [each["arms"][ARMS[0]]["cost"] for each in replies] == [3] * 4
    assert "KEY=VALUE" in ask(served.root, "GET", f"{route}&context=code").json["detail"]
    shown = cli("status", *options).out
    assert ("which has 1 grade" in shown, "next pick" in shown, "next pick" in cli("status").out) == (True, True, False)
    for arm in ARMS:
        selector.block(arm, "1h")
    assert "No session can start: no arm is available until" in cli("status").out
