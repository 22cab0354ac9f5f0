import tracemalloc

import numpy as np
import pytest
from scipy import stats

from selector.policies.grid import BetaRace, beta_intervals, beta_masses, chance_of_top

CASES = {
    "new": [(1, 1), (2, 1), (1, 2)],
    "close": [(40, 20), (30, 30), (38, 22)],
    "huge": [(1e6, 1e6), (1.001e6, 0.999e6), (1, 1)],
    "near one": [(1e5, 1), (2e5, 1), (1e5, 3)],
    "near zero": [(1, 1e5), (1, 2e5), (1.5, 1e5)],
    "opposed": [(1e4, 1), (1, 1e4), (1, 2e4)],
}


def simulated(posteriors, count, draws):
    samples = np.random.default_rng(0).beta(*posteriors.T, (draws, len(posteriors)))
    return np.bincount(np.argsort(-samples)[:, :count].ravel(), minlength=len(posteriors)) / draws


@pytest.mark.parametrize("case", CASES)
def test_intervals_agree_with_scipy(case):
    posteriors = np.array(CASES[case], dtype=float)
    exact = np.transpose(stats.beta.interval(0.9, *posteriors.T))
    errors = abs(np.array(beta_intervals(posteriors)) - exact)
    assert errors.max() < 1e-4
    assert (errors < 0.02 * np.diff(exact)).all()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("count", [1, 2])
def test_chances_agree_with_drawing_from_the_posteriors(case, count):
    posteriors = np.array(CASES[case], dtype=float)
    expected = simulated(posteriors, count, 200_000)
    assert chance_of_top(beta_masses(posteriors), count) == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("count", [1, 10, 100, 199])
def test_chances_hold_among_hundreds_of_arms(count):
    posteriors = np.random.default_rng(1).uniform(1, 30, (200, 2))
    expected = simulated(posteriors, count, 20_000)
    assert chance_of_top(beta_masses(posteriors), count) == pytest.approx(expected, abs=0.02)


def test_picking_many_of_many_does_not_hold_a_tally_for_every_arm_count_and_point():
    masses, count = beta_masses(np.random.default_rng(1).uniform(1, 50, (1000, 2))), 500
    tracemalloc.start()
    try:
        probabilities = chance_of_top(masses, count)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert probabilities.sum() == pytest.approx(count)
    assert peak < masses.nbytes * count / 4


def test_a_race_that_redoes_only_changed_rows_gives_the_chances_of_a_fresh_one():
    rng, race, posteriors = np.random.default_rng(0), BetaRace(), [(1.0, 1.0)] * 8
    for step in range(300):
        posteriors = posteriors[:-1] if step == 150 else list(posteriors)
        for row in rng.choice(len(posteriors), rng.integers(7), replace=False):
            posteriors[row] = tuple(posteriors[row] + rng.random(2))
        assert race.probabilities(posteriors) == pytest.approx(
            chance_of_top(beta_masses(np.array(posteriors))), rel=1e-9
        )
