import tomllib
from random import Random

import pytest

from benchmarks import lab
from selector import Refused
from selector.config.settings import resolve
from selector.lab import Log, Runs, tune
from selector.lab.worlds import change_points
from selector.policies import POLICIES


def test_change_points_are_found_where_they_are_and_seldom_elsewhere():
    def grades(seed, *means):
        rng = Random(seed)
        return [float(rng.random() < mean) for mean in means for _ in range(200)]

    assert change_points(grades(0, 0.7, 0.2, 0.7)) == pytest.approx([200, 400], abs=20)
    assert sum(bool(change_points(grades(seed, 0.4, 0.4))) for seed in range(200)) <= 4


def test_a_history_with_a_breakdown_gets_settings_to_paste():
    rng = Random(0)
    means = [{"a": 0.9 if n < 500 else 0.1, "b": 0.5} for n in range(1000)]
    log = Log.from_events((arm := rng.choice("ab"), float(rng.random() < now[arm])) for now in means)
    report = tune(log, "thompson:none", decays=["per-arm=0.95"], runs=Runs(6))
    pasted = resolve({"arms": ["a"], **tomllib.loads(report.summary[-1])}, POLICIES).decay
    assert (pasted.scope, pasted.rate, report.details["changes"]) == ("per-arm", 0.95, 1)


def test_a_steady_history_is_told_to_keep_the_bandits_own_settings():
    report = tune(lab.logged("thompson", ["code"], 300, 0), decays=["per-arm=0.99"], runs=Runs(6))
    assert (report.details["current"], report.details["recommended"]) == ({"scope": "none"}, None)
    assert "noise" in report.summary[-1]


def test_a_thin_history_is_refused():
    with pytest.raises(Refused, match="too little data"):
        tune(Log.from_events([("a", 1), ("b", 0)]))
