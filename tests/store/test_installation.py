import re
import subprocess
import sys

import pytest

from selector.store import installation
from tests.support import REPO


@pytest.mark.parametrize(
    ("marker", "has_pip", "command"),
    [
        ("pipx_metadata.json", True, "pipx inject agent-selector 'psycopg[binary]'"),
        ("uv-receipt.toml", False, "uv pip install --python '/my tools/python' 'psycopg[binary]'"),
        ("pyvenv.cfg", True, "'/my tools/python' -m pip install 'psycopg[binary]'"),
    ],
)
def test_the_hint_reaches_the_environment_that_holds_selector(marker, has_pip, command, tmp_path, monkeypatch):
    (prefix := tmp_path / "agent-selector").mkdir()
    (prefix / marker).touch()
    monkeypatch.setattr(sys, "prefix", str(prefix))
    monkeypatch.setattr(sys, "executable", "/my tools/python")
    monkeypatch.setattr(installation, "find_spec", lambda name: has_pip)
    assert installation.install_command("psycopg[binary]") == command


def test_nothing_tells_a_user_to_install_selector_from_the_package_index():
    """`selector` there is an unrelated project, and anyone could take `agent-selector`."""
    command = r"\b(?:pip3?|pipx|uv tool) install "
    by_name = re.compile(command + r"""(?:-\S+ )*['"]?(?:agent-)?selector(?:\[[\w,]+\])?(?![\w\[/-]| @)""")
    assert by_name.search("pip install -U 'selector[postgres]'")
    suffixes = ("*.md", "*.py", "*.sh", "*.yml", "*.service")
    listed = subprocess.run(["git", "ls-files", *suffixes], cwd=REPO, capture_output=True, text=True)
    if listed.returncode:
        pytest.skip("this is not a git checkout")
    names = [name for name in listed.stdout.splitlines() if not name.startswith("tests/")]
    assert [name for name in names if by_name.search((REPO / name).read_text())] == []
