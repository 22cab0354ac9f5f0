"""Kill `selector run --ladder` at random moments, resume it, and check that nothing of the user's is lost.

Each round starts from a checkout full of unfinished work. The first arm wrecks it and leaves a process that goes on
writing, the second fails too, and the third solves the task in two rounds of three. The run gets up to three signals,
mostly kill -9, and after each the user writes a new file. Once the task is over, the folder must be as it was, but for
the winner's change, and each of the user's new files must be in it or in a ref.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

from rigs.messy_folder import GIT_VARIABLES, USERS_WORK, WRECKING, as_user, picture, shell
from rigs.processes import REPO, SELECTOR, own_environment, positive, progress, scratch
from selector.service.creation import init

ARMS = ["a:wrecks", "b:fails", "c:may-win"]
_STRAY = "setsid sh -c 'for n in $(seq 3000); do echo x >> stray; sleep 0.01; done' >&- 2>&- &\n"


class Round:
    def __init__(self, folder: Path, is_solvable: bool, in_worktree: bool) -> None:
        self.work, self.is_solvable, self.in_worktree = folder / "work", is_solvable, in_worktree
        self.work.mkdir()
        shell(self.work, USERS_WORK)
        self.before = picture(self.work)
        self.users_files: list[str] = []
        # A worktree shares the stash with the user, so there the agent keeps away from it.
        wrecking = WRECKING.replace("git stash", "true") if in_worktree else WRECKING
        scripts = as_user(_STRAY + wrecking), "echo wrong > answer", f"echo {'right' * is_solvable} > answer"
        harnesses = {
            arm[0]: {"command": ["sh", "-c", f"{script}\necho done"]} for arm, script in zip(ARMS, scripts, strict=True)
        }
        state = init(folder / "state", None, {"arms": ARMS, "ladder": {"pin": ARMS}, "harnesses": harnesses})
        options = ("--task", "t", "--prompt-file", "task.md", "--check", "grep -qx right answer", "--json")
        self._command = [*SELECTOR, "--state", str(state), "run", *options, *["--worktree"] * in_worktree]
        self._env = own_environment() | GIT_VARIABLES | {"PYTHONPATH": str(REPO), "TMPDIR": str(folder)}

    def start(self) -> "subprocess.Popen[bytes]":
        pipe = subprocess.PIPE
        return subprocess.Popen(
            self._command,
            cwd=self.work,
            env=self._env,
            stdout=pipe,
            stderr=pipe,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def interrupt(self, after: float, number: signal.Signals) -> bool:
        """Return whether the signal came before the run's end."""
        with self.start() as process:
            try:
                process.communicate(timeout=after)
            except subprocess.TimeoutExpired:
                process.send_signal(number)
                process.communicate()
                return True
        return False

    def edit(self) -> None:
        self.users_files.append(name := f"mine-{len(self.users_files)}")
        (self.work / name).write_text(name)

    def faults(self) -> Iterator[str]:
        """Run the task to its end, and yield what is wrong then."""
        with self.start() as process:
            out, err = process.communicate()
        result = json.loads(out or "{}")
        if result.get("status") != ("solved" if self.is_solvable else "out-of-rungs"):
            yield f"the last run ended with {process.returncode}: {err.decode()[-600:]}"
            return
        yield from self._lost_files()
        if self.is_solvable:
            yield from self._take_winner()
        now = picture(self.work)
        yield from (
            f"{name} differs" for name in sorted({*now, *self.before}) if now.get(name) != self.before.get(name)
        )
        if len(shell(self.work, "git worktree list").splitlines()) > 1:
            yield "a worktree is left"

    def _lost_files(self) -> Iterator[str]:
        kept = shell(
            self.work, "git for-each-ref --format='%(refname)' refs/selector | xargs -rn1 git ls-tree --name-only"
        )
        for name in self.users_files:
            if not (self.work / name).exists() and name not in kept.split():
                yield f"{name} is lost"
            (self.work / name).unlink(missing_ok=True)

    def _take_winner(self) -> Iterator[str]:
        """Check the winner's change and remove it, so that the rest can be compared with the start."""
        take = "git show selector/t:answer; git branch -qD selector/t" if self.in_worktree else "cat answer; rm answer"
        if shell(self.work, f"({take}) 2>&1 || true") != "right\n":
            yield "the winner's change is lost"


def whole_run() -> float:
    with scratch() as folder:
        trial, began = Round(folder, True, False), time.monotonic()
        trial.interrupt(600, signal.SIGKILL)
        return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=positive, default=100, help="tasks to run [100]")
    parser.add_argument("--seed", type=int, default=0, help="of the moments and the signals [0]")
    options = parser.parse_args()
    os.environ.update(GIT_VARIABLES)
    rng, seconds, sent, failed = Random(options.seed), whole_run(), Counter[str](), 0
    for number in range(1, options.rounds + 1):
        with scratch() as folder:
            trial = Round(folder, is_solvable=number % 3 > 0, in_worktree=number % 4 == 0)
            for _ in range(rng.randint(1, 3)):
                stop = signal.SIGINT if rng.random() < 0.2 else signal.SIGKILL
                sent[stop.name] += trial.interrupt(rng.uniform(0.1, 1) * seconds, stop)
                sent["in an attempt"] += any(trial.work.glob(".git/selector/*.json"))
                trial.edit()
            if faults := list(trial.faults()):
                failed += 1
                print(f"round {number}: {'; '.join(faults)}", flush=True)
        progress("rounds", number, options.rounds)
    signals = f"{sent['SIGKILL']} kills and {sent['SIGINT']} Ctrl-Cs"
    signals += f", of which {sent['in an attempt']} left an attempt open"
    print(f"nothing was lost in {options.rounds - failed} of {options.rounds} rounds, under {signals}")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
