import pytest

from selector import TryLater
from tests.bandits import DAY, A, B, C
from tests.policies.worlds import TRUTH, judge, probabilities, teach, usual
from tests.support import ARMS, Clock

COSTS = {A: 4.0, B: 1.0, C: 0.25}
MIDNIGHT = 20_600 * DAY


def day_of_sessions(selector, clock, grade, sessions=100):
    """Gives the arms that ran."""
    ran, start = [], clock.now
    for number in range(sessions):
        clock.now = start + number * DAY / sessions
        try:
            decision = selector.select()
        except TryLater:
            continue
        selector.reward(decision.id, grade(decision.arm), cost=COSTS[decision.arm])
        ran.append(decision.arm)
    clock.now = start + DAY
    return ran


@pytest.mark.parametrize(("limit", "mostly"), [(330, A), (130, B), (40, C)])
def test_a_budget_is_paced_with_cheaper_arms_as_it_tightens(limit, mostly):
    clock, grade = Clock(MIDNIGHT), judge(TRUTH)
    selector = usual(clock=clock, budget={"daily": limit})
    *_, ran = (day_of_sessions(selector, clock, grade) for _ in range(3))
    assert sum(map(COSTS.get, ran)) == pytest.approx(limit, rel=0.03)
    assert len(ran) >= 97
    assert ran.count(mostly) > 60


def test_a_budget_that_does_not_bind_changes_no_chance():
    free, rich = usual(), usual(budget={"monthly": 1e9})
    for selector in (free, rich):
        for arm in ARMS:
            teach(selector, judge(TRUTH), [arm], 12, cost=COSTS[arm])
    assert probabilities(rich) == probabilities(free)


def test_pending_sessions_count_at_their_expected_cost_until_they_end():
    selector = usual(budget={"daily": 30})
    teach(selector, TRUTH.get, ARMS, 3, cost=2.0)
    started = [selector.select() for _ in range(5)]
    (budget,) = selector.status().budgets
    assert (budget.spent, budget.expected) == pytest.approx((18, 10))
    selector.reward(started[0].id, 0.5, cost=4.2)
    with pytest.raises(TryLater, match="daily budget"):
        selector.select()
    selector.void(started[1].id, "not-run")
    assert selector.select().arm in ARMS


def test_a_session_with_no_cost_or_no_grade_is_not_free_and_a_late_report_counts_once():
    clock = Clock(MIDNIGHT - 10 * DAY)
    selector = usual(clock=clock, budget={"monthly": 1000})
    teach(selector, TRUTH.get, ARMS, 1, cost=2.0)
    selector.observe(A, 0.5)
    lost = selector.select()
    clock.now += 2 * DAY
    assert selector.status().budgets[0].expected == pytest.approx(4)
    selector.reward(lost.id, 0.5, cost=2.0)
    (budget,) = selector.status().budgets
    assert (budget.spent, budget.expected) == pytest.approx((8, 2))


def test_an_amended_cost_is_put_right_and_a_retraction_gives_no_money_back():
    selector = usual(budget={"daily": 100})
    session = selector.observe(A, 1, cost=500).id
    selector.reward(session, 1, cost=5, amend=True)
    selector.void(session, "bad-grade", amend=True)
    assert selector.status().budgets[0].spent == 5


@pytest.mark.parametrize(("period", "days"), [("daily", 1), ("monthly", 5)])
def test_a_spent_budget_starts_again_with_its_period(period, days):
    clock = Clock(MIDNIGHT)  # 27 May
    selector = usual(clock=clock, budget={period: 10})
    selector.observe(A, 1, cost=10)
    clock.now += days * DAY - 1
    with pytest.raises(TryLater, match=period):
        selector.select()
    clock.now += 1
    assert selector.select().arm in ARMS


def test_a_tight_budget_leaves_every_arm_a_chance_and_says_why_the_best_is_not_picked():
    clock = Clock(MIDNIGHT)
    selector = usual(clock=clock, budget={"daily": 60})
    day_of_sessions(selector, clock, judge(TRUTH))
    decision = selector.select()
    assert "the budget allows" in decision.reason
    assert 0 < decision.probabilities[A] < 0.1
    assert any("the budget allows" in line for line in selector.explain(A).summary)
