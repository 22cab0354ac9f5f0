"""scripts/run and its bootstrap, in a copy of the checkout whose install needs no package index."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tomllib

import pytest

from tests.support import ARMS, REPO, wait_until

PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
# Builds a wheel that borrows its dependencies from the environment of the tests.
BACKEND = f"""
import os, zipfile

def build_editable(folder, config_settings=None, metadata_directory=None):
    name, info = "agent_selector-0-py3-none-any.whl", "agent_selector-0.dist-info/"
    with zipfile.ZipFile(os.path.join(folder, name), "w") as wheel:
        wheel.writestr("selector.pth", os.getcwd() + "\\n" + {sysconfig.get_path("purelib")!r})
        wheel.writestr(info + "METADATA", "Metadata-Version: 2.1\\nName: agent-selector\\nVersion: 0\\n")
        wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(info + "entry_points.txt", "[console_scripts]\\nselector = selector.cli.main:main\\n")
        wheel.writestr(info + "RECORD", "")
    return name
"""
PICK = 'eval "$("$0" select --shell)" && echo "$SELECTOR_ARM"'


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    root = tmp_path / "a checkout"
    for name in ("scripts", "selector"):
        shutil.copytree(REPO / name, root / name, ignore=shutil.ignore_patterns("__pycache__"))
    (root / "state").mkdir()
    shutil.copy(REPO / "state/selector.toml", root / "state")
    for name, text in {"pyproject.toml": PYPROJECT, "backend.py": BACKEND, "constraints.txt": ""}.items():
        (root / name).write_text(text)
    monkeypatch.setenv("PYTHON", sys.executable)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.chdir(tmp_path)
    return root


def start(*command, **options):
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.long
def test_first_calls_share_one_install_and_later_ones_are_quiet(checkout, state):
    run = checkout / "scripts/run"
    unset = {name: value for name, value in os.environ.items() if name != "SELECTOR_STATE"}
    outputs = [job.communicate() for job in [start("sh", "-c", PICK, run, env=unset) for _ in range(3)]]
    assert all(out.strip() in ARMS for out, _ in outputs), outputs
    assert sum("Installing" in err for _, err in outputs) == 1
    assert json.loads((checkout / "state/bandit.json").read_text())["pending"] == 3
    assert list((checkout / "selector/cli/__pycache__").glob("main.*.pyc"))

    out, err = start(run, "--state", state, "status", "--json", env=unset).communicate()
    assert (json.loads(out)["pending"], err) == (0, "")

    with start(run, "serve") as daemon:
        try:
            pid = state / "daemon.pid"
            assert int(wait_until(lambda: pid.exists() and pid.read_text(), "the daemon starts")) == daemon.pid
        finally:
            daemon.send_signal(signal.SIGKILL)

    (checkout / "constraints.txt").write_text("not a pin!\n")
    failed = start("sh", "-c", PICK, run)
    out, err = failed.communicate()
    assert (failed.returncode, out) == (1, "")
    assert "Installing packages failed" in err


def test_a_failed_set_up_leaves_no_stale_arm_behind(checkout):
    script = 'eval "$("$0" select --shell)"; echo "$? ${SELECTOR_ARM-unset}"'
    env = os.environ | {"PYTHON": "false", "SELECTOR_ARM": "stale"}
    out, err = start("sh", "-c", script, checkout / "scripts/run", env=env).communicate()
    assert out == "1 unset\n"
    assert "Python 3.11 or later" in err
    assert not (checkout / ".venv").exists()


def test_constraints_pin_every_dependency_and_hold_no_urls():
    lines = [line for line in (REPO / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    assert [line for line in lines if not re.fullmatch(r"[a-z0-9-]+==[\w.]+", line)] == []
    project = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["dev"]]
    assert {re.match(r"[\w-]+", each)[0].lower() for each in wanted} <= {line.partition("==")[0] for line in lines}
