"""Install selector outside the checkout, from a built wheel and from a git URL, and use it as a new user would.

    .venv/bin/python -m rigs.check_install

The wheel is built from the working tree. The git URL gives the last commit.
"""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from rigs.processes import ARMS, REPO, daemon, own_environment, scratch


def run(folder: Path, *command: str | Path) -> str:
    done = subprocess.run(command, cwd=folder, env=own_environment(), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"error: {shlex.join(map(str, command))} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def install(folder: Path, source: str | Path) -> Path:
    """Gives the path of the `selector` command."""
    run(folder, sys.executable, "-m", "venv", "venv")
    python = folder / "venv/bin/python"
    run(folder, python, "-m", "pip", "install", "--no-compile", "-c", REPO / "constraints.txt", source)
    module = Path(run(folder, python, "-c", "import selector; print(selector.__file__)").strip())
    if not module.resolve().is_relative_to(folder.resolve()):
        sys.exit(f"error: the install in {folder} imports {module}, and not its own copy")
    return python.with_name("selector")


def use(folder: Path, selector: Path) -> None:
    state = folder / "state"

    def call(*arguments: str) -> Any:
        return json.loads(run(folder, selector, "--state", state, "--json", *arguments))

    call("init", *(f"--arm={arm}" for arm in ARMS))
    call("reward", call("select")["id"], "0.25")
    with daemon(state, [str(selector)]):
        call("reward", call("select")["id"], "0.75")
    run(folder, selector, "--state", state, "status")
    run(folder, selector, "--state", state, "report")  # whose page and charts are data files of two packages
    rewards = sum(arm["rewards"] for arm in json.loads((state / "bandit.json").read_text())["arms"].values())
    if rewards != 2:
        sys.exit(f"error: two grades were given, and bandit.json holds {rewards}")


def main() -> None:
    with scratch() as top:
        print("Building the wheel, by way of the source archive", flush=True)
        run(top, sys.executable, "-m", "build", "--outdir", top / "dist", REPO)
        (wheel,) = (top / "dist").glob("*.whl")
        for name, source in {"wheel": str(wheel), "git": f"git+{REPO.as_uri()}"}.items():
            print(f"Installing from {source}", flush=True)
            folder = top / name
            folder.mkdir()
            use(folder, install(folder, source))
            print("  init, select, reward, serve, status and report work", flush=True)


if __name__ == "__main__":
    main()
