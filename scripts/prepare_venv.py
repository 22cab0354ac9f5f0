"""The slow half of scripts/bootstrap: make .venv, install into it, and byte-compile the source.

It runs before anything is installed, so it uses the standard library alone.
"""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin/python"
MADE_AT = VENV / "made-at"


def main(needs: str, wanted: str) -> None:
    lock = os.open(ROOT / "scripts", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    # pip inherits the lock, so an install that outlives a killed caller still keeps the next one waiting.
    os.set_inheritable(lock, True)

    stamps = [VENV / f"ready-{name}" for name in ("run", "dev")]
    current = {stamp for stamp in stamps if holds(stamp, wanted)}
    needed = set(stamps if needs == "dev" else stamps[:1])
    if not venv_works():
        make_venv()
        current.clear()
    if not needed <= current or not (VENV / "bin/selector").exists():
        for stamp in set(stamps) - current:
            stamp.unlink(missing_ok=True)
        remove_old_name()
        install(".[dev]" if needs == "dev" else ".")
    # Under PYTHONDONTWRITEBYTECODE every call would compile its modules afresh. A file that does not compile
    # is left for its import to report.
    subprocess.run([PYTHON, "-I", "-m", "compileall", "-qq", ROOT / "selector"], check=False)
    for stamp in needed | current:
        stamp.write_text(wanted)


def holds(path: Path, text: str) -> bool:
    return path.exists() and path.read_text() == text


def venv_works() -> bool:
    """One that was made by hand is kept. One that has moved is not, as its commands name the old place."""
    if not PYTHON.exists() or (MADE_AT.exists() and not holds(MADE_AT, str(VENV.resolve()))):
        return False
    return succeeds("import pip, sys; sys.exit(sys.version_info < (3, 11))")


def succeeds(code: str) -> bool:
    return subprocess.run([PYTHON, "-I", "-c", code], capture_output=True, check=False).returncode == 0


def make_venv() -> None:
    python = Path(sys.executable).resolve()
    if VENV.is_symlink():
        sys.exit(f"error: {VENV} is a link to an environment that cannot be used; remove the link")
    shutil.rmtree(VENV, ignore_errors=True)
    step(f"Making {VENV}", [python, "-I", "-m", "venv", VENV], "On Debian and Ubuntu, install python3-venv.")
    MADE_AT.write_text(str(VENV.resolve()))


def remove_old_name() -> None:
    """The distribution was once named `selector`. It owns the same command, so it must go before the install."""
    if any(VENV.glob("lib/*/site-packages/selector-*.dist-info")):
        command: list[str | Path] = [PYTHON, "-I", "-m", "pip", "uninstall", "--yes", "selector"]
        step("Removing the package's old name", command, f"Delete {VENV}.")


def install(project: str) -> None:
    arguments = ["install", "--disable-pip-version-check", "--no-input", "-e", project]
    if succeeds("import sys; sys.exit(sys.version_info >= (3, 15))"):
        arguments += ["-c", "constraints.txt"]
    else:  # pip would compile the pinned NumPy
        print("This Python is newer than the pins in constraints.txt, so they are not used.", file=sys.stderr)
    step("Installing packages", [PYTHON, "-I", "-m", "pip", *arguments], "Check that pip can reach its index.")


def step(title: str, command: list[str | Path], fix: str) -> None:
    """Show progress as dots, and the command's own output only if it fails."""
    print(title, end=" ", file=sys.stderr, flush=True)
    output = []
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, close_fds=False) as job:
        for line in job.stdout or ():
            output.append(line.decode(errors="replace"))
            if line.startswith((b"Collecting", b"Installing")):
                print(end=".", file=sys.stderr, flush=True)
    if job.returncode:
        sys.exit(f"\n{''.join(output)}error: {title} failed. {fix} Then repeat the command.")
    print(" done", file=sys.stderr)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"error: cannot prepare {VENV}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
