"""Run tests under the lowest versions that pyproject.toml allows, or under the newest Python and packages.

    .venv/bin/python -m rigs.check_versions lowest
    .venv/bin/python -m rigs.check_versions newest --all

Each makes a throw-away environment with uv, and ignores constraints.txt.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from rigs.installers import run, with_tools
from rigs.processes import REPO, scratch

# Not the extra `dev`, since its linters would raise rich and click above their bounds.
TEST_TOOLS = ("griffelib", "hypothesis", "playwright", "pytest", "pytest-xdist", "xlsxwriter")
# The tests that lean most on a dependency, or on parts of Python that change: signals, processes, asyncio and typing.
PART = (
    "tests/base",
    "tests/cli/test_main.py",
    "tests/cli/test_status.py",
    "tests/config",
    "tests/daemon/test_app.py",
    "tests/daemon/test_jobs.py",
    "tests/daemon/test_metrics.py",
    "tests/discovery/test_proposal.py",
    "tests/harnesses",
    "tests/history/test_result_files.py",
    "tests/lab/pairwise/test_run.py",
    "tests/lab/test_clusters.py",
    "tests/lab/test_simulation.py",
    "tests/released",
    "tests/runner/test_costs.py",
    "tests/runner/test_signals.py",
    "tests/service/test_hooks.py",
    "tests/store",
    "tests/tables",
    "tests/test_format_1.py",
)
INTEGRATIONS = ("tests/integrations", "selector/integrations")


def newest_python(folder: Path) -> Path | None:
    if not shutil.which("micromamba"):
        return None
    run(folder, "micromamba", "create", "--yes", "--prefix", folder / "python", "--channel", "conda-forge", "python")
    return folder / "python/bin/python"


def install(python: Path, *arguments: str) -> None:
    run(REPO, "uv", "pip", "install", "--python", python, *arguments, env=with_tools())


def passes(python: Path, *arguments: str) -> bool:
    env = with_tools(python.parent) | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run([python, "-m", "pytest", "-q", *arguments], cwd=REPO, env=env).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("versions", choices=["lowest", "newest"])
    parser.add_argument("--all", action="store_true", help="run the whole main suite, and not a part of it")
    parser.add_argument("--python", metavar="PATH", help="[lowest: Python 3.11; newest: conda-forge's, by micromamba]")
    parser.add_argument("-n", dest="workers", default="auto", help="the number of pytest's workers [one a core]")
    options = parser.parse_args()
    is_lowest = options.versions == "lowest"
    with scratch() as top:
        # The oldest NumPy and SciPy have no wheels for later Pythons.
        oldest = sys.executable if sys.version_info < (3, 12) else shutil.which("python3.11")
        if not (base := options.python or (oldest if is_lowest else newest_python(top))):
            print(f"Skipped: {'python3.11' if is_lowest else 'micromamba'} is not on the PATH; give --python")
            return
        python = top / "venv/bin/python"
        run(top, "uv", "venv", "--python", base, "venv", env=with_tools())
        print(f"Installing the {options.versions} versions for {run(top, python, '--version').strip()}", flush=True)
        resolution = f"--resolution={'lowest-direct' if is_lowest else 'highest'}"
        install(python, resolution, "--editable", ".[plot,postgres]")
        install(python, *TEST_TOOLS)
        chosen = [f"--ignore={path}" for path in INTEGRATIONS] if options.all else PART
        results = [passes(python, "-n", options.workers, *chosen)]
        # This extra comes last, as it needs a later Starlette and httpx2 than the base install does.
        install(python, resolution, "--editable", ".[mcp]")
        if paths := [path for path in INTEGRATIONS if any((REPO / path).glob("[!_]*.py"))]:
            results.append(passes(python, "-n", options.workers, *paths))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
