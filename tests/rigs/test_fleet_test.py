import subprocess
import sys

import pytest

from tests.postgres import skip_without_postgres
from tests.support import REPO


@pytest.mark.long
def test_three_replicas_under_faults_hold_every_call_once_and_agree():
    skip_without_postgres()
    command = [sys.executable, REPO / "rigs/fleet_test.py", "--rounds", "6", "--callers", "3", "--grades", "5"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for fault in ("killed a daemon", "crashed PostgreSQL", "cut a replica off", "lost the answer"):
        assert f"1  {fault}" in done.stdout
