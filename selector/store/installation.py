"""Say how to add a package to this installation of selector."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path


def install_command(requirement: str) -> str:
    """Return the shell command that installs a requirement beside selector.

    Under pipx and `uv tool`, a plain `pip install` would reach another environment. Name the library and not the extra:
    selector is not on the package index, so its own name could fetch a stranger's package.
    """
    environment = Path(sys.prefix)
    if (environment / "pipx_metadata.json").exists():
        return shlex.join(["pipx", "inject", environment.name, requirement])
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", requirement])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, requirement])
