import shutil
import subprocess
import sys

import pytest

from tests.support import REPO


@pytest.mark.long
@pytest.mark.skipif(not (shutil.which("unshare") and shutil.which("ip")), reason="it needs unshare and ip")
def test_the_installed_plugin_serves_a_model_group_in_the_real_proxy():
    done = subprocess.run([sys.executable, "-m", "rigs.check_litellm"], cwd=REPO, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "survives a kill of the proxy" in done.stdout
