import re
import subprocess
from pathlib import Path

from selector.daemon.units import units
from tests.support import REPO, needs

PROGRAM = "/opt/selector/bin/selector"
SYSTEM_STATE = Path("/var/lib/selector")


def complaints(paths):
    ran = subprocess.run(["systemd-analyze", "verify", "--man=no", *paths], capture_output=True, text=True)
    return ran.returncode, [line for line in ran.stderr.splitlines() if re.search(r"selector(-audit)?\.", line)]


def test_the_shipped_units_are_the_generated_ones():
    shipped = {path.name: path.read_text() for path in (REPO / "systemd").glob("selector*")}
    assert shipped == units([PROGRAM], SYSTEM_STATE, system=True)


@needs("systemd-analyze")
def test_systemd_accepts_the_shipped_units(tmp_path, on_path):
    for path in (REPO / "systemd").glob("selector*"):
        (tmp_path / path.name).write_text(path.read_text().replace(PROGRAM, str(on_path)))
    assert complaints(tmp_path.glob("selector*")) == (0, [])


@needs("systemd-analyze")
def test_systemd_accepts_user_units_for_an_oddly_named_folder(cli, tmp_path):
    paths = cli("--state", "/srv/50% of $it", "systemd", "--listen", "127.0.0.1:8377", "--json").json["units"]
    socket, service, audit, timer = (Path(path).read_text() for path in paths)
    assert Path(paths[0]).parent == tmp_path / "xdg-config/systemd/user"
    assert "ListenStream=/srv/50%% of $it/selector.sock\n" in socket
    assert '--state "/srv/50%% of $$it" serve --listen 127.0.0.1:8377\n' in service
    assert '--state "/srv/50%% of $$it" audit --record\n' in audit
    assert "OnCalendar=daily\nPersistent=true\n" in timer
    assert complaints(paths) == (0, [])


def test_units_that_could_not_start_are_not_written(cli, tmp_path):
    assert "107 bytes" in cli("--state", "/" + "x" * 100, "systemd", status=2).err
    assert "HOST:PORT" in cli("--state", "/srv/s", "systemd", "--listen", "8377", status=2).err
    assert not (tmp_path / "xdg-config").exists()
