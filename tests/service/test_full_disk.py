import os
import shutil
import subprocess
from contextlib import suppress

import pytest

from selector import Selector, StorageFailed
from selector.service.creation import init
from tests.support import ARMS, published, wait_until


@pytest.fixture
def disk(home):
    """The state folder, as a file system of 2 MiB."""
    home.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", home]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small tmpfs needs root, with the right to mount")
    yield init(home, None, {"arms": ARMS, "decay": "none"})
    subprocess.run(["umount", "--lazy", home], check=True)


def fill(disk, spare_pages=0):
    with (disk / "filler").open("ab", buffering=0) as filler:
        with suppress(OSError):
            while True:
                filler.write(bytes(4096))
        filler.truncate(filler.tell() - spare_pages * os.statvfs(disk).f_bsize)


@pytest.mark.parametrize("with_daemon", [False, True])
def test_a_full_disk_fails_the_call_and_loses_nothing_acknowledged(disk, start_daemon, cli, with_daemon):
    daemon = with_daemon and start_daemon(disk)
    selector, acknowledged = Selector.open(disk), 0
    selector.status()
    fill(disk, spare_pages=20)
    with suppress(StorageFailed):
        while acknowledged < 2000:
            selector.observe(ARMS[0], 1)
            acknowledged += 1
    assert 0 < acknowledged < 2000
    for _ in range(3):
        fill(disk)
        with suppress(StorageFailed):
            selector.observe(ARMS[0], 1)
            acknowledged += 1
    fill(disk)
    assert "free space" in cli("observe", ARMS[0], 1, status=74).err
    (disk / "filler").unlink()
    cli("observe", ARMS[0], 1)
    assert selector.status().arms[ARMS[0]].alpha == acknowledged + 2
    wait_until(lambda: published(disk)["sessions"] == acknowledged + 1, "bandit.json has caught up")
    if daemon:
        assert daemon.stop() == 0
        assert selector.status().sessions == acknowledged + 1


def test_a_read_only_folder_fails_the_call_and_works_again_afterwards(disk, cli):
    cli("observe", ARMS[0], 1)
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    for words in (("observe", ARMS[0], 1), ("select",), ("arms", "add", "new")):
        assert "permissions" in cli(*words, status=74).err
    subprocess.run(["mount", "-o", "remount,rw", disk], check=True)
    cli("observe", ARMS[0], 1)
    assert {arm: view["rewards"] for arm, view in published(disk)["arms"].items()} == dict(
        zip(ARMS, (2, 0, 0), strict=True)
    )


def test_a_change_of_settings_that_failed_does_not_take_effect_later(disk):
    selector, outcomes = Selector.open(disk), {}
    selector.status()
    for spare in range(24):
        fill(disk, spare)
        outcomes[f"arm{spare}"] = False
        with suppress(StorageFailed):
            outcomes[f"arm{spare}"] = bool(selector.add_arms(f"arm{spare}").changes)
        (disk / "filler").unlink()
    assert set(outcomes.values()) == {False, True}
    arms = selector.status().arms
    assert {arm: arm in arms for arm in outcomes} == outcomes
