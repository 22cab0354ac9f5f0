"""Climb a ladder with two real harnesses, against a stub of the model APIs: the first fails, and the second passes.

Each harness takes each place in turn, in the user's folder and in a worktree. Only the second one's change may remain.
It takes claude and codex from the PATH, and runs them as `check_presets` does, so nothing leaves the machine.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from itertools import permutations, product
from pathlib import Path
from typing import Any

from rigs import model_stub
from rigs.check_presets import INSIDE, PROMPT, enter_namespace, environment
from rigs.messy_folder import picture, shell
from rigs.preset_cases import DONE, FIXED, PROGRAMS
from rigs.processes import REPO, SELECTOR
from selector.runner.generated import is_generated

HARNESSES = ("claude-code", "codex")
_USERS_WORK = """
git init -q -b main; printf '__pycache__/\\n.pytest_cache/\\n.venv/\\n' > .gitignore; echo committed > notes
printf 'def test_it():\\n    from answer import ANSWER\\n    assert ANSWER == 42\\n' > test_answer.py
git add .; git commit -qm start
echo uncommitted >> notes; echo untracked > draft; mkdir .venv; echo ignored > .venv/marker
"""
_LOOK = "cat notes draft .venv/marker; ls"
_FAIL = "import os; os.rename('draft', 'litter'); open('notes', 'w'); print('ANSWER = 41', file=open('answer.py', 'w'))"


def play_for(harness: str, passes: bool) -> model_stub.Play:
    program = PROGRAMS[harness]
    work = program.write(Path("answer.py")) if passes else program.run(f'python3 -c "{_FAIL}"')
    return model_stub.Play([program.run(_LOOK), work, DONE], program.mark)


def check(first: str, second: str, in_worktree: bool) -> bool:
    plays = {first: play_for(first, passes=False), second: play_for(second, passes=True)}
    with (
        tempfile.TemporaryDirectory(prefix="selector-", dir="/var/tmp") as scratch,
        model_stub.serving(plays["claude-code"]) as for_claude,
        model_stub.serving(plays["codex"]) as for_codex,
    ):
        (work := Path(scratch) / "work").mkdir()
        shell(work, _USERS_WORK)
        before = picture(work)
        env = environment(Path(scratch), "codex", "edit", for_codex.url)
        env |= {"ANTHROPIC_BASE_URL": for_claude.url, "PYTHONPATH": str(REPO)}
        status, result = _climb(work, env, [f"{each}:{PROGRAMS[each].model}" for each in plays], in_worktree)
        told = json.dumps(plays[second].requests)
        wanted = {
            f"it exited with {status}": status == 0,
            "the grades should be 0 and 1": [each["grade"] for each in result["attempts"]] == [0, 1],
            "each attempt should have a cost": all(each["cost"] for each in result["attempts"]),
            "the second did not see the user's work": r"uncommitted\nuntracked\nignored" in told,
            "the second saw the first one's work": "litter" not in told,
            "the second was not told of the failure": "assert 41 == 42" in told,
        }
        faults = [fault for fault, holds in wanted.items() if not holds] or _faults_in(work, before, result)
    verdict = f"WRONG: {'; '.join(faults)}; {result['attempts']}" if faults else f"ok, for ${result['spent']:.4f}"
    print(f"{first:12} then {second:12} {'in a worktree' if in_worktree else 'in the folder'}: {verdict}", flush=True)
    return not faults


def _climb(work: Path, env: dict[str, str], arms: list[str], in_worktree: bool) -> tuple[int, dict[str, Any]]:
    def call(*words: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run([*SELECTOR, *words], cwd=work, env=env, input="", capture_output=True, text=True)

    call("init", *(f"--arm={arm}" for arm in arms))
    settings = Path(env["SELECTOR_STATE"]) / "selector.toml"
    settings.write_text(f"ladder = {{ pin = {json.dumps(arms)} }}\n{settings.read_text()}")
    options = ("--ladder", "3", "--feedback", "--json", "--timeout", "4m", *["--worktree"] * in_worktree)
    ran = call("run", "--prompt", PROMPT, "--check", "pytest -q", *options)
    if "attempts" not in (result := json.loads(ran.stdout or "{}")):
        sys.exit(f"error: selector did not climb the ladder: {ran.stdout}{ran.stderr}")
    return ran.returncode, result


def _faults_in(work: Path, before: dict[str, object], result: dict[str, Any]) -> list[str]:
    if result["branch"]:
        shell(work, f"git show {result['branch']} | git apply")
    now = picture(work)
    differing = {name for name in {*now, *before} if now.get(name) != before.get(name)}
    differing = {name for name in differing if name != "git in ." and not is_generated(f"{name}/")}
    wanted = {
        f"these differ: {sorted(differing)}": differing == {"answer.py"},
        "the answer is not the winner's": (work / "answer.py").read_text() == FIXED,
        "the first attempt was not kept": "+ANSWER = 41" in shell(work, f"git show {result['attempts'][0]['ref']}"),
    }
    return [fault for fault, holds in wanted.items() if not holds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(INSIDE, action="store_true", help=argparse.SUPPRESS)
    parser.parse_args()
    for program in (PROGRAMS[harness].name for harness in HARNESSES):
        if not shutil.which(program):
            parser.error(f"{program} is not on the PATH; install it")
    enter_namespace()
    cases = product(permutations(HARNESSES), (False, True))
    passed = [check(first, second, in_worktree) for (first, second), in_worktree in cases]
    print(f"{sum(passed)} of {len(passed)} ladders ended as they should")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
