"""Prepaid pools, calendar months, the quota that a harness reports, and limits that name no time."""

from datetime import datetime

import pytest

from selector import Refused, Selector, TryLater
from tests.bandits import DAY, HOUR, A, B, C, bandit
from tests.support import ARMS, Clock

PLAN = {"plan": {"members": ["codex"], "prepaid": True}}


def at(text):
    return datetime.fromisoformat(text).timestamp()


def test_prepaid_sessions_never_touch_the_budget_however_they_end(clock):
    selector = bandit(clock=clock, pools=PLAN, budget={"daily": 10}, expire_after="1m")
    selector.observe(A, 1, cost=4)
    sessions = [selector.select(only=B).id for _ in range(6)]
    selector.reward(sessions[0], 1, cost=50)
    selector.reward(sessions[1], 1)
    selector.finish(sessions[2], cost=50)
    selector.finish(sessions[3], reason="cancelled", cost=50)
    for _ in range(2):  # with two pending, and then expired
        (budget,) = selector.status().budgets
        assert (budget.spent, budget.expected) == (4, 0)
        clock.now += 100
    assert selector.select(only=A).arm == A


def test_once_the_budget_is_spent_only_prepaid_arms_run():
    selector = bandit(pools=PLAN, budget={"daily": 10})
    selector.observe(A, 1, cost=11)
    decision = selector.select()
    assert (decision.probabilities, selector.status().arms[B].chance) == ({B: 1}, 1)
    assert "budget is spent" in selector.explain(decision.id).session.left_out[A]
    with pytest.raises(TryLater, match="budget"):
        selector.select(exclude=B)


def test_marking_a_pool_prepaid_frees_the_days_budget_at_once(state, cli):
    path = state / "selector.toml"
    path.write_text(f"budget = {{ daily = 10 }}\n{path.read_text()}")
    cli("observe", B, 1, "--cost", 20)
    cli("select", status=75)
    path.write_text(f'{path.read_text()}\n[pools.plan]\nmembers = ["codex"]\nprepaid = true\n')
    cli("select", "--only", A)
    assert "the pool plan is prepaid" in cli("status").out


def test_a_prepaid_arm_is_free_to_the_weight_of_cost():
    selector = Selector.in_memory({"arms": ARMS, "cost_weight": 0.1, "pools": PLAN}, seed=0)
    for arm in ARMS * 5:
        selector.observe(arm, 0.5, cost=2)
    beliefs = {arm: view.belief for arm, view in selector.status().arms.items()}
    assert [round(beliefs[arm].mean - beliefs[arm].worth, 2) for arm in (A, B, C)] == [0.2, 0, 0.2]


@pytest.mark.parametrize(
    ("resets", "now", "ends"),
    [
        (None, "2026-02-27T12:00Z", "2026-03-01T00:00:00Z"),
        (None, "2026-12-01T00:00Z", "2027-01-01T00:00:00Z"),
        ("2026-01-31T09:00Z", "2026-02-10T00:00Z", "2026-02-28T09:00:00Z"),
        ("2026-01-31T09:00Z", "2026-02-28T10:00Z", "2026-03-31T09:00:00Z"),
        ("2030-06-15", "2026-02-14T10:00Z", "2026-02-15T00:00:00Z"),
    ],
)
def test_a_pool_can_reset_by_the_calendar_month(resets, now, ends):
    pool = {"members": ["codex"], "sessions": 1, "period": "month"} | ({"resets": resets} if resets else {})
    selector = bandit(clock=(clock := Clock(at(now))), pools={"plan": pool})
    selector.reward(selector.select(only=B).id, 1)
    with pytest.raises(TryLater) as refusal:
        selector.select(only=B)
    assert refusal.value.available_at == ends
    clock.now = at(ends)
    assert selector.select(only=B).arm == B


def test_other_spellings_of_a_month_are_pointed_to_the_right_one():
    with pytest.raises(Refused, match='write "month"'):
        bandit(pools={"plan": {"members": ["codex"], "sessions": 1, "period": "1mo"}})


@pytest.mark.parametrize(("each", "used_elsewhere"), [(0.02, 0.0), (0.004, 0.6)])
def test_a_reported_quota_lasts_the_week_and_is_used(each, used_elsewhere, clock):
    """The pool's arm is by far the best, and unpaced it would empty the quota in a day or two."""
    selector = bandit(clock=clock, pools={"plan": ["codex"]})
    resets, used, by_day = clock.now + 7 * DAY, used_elsewhere, []
    for step in range(7 * 72):
        decision = selector.select()
        used += each * (decision.arm == B)
        quotas = [{"window": "week", "used": round(min(used, 1), 2), "resets": resets}] * (decision.arm == B)
        selector.finish(decision.id, float(decision.arm == B), quotas=quotas)
        clock.now += HOUR / 3
        by_day += [used] * (step % 72 == 71)
    assert by_day[3] < 0.9
    assert 0.9 < by_day[-1] <= 1 + 2 * each
    assert selector.status().pools[0].quotas == []  # the week is over


def test_a_stated_allowance_goes_before_a_reported_quota(clock):
    def chance(pool):
        selector = bandit(clock=clock, policy="thompson", pools={"plan": pool})
        selector.finish(selector.select(only=B).id, 1, quotas=[{"window": "w", "used": 1, "resets": clock.now + DAY}])
        return selector.select().probabilities[B]

    assert chance({"members": ["codex"]}) < 0.01 < 0.3 < chance({"members": ["codex"], "sessions": 1000})


def test_a_limit_that_names_no_time_rests_ever_longer_until_a_session_runs(clock):
    selector = bandit(clock=clock)

    def rest_after(session):
        back = at(selector.finish(session, reason="rate-limit", until="15m", backoff=True).until)
        return (back - clock.now) / 60

    rests = []
    for _ in range(7):
        rests.append(rest_after(selector.select(only=A).id))
        clock.now += 60 * rests[-1]
    assert rests == [15, 30, 60, 120, 240, 360, 360]
    assert [finding.check for finding in selector.audit().findings] == ["breaker-open"]
    selector.reward(selector.select(only=A).id, 1)
    assert [rest_after(session.id) for session in [selector.select(only=A) for _ in range(3)]] == [15, 15, 15]


def test_a_spent_arm_takes_few_picks_in_four_days(clock):
    selector, wasted = Selector.in_memory({"arms": ["spent:big", "well:small"]}, seed=0, clock=clock), 0
    for _ in range(288):
        if (decision := selector.select()).arm == "spent:big":
            selector.finish(decision.id, reason="rate-limit", until="15m", backoff=True)
            wasted += 1
        else:
            selector.reward(decision.id, 0.6)
        clock.now += HOUR / 3
    assert wasted <= 21
