"""The demo: simulated tasks on a real daemon, during which a new model arrives and another regresses."""

import math
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from random import Random

from selector.base import layout
from selector.base.errors import SelectorError, TaskSettled, TryLater
from selector.client.selector import Selector
from selector.client.transport import attempts
from selector.config.settings import Written
from selector.service.creation import init
from selector.store.drafts import scratch_folder

BANNER = "Demo: every session here is simulated, and the harnesses and models are made up."
ARRIVAL, REGRESSION, SETTLED = 400, 800, 1400  # tasks

# Skills and difficulties are log-odds of solving a task. Each model also has its usual cost in dollars.
_HARNESSES = {"anvil": 0.3, "bellows": 0.0, "chisel": -0.6}
_MODELS = {"sim-small": (-1.8, 0.12), "sim-medium": (0.7, 0.3), "sim-large": (2.6, 2.4), "sim-next": (1.2, 0.7)}
_CATEGORIES = {"code": 0.0, "docs": -0.8, "debugging": 0.8}
_TASK_SPREAD = 1.2  # a task that one arm fails is likely to be hard for the next one too
_NEW, _REGRESSING, _FALL = "sim-next", "sim-medium", 3.5
_WORTH = 10.0  # dollars for a solved task
# The command line, stopping once its stdin closes. That way the demo's daemon does not outlive a demo that is killed.
_UNTIL_ORPHANED = """
import os, signal, threading
from selector.cli.main import main
threading.Thread(target=lambda: (os.read(0, 1), os.kill(os.getpid(), signal.SIGTERM)), daemon=True).start()
main()
"""


def play(selector: Selector, number: int, rng: Random) -> None:
    """Simulate one task, with as many attempts as its ladder gives it."""
    if number == ARRIVAL:
        selector.add_arms([f"{harness}:{_NEW}" for harness in list(_HARNESSES)[:2]])
    category = rng.choice(list(_CATEGORIES))
    difficulty = rng.gauss(_CATEGORIES[category], _TASK_SPREAD)
    with suppress(TaskSettled):
        for attempt in count(1):
            decision = selector.select(
                {"category": category}, id=f"simulated-{number}-{attempt}", task=f"task-{number}"
            )
            if rng.random() < 0.002:
                selector.void(decision.id, "rate-limit", until="1s")
                continue
            is_solved = rng.random() < solve_chance(decision.arm, number, difficulty)
            cost = round(usual_cost(decision.arm) * rng.uniform(0.5, 1.5), 2)
            selector.reward(decision.id, float(is_solved), cost=cost)
            if is_solved:
                return


def solve_chance(arm: str, number: int, difficulty: float) -> float:
    harness, _, model = arm.partition(":")
    skill = _HARNESSES[harness] + _MODELS[model][0] - _FALL * (model == _REGRESSING and number >= REGRESSION)
    return 1 / (1 + math.exp(difficulty - skill))


def usual_cost(arm: str) -> float:
    return _MODELS[arm.partition(":")[2]][1]


def settings() -> Written:
    arms = [f"{harness}:{model}" for harness in _HARNESSES for model in _MODELS if model != _NEW]
    return {"arms": arms, "cost_weight": 1 / _WORTH, "ladder": {"rungs": 3}}


@contextmanager
def running() -> Iterator[Path]:
    """Yield a temporary state folder whose daemon receives simulated sessions. Everything is removed afterwards."""
    with scratch_folder("selector-demo") as folder:
        root, stop = init(folder, None, settings()), threading.Event()
        command = [sys.executable, "-P", "-c", _UNTIL_ORPHANED, "--state", str(folder), "serve"]
        # The daemon gets its own process session, so that Ctrl-C stops the simulation first.
        daemon = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
        )
        feeder = threading.Thread(target=_feed, args=(root, stop), daemon=True)
        try:
            if not any((root / layout.SOCKET).exists() for _ in attempts(30)):
                raise TryLater("the demo's daemon did not start; `selector serve` on a bandit of your own shows why")
            feeder.start()
            yield root
        finally:
            stop.set()
            with suppress(RuntimeError):
                feeder.join()
            daemon.terminate()
            daemon.wait()
            assert daemon.stdin
            daemon.stdin.close()


def _feed(root: Path, stop: threading.Event) -> None:
    """Simulate tasks: quickly for the first minute or so, then one a second to keep the page changing."""
    selector, rng = Selector.open(root), Random(4)
    for number in count():
        if stop.wait(0.03 if number < SETTLED else 1.0):
            return
        with suppress(SelectorError):
            play(selector, number, rng)
