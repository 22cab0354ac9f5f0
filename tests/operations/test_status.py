import math

import numpy as np
import pytest
from scipy import stats

from tests.bandits import DAY, HOUR, A, B, bandit, every_scope
from tests.support import ARMS


@every_scope
def test_means_intervals_and_p_best_are_those_of_the_posteriors_shown(scope, clock):
    selector = bandit(scope, clock, policy="thompson")  # under which p_best is that of the Beta posteriors
    for n in range(40):
        selector.observe(*((A, 0.7) if n % 4 else (B, 0.6)))
    clock.now += 3 * DAY
    views = list(selector.status().arms.values())
    draws = np.random.default_rng(0).beta([view.alpha for view in views], [view.beta for view in views], (200_000, 3))
    for view, wins in zip(views, np.bincount(draws.argmax(axis=1)), strict=True):
        assert view.mean == pytest.approx(stats.beta.mean(view.alpha, view.beta))
        assert view.interval == pytest.approx(stats.beta.interval(0.9, view.alpha, view.beta), abs=2e-4)
        assert (view.p_best, view.chance) == pytest.approx((wins / len(draws),) * 2, abs=0.005)
    assert selector.select().probabilities == pytest.approx(
        {arm: view.chance for arm, view in zip(ARMS, views, strict=True)}, abs=1e-4
    )


@pytest.mark.parametrize(
    ("scope", "days"),
    [("per-arm", -1 / math.log(0.9) / 18), ("global", -1 / math.log(0.95) / 24), ("time", 2 / math.log(2))],
)
def test_memory_is_told_in_days_at_todays_traffic(scope, days, clock):
    selector = bandit(scope, clock)
    for hour in range(240):
        clock.now += HOUR
        selector.observe(A if hour % 4 else B, 0.5)
    status = selector.status()
    assert (status.grades_per_day, status.memory_days) == pytest.approx((24, days), rel=0.03)


@pytest.mark.parametrize("scope", ["per-arm", "global", "none"])
def test_a_bandit_that_forgets_nothing_has_no_memory_span(scope):
    assert bandit(scope).status().memory_days is None


def test_picks_grades_and_pending_are_counted_apart():
    selector = bandit("per-arm")
    ids = [selector.select(only=A).id for _ in range(4)]
    selector.reward(ids[0], 1)
    selector.void(ids[1], "crash")
    selector.observe(A, 0.5)
    view = selector.status().arms[A]
    assert (view.selections, view.rewards, view.pending, view.ungraded) == (4, 2, 2, {"crash": 1})
    assert (view.lifetime_mean, view.evidence) == pytest.approx((0.75, 1.9))
