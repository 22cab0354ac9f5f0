import subprocess
import sys

import pytest

from tests.support import ARMS, published, wait_until

LOAD = """
import os, sys
from selector import Selector
selector = Selector.open(bandit=os.environ.get("SELECTOR_BANDIT"))
while True:
    selector.observe(sys.argv[1], 1)
"""


@pytest.mark.long
def test_backups_under_load_are_sound_and_hold_all_that_came_before(folder, cli, tmp_path, monkeypatch):
    writer = subprocess.Popen([sys.executable, "-c", LOAD, ARMS[0]])
    try:
        done = 0
        for n in range(5):
            wait_until(lambda seen=done: cli("status", "--json").json["sessions"] > seen, "more grades have come")
            done, copy = cli("status", "--json").json["sessions"], tmp_path / f"copy{n}"
            ((name, events),) = cli("backup", copy, "--json").json["events"].items()
            saved = published(copy / name)
            restored = cli("--state", copy, "status", "--json").json
            assert (restored["warnings"], restored["sessions"]) == ([], saved["sessions"])
            fits = len(cli("--state", copy, "log", "--json", "--type", "calibrated", "-n", 10_000).json["events"])
            assert events - 1 - fits == saved["sessions"] >= done
        assert writer.poll() is None
    finally:
        writer.kill()
        writer.wait()


def test_a_backup_takes_every_bandit_and_overwrites_nothing(state, cli, tmp_path):
    cli("observe", ARMS[0], 1)
    cli("init", "--bandit", "lessons", "--kind", "many-of", "--arm", "a", "--arm", "b")
    assert cli("backup", tmp_path / "copy", "--json").json["events"] == {".": 3, "lessons": 2}
    assert "already exists" in cli("backup", tmp_path / "copy", status=2).err
    assert "inside the state folder" in cli("backup", state / "copy", status=2).err


def test_named_bandits_share_nothing(folder, cli):
    other = ["--bandit", f"{folder.name}-lessons"]
    cli("init", *other, "--kind", "many-of", "--arm", "a", "--arm", "b", "--arm", "c")
    decision = cli("select", *other, "--count", 2, "--json").json
    cli("reward", decision["id"], 1, status=2)
    cli("reward", *other, decision["id"], *(f"{arm}=0.5" for arm in decision["arms"]))
    assert [cli("status", *which, "--json").json["sessions"] for which in (other, [])] == [1, 0]
    assert "there is no bandit" in cli("status", "--bandit", "typo", status=2).err
    for name in ("../up", "", "a/b", "é"):
        assert "cannot name a bandit" in cli("status", "--bandit", name, status=2).err


def test_only_init_makes_a_bandit_and_never_over_another(home, cli):
    for call in (["select"], ["status"], ["init", "--arm", "a", "--rate", "2"], ["init", "--arm", "a", "--arm", "a"]):
        cli(*call, status=2)
    assert not home.exists()
    assert "global decay on a one-of bandit" in cli("init", "--arm", "a", "--decay", "global").err
    assert home.stat().st_mode & 0o777 == 0o700
    assert "already a bandit" in cli("init", "--arm", "b", status=2).err
    assert list(published(home)["arms"]) == ["a"]
