import subprocess
import sys

import pytest

from rigs.crash_check import check
from tests.support import REPO


@pytest.mark.long
def test_kill_9_under_load_loses_no_grade_and_doubles_none(tmp_path):
    command = [sys.executable, REPO / "rigs/crash_test.py", "--rounds", "4", "--keep", tmp_path / "run"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    figures, faults = check(tmp_path / "run")
    assert faults == []
    assert figures["grades acknowledged"] >= 200
    assert figures["events in the snapshot"] > 0
