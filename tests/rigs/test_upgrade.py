"""The steps of docs/how-to/upgrade.md, from a release whose distribution was named `selector`."""

import json
import subprocess
import sys
from functools import partial

import pytest

from rigs.installers import COMMANDS, DISTRIBUTION, Installer, build_wheel, distributions, run
from rigs.processes import daemon, own_environment
from tests.support import ARMS, REPO

OLD_RELEASE = "87f11d6"


def check_out_old_release(folder):
    found = subprocess.run(["git", "cat-file", "-e", f"{OLD_RELEASE}^{{commit}}"], cwd=REPO, capture_output=True)
    if found.returncode:
        pytest.skip(f"this copy of the repository lacks the commit {OLD_RELEASE}")
    run(REPO, "git", "clone", "--quiet", "--no-checkout", REPO, folder)
    run(folder, "git", "checkout", "--quiet", OLD_RELEASE)
    return folder


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    top = tmp_path_factory.mktemp("wheels")
    return build_wheel(check_out_old_release(top / "clone"), top / "old"), build_wheel(REPO, top / "new")


def call(selector, state, *arguments):
    command = [selector, "--state", state, "--json", *arguments]
    ran = subprocess.run(command, cwd=state.parent, env=own_environment(), capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)


def check_upgrade(selector, state, upgrade):
    """The old release grades one session and leaves one open. The new one must keep both."""
    ask = partial(call, selector, state)
    ask("init", *(f"--arm={arm}" for arm in ARMS))
    ask("reward", ask("select")["id"], "0.25")
    pending, before = ask("select")["id"], ask("status")["arms"]

    upgrade()

    after = ask("status")["arms"]
    for field in ("alpha", "beta", "rewards"):
        assert [after[arm][field] for arm in ARMS] == [before[arm][field] for arm in ARMS]
    with daemon(state, [str(selector)]):
        ask("reward", pending, "0.75")
        status = ask("status")
    assert (sum(arm["rewards"] for arm in status["arms"].values()), status["pending"]) == (2, 0)
    assert ask("summary")  # a command that the old release lacks


@pytest.mark.long
@pytest.mark.xdist_group("upgrade")
@pytest.mark.parametrize("tool", COMMANDS)
def test_an_install_upgrades_by_removing_the_old_name_first(tool, wheels, home, tmp_path):
    old, new = wheels
    installer = Installer.set_up(tool, tmp_path / tool)
    installer.install(old)

    def upgrade():
        installer.uninstall("selector")
        installer.install(new)

    check_upgrade(installer.selector, home, upgrade)
    assert distributions(installer.python) & {"selector", DISTRIBUTION} == {DISTRIBUTION}


@pytest.mark.long
def test_a_checkouts_venv_upgrades_by_itself(home, tmp_path, monkeypatch):
    checkout = check_out_old_release(tmp_path / "checkout")
    monkeypatch.setenv("PYTHON", sys.executable)
    head = run(REPO, "git", "rev-parse", "HEAD").strip()
    check_upgrade(checkout / "scripts/run", home, lambda: run(checkout, "git", "checkout", "--quiet", head))
    assert distributions(checkout / ".venv/bin/python") & {"selector", DISTRIBUTION} == {DISTRIBUTION}


@pytest.mark.parametrize("tool", COMMANDS)
def test_the_manual_gives_the_commands_that_are_tested(tool):
    install, uninstall = COMMANDS[tool]
    assert f"| `{uninstall} NAME` | `{install} SOURCE` |" in (REPO / "docs/how-to/upgrade.md").read_text()
