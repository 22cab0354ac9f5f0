import numpy as np
import pytest

from selector.health.drops import TILTS
from selector.health.e_values import best_bet, log_gains

DRAWS = {
    "pass or fail": lambda rng, shape: (rng.random(shape) < 0.6).astype(float),
    "rare passes": lambda rng, shape: (rng.random(shape) < 0.02).astype(float),
    "judged": lambda rng, shape: rng.beta(8, 4, shape).round(1),
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_every_bet_is_fair_at_every_step(draw):
    cells, steps = 40_000, 12
    grades = draw(np.random.default_rng(0), cells * steps)
    payouts = np.exp(log_gains(np.tile(np.arange(cells), steps), grades, TILTS)).reshape(-1, steps, cells)
    errors = payouts.std(axis=2) / cells**0.5
    assert (abs(payouts.mean(axis=2) - 1) <= 4.5 * errors + 1e-6).all()
    assert errors.max() < 0.01


def test_a_bet_is_exactly_fair_over_which_grade_comes_last():
    grades = np.array([0.0, 0.2, 0.2, 0.9, 1.0])
    last = [log_gains(np.zeros(5, int), np.roll(grades, shift), TILTS)[:, -1] for shift in range(5)]
    assert np.exp(last).mean(axis=0) == pytest.approx(1)


def test_no_stretch_that_ends_at_one_grade_gains_more_often_than_ville_allows():
    runs, steps = 5000, 60
    rng = np.random.default_rng(1)
    hard = rng.random((runs, steps)) < np.linspace(0.1, 0.9, steps)  # the mix moves all the while
    grades = (rng.random((runs, steps)) < np.where(hard, 0.2, 0.8)).astype(float)
    gains = log_gains((2 * np.arange(runs)[:, None] + hard).ravel(), grades.ravel(), TILTS).reshape(-1, runs, steps)
    often = (gains[:, :, ::-1].cumsum(axis=2).max(axis=2) >= np.log(10)).mean(axis=1)
    assert 0.01 < often.min() <= often.max() <= 0.1


def test_the_best_run_is_the_best_of_those_that_end_late_enough():
    gains = np.array([[5.0, -9, 1, 2, -1]])
    assert best_bet(gains, np.zeros(1)) == (5, 0, 1, 0)
    assert best_bet(gains, np.ones(1), earliest_end=2) == (2, 2, 4, 0)
