from types import SimpleNamespace

import psutil
import pytest
from structlog.testing import capture_logs

from selector.daemon.serve import _open_bandits
from selector.daemon.worker import Worker
from selector.service.root import Root
from selector.store.mounts import mount_warnings
from tests.support import ARMS


@pytest.fixture
def mount(monkeypatch):
    def set_table(*mounts):
        table = [SimpleNamespace(mountpoint=str(point), fstype=kind) for point, kind in (("/", "ext4"), *mounts)]
        monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)
        mount_warnings.cache_clear()

    yield set_table
    mount_warnings.cache_clear()


@pytest.mark.parametrize("kind", ["nfs", "nfs4", "cifs", "smbfs", "fuse.sshfs", "fuse", "macfuse", "9p", "virtiofs"])
def test_a_network_file_system_is_named_even_behind_a_link(mount, tmp_path, kind):
    (tmp_path / "link").symlink_to(tmp_path / "share")
    mount((tmp_path / "share", "autofs"), (tmp_path / "share", kind))
    assert f"({kind}, mounted at {tmp_path / 'share'})" in mount_warnings(tmp_path / "link/state")[0]
    assert not mount_warnings(tmp_path / "share-not")


@pytest.mark.parametrize("kind", ["ext4", "apfs", "zfs", "tmpfs", "overlay", "fuse.fuse-overlayfs"])
def test_a_local_disk_is_not_even_inside_a_share(mount, tmp_path, kind):
    mount((tmp_path / "disk", kind), (tmp_path, "nfs"))
    assert not mount_warnings(tmp_path / "disk/state")


def test_a_mount_on_the_data_volume_of_macos_is_found_from_the_root(mount, tmp_path):
    mount(("/System/Volumes/Data", "apfs"), (f"/System/Volumes/Data{tmp_path}", "nfs"))
    assert mount_warnings(tmp_path)


def test_init_status_and_audit_warn_and_select_does_not_look(mount, home, cli):
    mount((home.parent, "nfs4"))
    for words in (("init", "--arm", ARMS[0]), ("status",), ("audit",)):
        assert cli(*words).err.count("network or shared file system") == 1
    mount_warnings.cache_clear()
    assert not cli("select").err
    assert not mount_warnings.cache_info().misses


def test_a_daemon_logs_it_as_it_opens_its_bandits(mount, state):
    mount((state, "cifs"))
    worker = Worker(Root(state, print))
    worker.start()
    with capture_logs() as logged:
        _open_bandits(worker, [None], must_stay=False)
        worker.stop()
    assert sum("network or shared file system" in entry.get("detail", "") for entry in logged) == 1
