"""`budget.session`: each pick reserves it, and `run` stops a harness that reaches it."""

import json
from pathlib import Path

import pytest

from selector import Refused, TryLater
from selector.client.backends import call
from selector.operations.endings import Receipt
from selector.operations.finish import Finish
from tests.bandits import DAY, A, B, bandit
from tests.runner.stubs import ends, hanging, replay

OPUS = "claude-code:claude-opus-4-7"


def test_sessions_at_once_cannot_pass_the_budget_even_before_any_cost_is_known(clock):
    selector = bandit(clock=clock, budget={"daily": 10, "session": 3})
    first, second, third = (selector.select() for _ in range(3))
    assert (first.cap, selector.status().budgets[0].reserved) == (3, 9)
    with pytest.raises(TryLater, match=r"\$9.00 is reserved") as refusal:
        selector.select()
    assert refusal.value.available_at is None  # a session that ends may make room at any moment
    selector.reward(first.id, 1, cost=1)
    fourth = selector.select()
    selector.reward(second.id, 1)  # with no cost, it keeps its reservation
    selector.reward(third.id, 1, cost=3)
    selector.reward(fourth.id, 1, cost=0.5)
    with pytest.raises(TryLater) as refusal:
        selector.select()
    assert refusal.value.available_at
    clock.now += DAY
    selector.select()


def test_an_expired_session_keeps_its_reservation_and_a_void_frees_it(clock):
    selector = bandit(clock=clock, budget={"monthly": 5, "session": 3}, expire_after="1h")
    session = selector.select().id
    clock.now += 7200
    with pytest.raises(TryLater):
        selector.select()
    selector.void(session, "not-run")
    selector.select()


def test_a_prepaid_arm_has_no_cap_and_reserves_nothing():
    selector = bandit(budget={"daily": 3, "session": 3}, pools={"plan": {"members": [A], "prepaid": True}})
    assert [selector.select(only=arm).cap for arm in (A, A, B)] == [None, None, 3]
    assert selector.select().arm == A


@pytest.mark.parametrize("budget", [{"session": 0}, {"session": -1}, {"daily": 2, "session": 3}])
def test_a_cap_that_no_session_could_run_under_is_refused(budget):
    with pytest.raises(Refused, match="session"):
        bandit(budget=budget)


@pytest.fixture
def capped(cli, state, configure):
    cli("arms", "add", OPUS)
    configure("[budget]\nsession = 0.5")


def test_a_harness_is_stopped_at_its_cap_and_its_work_is_graded(capped, program, run):
    usage = {"input_tokens": 60_000, "output_tokens": 0}
    messages = ({"type": "assistant", "message": {"id": n, "model": "claude-opus-4-7", "usage": usage}} for n in "ab")
    Path("replies").write_text("".join(f"{json.dumps(each)}\n" for each in messages))
    program("claude", f'echo "$SELECTOR_CAP $*" > arguments; cat replies; {hanging("child")}')
    report = run("--only", OPUS)
    assert (report["grade"], report["cost"], report["timed_out"]) == (0.8, pytest.approx(0.6), False)
    assert report["why"].startswith("it reached its cap of $0.50")
    assert Path("arguments").read_text().startswith("0.5 ")
    assert "--max-budget-usd 0.5" in Path("arguments").read_text()
    ends("child")


def test_a_harness_is_not_told_a_cap_that_it_would_count_at_other_prices(capped, configure, program, run):
    configure('[prices]\n"claude-opus-4-7" = { input = 0.1, output = 0.1 }')
    program("claude", f'echo "$*" > arguments; {replay("claude-code-edit")}')
    assert "cap" not in run("--only", OPUS)["why"]
    assert "--max-budget-usd" not in Path("arguments").read_text()


def test_a_cap_that_could_not_be_watched_is_warned_of(capped, run):
    assert any("could not be held to its cap" in each for each in run("--reader", "plain", "--", "true")["warnings"])


def test_a_session_that_is_reported_in_parts_keeps_the_rest_of_its_reservation_until_it_ends():
    selector = bandit(budget={"daily": 5, "session": 3})
    session = selector.select().id
    call(selector._backend, Finish(id=session, cost=1.0, add=True), Receipt)
    budget = selector.status().budgets[0]
    assert (budget.spent, budget.reserved) == (1, 2)
    with pytest.raises(TryLater, match="may make room"):
        selector.select()
    selector.reward(session, 1)
    selector.select()
