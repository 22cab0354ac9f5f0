import pytest

from benchmarks import savings
from benchmarks.ladders_worlds import read_trials
from benchmarks.regret_worlds import OPENHANDS
from tests.support import shared


@pytest.mark.long
def test_the_intervals_mostly_hold_the_truth_on_real_results():
    shared("data/openhands-index/outcomes.csv.gz")
    table = read_trials(shared("data"), OPENHANDS)
    runs = [savings.play(savings.SetUp("worth-10", rungs), table, 100, seed) for rungs in (0, 3) for seed in range(3)]
    told = [look for run in runs for looks in run for look in looks if look.estimate]
    assert len(told) >= 18
    assert sum(look.holds for look in told) >= 0.75 * len(told)
