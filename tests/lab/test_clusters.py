"""Sweeps on workers that do not share this process's folder or memory."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

from selector import lab
from tests.support import REPO

FIXED = """
from selector import lab

class Fixed(lab.Policy):
    def choose(self, context):
        return {arm}
"""


@pytest.mark.long
@pytest.mark.parametrize("backend", ["dask", "ray"])
def test_a_real_cluster_gives_the_same_reports_as_one_core(backend):
    if not find_spec(backend):
        pytest.skip(f"{backend} is not installed; Dask is in the extra `dev`, and Ray is left out for its size")
    command = [sys.executable, "-m", "rigs.check_cluster", backend]
    ran = subprocess.run(command, cwd=REPO, capture_output=True, text=True, timeout=900)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count("the same as on one core") == 9


def test_workers_run_the_file_that_the_caller_loaded(tmp_path, monkeypatch):
    """joblib keeps its workers between calls, in the folder where they started."""
    regrets = []
    for arm in (0, 1):
        (project := tmp_path / str(arm)).mkdir()
        (project / "own.py").write_text(FIXED.format(arm=arm))
        monkeypatch.chdir(project)
        report = lab.simulate([0.75, 0.25], ["own.py:Fixed"], rounds=10, runs=lab.Runs(seeds=2, jobs=2))
        regrets.append(report.results[0]["regret"])
    assert regrets == [0, 5]
