"""The demo: simulated sessions on a real daemon, during which a new model arrives and another regresses."""

import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from random import Random

from selector.base import layout
from selector.base.errors import SelectorError, TryLater
from selector.client.selector import Selector
from selector.client.transport import attempts
from selector.service.creation import init

BANNER = "Demo: every session here is simulated, and the harnesses and models are made up."
ARRIVAL, REGRESSION, SETTLED = 500, 1000, 1600  # sessions

_HARNESSES = {"anvil": 0.04, "bellows": 0.0, "chisel": -0.08}
_MODELS = {"sim-small": (0.36, 0.15), "sim-medium": (0.52, 0.6), "sim-large": (0.74, 2.4), "sim-next": (0.68, 1.1)}
_CATEGORIES = {"code": 0.0, "docs": 0.12, "debugging": -0.14}
_NEW, _REGRESSING, _FALL = "sim-next", "sim-large", 0.36


def play(selector: Selector, number: int, rng: Random) -> None:
    """Simulate one session."""
    if number == ARRIVAL:
        selector.add_arms([f"{harness}:{_NEW}" for harness in list(_HARNESSES)[:2]])
    category = rng.choice(list(_CATEGORIES))
    decision = selector.select({"category": category}, id=f"simulated-{number}")
    grade, cost = _MODELS[decision.model or ""]
    grade += _HARNESSES[decision.harness or ""] + _CATEGORIES[category]
    grade -= _FALL * (decision.model == _REGRESSING and number >= REGRESSION)
    if rng.random() < 0.003:
        selector.void(decision.id, "rate-limit", until="1s")
    else:
        selector.reward(
            decision.id, round(min(max(rng.gauss(grade, 0.22), 0), 1), 2), cost=round(cost * rng.uniform(0.5, 1.5), 2)
        )


def settings() -> dict[str, list[str]]:
    return {"arms": [f"{harness}:{model}" for harness in _HARNESSES for model in _MODELS if model != _NEW]}


@contextmanager
def running() -> Iterator[Path]:
    """Yield a temporary state folder whose daemon receives simulated sessions. Everything is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="selector-demo-") as folder:
        root, stop = init(Path(folder), None, settings()), threading.Event()
        command = [sys.executable, "-P", "-m", "selector", "--state", folder, "serve"]
        # The daemon gets its own process session, so that Ctrl-C stops the simulation first.
        daemon = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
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


def _feed(root: Path, stop: threading.Event) -> None:
    """Simulate sessions: quickly for the first minute or so, then one a second to keep the page changing."""
    selector, rng = Selector.open(root), Random(4)
    for number in count():
        if stop.wait(0.03 if number < SETTLED else 1.0):
            return
        with suppress(SelectorError):
            play(selector, number, rng)
