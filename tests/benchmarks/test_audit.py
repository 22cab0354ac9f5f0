import logging
from random import Random

import pytest

from benchmarks import audit, audit_runs


@pytest.fixture(autouse=True)
def _own_log_level(caplog):
    """The benchmark silences selector's warnings, which later tests read. caplog puts the level back."""
    caplog.set_level(logging.NOTSET, "selector")


@pytest.fixture
def table(tmp_path):
    rng, path = Random(0), tmp_path / "outcomes.csv"
    rates = {"h,a": 0.8, "h,b": 0.8, "h,c": 0.8, "g,d": 0.4, "f,e": 0.1}
    rows = [
        f"t{task},c{task % 5},{arm},{int(rng.random() < rate)}" for task in range(40) for arm, rate in rates.items()
    ]
    path.write_text("\n".join(["task,category,harness,model,reward", *rows]) + "\n")
    return str(path)


def test_every_injected_fault_is_found(table, capsys, monkeypatch):
    monkeypatch.setattr(audit_runs, "WARM_UP", 400)
    audit.main([table, "faults", "--runs", "1", "--set", 'policy="thompson"'])
    assert capsys.readouterr().out.count("| 100.0% (1 of 1) |") == len(audit.FAULTS)


def test_the_figures_do_not_depend_on_the_number_of_jobs(table, capsys):
    printed = []
    for jobs in "12":
        audit.main([table, "year", "--days", "1", "--runs", "1", "--jobs", jobs])
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]
    assert "| All | 0.0% (0 of 4) | - |" in printed[0]


def test_a_faulty_setting_shows_among_the_healthy_runs(table, capsys):
    audit.main([table, "year", "--days", "1", "--runs", "1", "--set", 'decay="global"'])
    assert "| All | 100.0% (4 of 4) | `decay-scope` 4" in capsys.readouterr().out
