"""A session that is reported in parts adds up exactly once, whenever its grade comes."""

from itertools import permutations
from random import Random

import pytest

from selector.base.errors import Conflict, Refused
from selector.daemon.metrics import Metrics
from selector.engine.apply.dispatch import apply
from selector.model.state import State
from selector.operations.exports import ExportSessions
from selector.operations.finish import Finish
from selector.operations.grades import Observe, Reward, Void
from selector.operations.log import GetLog
from selector.operations.select import Select
from selector.operations.settings import configure
from selector.operations.status import GetStatus
from selector.operations.summary.handlers import GetSummary
from selector.service.bandit import Bandit, unwrap
from selector.store.memory import MemoryLedger
from tests.support import Clock

A, B = "anthropic/claude-sonnet-4-6", "openai/gpt-5.4"
EXPIRE = "the session expires"


def part(cost, tokens=100, served=A, **fields):
    return Finish("s", add=True, cost=cost, metrics={"tokens": tokens}, served=served, **fields)


def after(*steps):
    """A bandit whose session "s" was picked for A, and then went through these steps."""
    bandit = Bandit(MemoryLedger(), Random(0), clock := Clock())
    pools = {name: {"members": [arm], "tokens": 10**6, "sessions": 50} for name, arm in (("a", A), ("b", B))}
    with bandit.transaction() as tx:
        configure(tx, {"arms": [A, B], "budget": {"monthly": 100}, "pools": pools, "expire_after": "1m"})
    for step in (Select(id="s", only=[A]), *steps):
        clock.now += 61 * (step is EXPIRE)
        ask(bandit, GetStatus() if step is EXPIRE else step)
    return bandit


def ask(bandit, request):
    return unwrap(bandit.run([request])[0])


def books(bandit):
    """Every place that holds the session's figures. A replay must agree with them."""
    state, replayed = bandit.view().state, State()
    for event in bandit.ledger.events():
        apply(replayed, event)
    assert replayed == state
    [row], status = ask(bandit, ExportSessions()).sessions, ask(bandit, GetStatus())
    return {
        "row": (row.arm, row.grade, row.cost, row.metrics),
        "budget": status.budgets[0].spent,
        "unpriced": sum(sum(day.unpriced.values()) for day in state.days.values()),
        "summary": ask(bandit, GetSummary()).period.dollars.total,
        "arms": {arm: (view.rewards, view.spend) for arm, view in status.arms.items() if view.rewards or view.spend},
        "pools": {name: (use.sessions, use.tokens, use.metered) for name, use in state.usage.items() if use.sessions},
    }


@pytest.mark.parametrize("last_cost", [0.25, None])
def test_the_order_of_parts_expiry_and_grade_makes_no_difference(last_cost):
    total = last_cost and 1.25
    for steps in permutations([part(1.0, 400, B), part(last_cost), EXPIRE, Reward("s", 0.8)]):
        assert books(after(*steps)) == {
            "row": (B, 0.8, total, {"tokens": 500}),
            "budget": total or 0,
            "unpriced": total is None,
            "summary": total or 0,
            "arms": {B: (1, total or 0)},
            "pools": {"b": (1, 500, 1)},
        }, steps


def test_a_budget_and_a_pool_follow_a_session_that_is_still_running():
    found = books(after(part(1.0), part(0.5)))
    assert (found["budget"], found["summary"], found["pools"]) == (1.5, 1.5, {"a": (1, 200, 1)})


def test_a_part_that_is_sent_again_counts_once():
    first, late = part(1.0, key="first"), part(0.5, key="late")
    assert books(after(first, first, Reward("s", 1.0), first, late, late))["row"] == (A, 1.0, 1.5, {"tokens": 200})


def test_the_pick_keeps_a_tie_and_the_credit_for_a_model_that_is_no_arm():
    assert books(after(part(1.0, served=B), part(1.0), Reward("s", 1.0)))["row"][0] == A
    for steps in permutations([part(1.0, served="openai/other"), Reward("s", 1.0)]):
        bandit = after(*steps)
        assert (books(bandit)["row"][0], bandit.view().session("s").outcome.served) == (A, "openai/other")


def test_what_the_grader_gave_stands():
    grade = Reward("s", 1.0, cost=9.0, ran=B, metrics={"tokens": 7})
    for steps in permutations([part(1.0), part(0.5), grade]):
        found = books(bandit := after(*steps))
        assert (found["row"], found["budget"]) == ((B, 1.0, 9.0, {"tokens": 7}), 9.0)
    assert "a cost of its own" in ask(bandit, part(0.5)).warnings[0]


def test_a_voided_session_still_pays_for_its_parts():
    for steps in permutations([part(1.0), part(0.5), EXPIRE, Void("s", "rate-limit")]):
        found = books(bandit := after(*steps))
        assert (found["budget"], found["unpriced"], found["pools"]) == (1.5, 0, {"a": (1, 200, 1)}), steps
    assert ask(bandit, part(0.5)).result == "voided"
    ask(bandit, Reward("s", 1.0, amend=True))
    assert (books(bandit)["budget"], books(bandit)["pools"]) == (2.0, {"a": (1, 300, 1)})


def test_a_late_part_does_not_restart_the_watch_for_a_drop():
    bandit = after(*(Observe(0.9, [A]) for _ in range(40)), Observe(0.1, [A]), Reward("s", 0.1))
    watch = bandit.view().state.arms[A].watch
    assert watch.grades
    assert ask(bandit, part(1.0)).result == "amended"
    assert bandit.view().state.arms[A].watch == watch
    assert any("came after the grade" in each.summary for each in ask(bandit, GetLog()).events)


def test_the_daemon_counts_each_dollar_once():
    metrics = Metrics()
    metrics.count(None, list(after(part(1.0), part(0.5), Reward("s", 1.0), part(0.25)).ledger.events()))
    assert [value for key, value in metrics._tallies[None].items() if "spend_dollars" in key] == [1.75]


def test_a_part_that_cannot_count_is_refused_and_changes_nothing():
    with pytest.raises(Refused, match="without `add`"):
        part(1.0, grade=1.0)
    bandit = after(part(1.0), Reward("s", 1.0), Void("s", "bad-grade", amend=True), Observe(1.0, [A], id="seen"))
    last = bandit.view().state.seq
    with pytest.raises(Conflict, match="retracted"):
        ask(bandit, part(1.0))
    with pytest.raises(Conflict, match="not selected"):
        ask(bandit, Finish("seen", add=True, cost=1.0))
    assert bandit.view().state.seq == last
