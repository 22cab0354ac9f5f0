"""pip, pipx and `uv tool`, each kept inside a throw-away folder, with the commands that the manual gives for them."""

import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from rigs.processes import REPO, own_environment

DISTRIBUTION = "agent-selector"
# For each tool, the commands that install a source and uninstall a distribution.
COMMANDS = {
    "uv": ("uv tool install", "uv tool uninstall"),
    "pipx": ("pipx install", "pipx uninstall"),
    "pip": ("pip install", "pip uninstall --yes"),
}


def run(folder: Path, *command: str | Path, env: dict[str, str] | None = None) -> str:
    """Gives what the command printed on both streams, and ends the script if it fails."""
    env = env or own_environment()
    done = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(f"error: {shlex.join(map(str, command))} exited with {done.returncode}:\n{done.stdout}")
    return done.stdout


def build_wheel(project: Path, folder: Path) -> Path:
    """Builds it by way of the source archive, so a file that the archive lacks is missed."""
    run(project, sys.executable, "-m", "build", "--installer", "uv", "--outdir", folder, env=with_tools())
    (wheel,) = folder.glob("*.whl")
    return wheel


def with_tools(*first: Path) -> dict[str, str]:
    """An environment whose PATH has the uv and pipx of the extra `dev`."""
    env = own_environment()
    return env | {"PATH": ":".join(map(str, [*first, Path(sys.executable).parent, env["PATH"]]))}


@dataclass(frozen=True)
class Installer:
    tool: str
    folder: Path

    @classmethod
    def set_up(cls, tool: str, folder: Path) -> "Installer":
        folder.mkdir()
        shutil.copy(REPO / "constraints.txt", folder)  # the variables below cannot hold a path with a space
        if tool == "pip":
            run(folder, sys.executable, "-m", "venv", folder)
        return cls(tool, folder)

    @property
    def selector(self) -> Path:
        return self.folder / "bin/selector"

    @property
    def python(self) -> Path:
        """The interpreter of the environment that holds selector."""
        return self.selector.resolve().with_name("python")

    def run(self, *command: str | Path) -> str:
        commands, pins = self.selector.parent, self.folder / "constraints.txt"
        settings = {
            "PIP_CONSTRAINT": pins,
            "PIPX_BIN_DIR": commands,
            "PIPX_DEFAULT_BACKEND": "pip",  # it would take uv from the PATH, which a user of pipx may not have
            "PIPX_HOME": self.folder / "pipx",
            "PIPX_MAN_DIR": self.folder / "man",
            "UV_CONSTRAINT": pins,
            "UV_PYTHON": Path(sys.executable).resolve(),
            "UV_TOOL_BIN_DIR": commands,
            "UV_TOOL_DIR": self.folder / "uv",
        }
        env = with_tools(commands) | {name: str(value) for name, value in settings.items()}
        return run(self.folder, *command, env=env)

    def install(self, source: str | Path) -> None:
        self.run(*COMMANDS[self.tool][0].split(), source)

    def uninstall(self, distribution: str) -> None:
        self.run(*COMMANDS[self.tool][1].split(), distribution)


def distributions(python: Path) -> set[str]:
    """The names of those that are installed for an interpreter."""
    listing = "from importlib.metadata import distributions; print(*(each.name for each in distributions()))"
    return set(run(python.parent, python, "-I", "-c", listing).lower().replace("_", "-").split())
