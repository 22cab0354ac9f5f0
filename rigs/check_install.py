"""Install selector outside the checkout with uv, pipx and pip, and use it as a new user would.

    .venv/bin/python -m rigs.check_install

The wheel is built from the working tree. The git URL gives the last commit.
"""

import json
import re
import shlex
import sys
import tomllib
import zipfile
from pathlib import Path
from typing import Any

from rigs.installers import DISTRIBUTION, Installer, build_wheel, distributions, run
from rigs.processes import ARMS, REPO, daemon, scratch

SIMULATE = ("lab", "simulate", "--rounds", "20", "--seeds", "2", "--policy", "ucb1", "--jobs", "2", "--out", "results")


def check_files(wheel: Path) -> None:
    tracked = {name for name in run(REPO, "git", "ls-files", "selector").splitlines() if (REPO / name).exists()}
    with zipfile.ZipFile(wheel) as archive:
        if missing := tracked - set(archive.namelist()):
            sys.exit(f"error: the wheel lacks {', '.join(sorted(missing))}")


def check_base_install(installer: Installer) -> None:
    module = Path(installer.run(installer.python, "-c", "import selector; print(selector.__file__)").strip())
    if not module.resolve().is_relative_to(installer.folder.resolve()):
        sys.exit(f"error: the install in {installer.folder} imports {module}, and not its own copy")
    extras = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    optional = {re.split(r"[^\w-]", requirement)[0] for extra in extras.values() for requirement in extra}
    if unwanted := optional & distributions(installer.python):
        sys.exit(f"error: the base install has {', '.join(sorted(unwanted))}, which only an extra should bring")


def use(installer: Installer) -> None:
    state = installer.folder / "state"

    def call(*arguments: str) -> Any:
        return json.loads(installer.run(installer.selector, "--state", state, "--json", *arguments))

    installer.run(installer.selector, "--state", state, "init", *(f"--arm={arm}" for arm in ARMS))
    call("reward", call("select")["id"], "0.25")
    with daemon(state, [str(installer.selector)]):
        call("reward", call("select")["id"], "0.75")
    for command in ("status", "report"):  # the report's page and charts are data files of two packages
        installer.run(installer.selector, "--state", state, command)
    rewards = sum(arm["rewards"] for arm in json.loads((state / "bandit.json").read_text())["arms"].values())
    if rewards != 2:
        sys.exit(f"error: two grades were given, and bandit.json holds {rewards}")


def follow_the_hint(installer: Installer) -> None:
    warning = installer.run(installer.selector, *SIMULATE)
    if not (hint := re.search(r"needs Matplotlib; run: (.*)", warning)):
        sys.exit(f"error: nothing says how to install Matplotlib:\n{warning}")
    installer.run(*shlex.split(hint[1]))
    check_plot(installer)


def check_plot(installer: Installer) -> None:
    printed = installer.run(installer.selector, *SIMULATE)
    if not (installer.folder / "results/plot.png").exists():
        sys.exit(f"error: no plot was written:\n{printed}")


def main() -> None:
    with scratch() as top:
        print("Building the wheel", flush=True)
        wheel = build_wheel(REPO, top / "dist")
        check_files(wheel)
        for tool in ("uv", "pipx", "pip"):
            print(f"Installing the wheel with {tool}", flush=True)
            installer = Installer.set_up(tool, top / f"{tool}-wheel")
            installer.install(wheel)
            check_base_install(installer)
            use(installer)
            follow_the_hint(installer)
            print("  init, select, reward, serve, status, report and the hint for an extra work", flush=True)
        for tool in ("uv", "pipx"):
            print(f"Installing from a git URL with {tool}, with an extra", flush=True)
            installer = Installer.set_up(tool, top / f"{tool}-git")
            installer.install(f"{DISTRIBUTION}[plot] @ git+{REPO.as_uri()}")
            use(installer)
            check_plot(installer)
            print("  init, select, reward, serve, status, report and the extra work", flush=True)


if __name__ == "__main__":
    main()
