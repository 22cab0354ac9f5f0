import os
import subprocess
import tempfile
from pathlib import Path
from random import Random

import pytest

from selector import Selector
from selector.daemon.dashboard import demo
from selector.service.creation import init
from tests.daemon.dashboard.pages import HOSTILE, edit_settings
from tests.support import ARMS, SELECTOR


@pytest.fixture(scope="session")
def shown():
    """A state folder with a bandit for each state of the page."""
    with tempfile.TemporaryDirectory(prefix="selector-") as parent:
        root, rng = init(Path(parent) / "state", None, demo.settings()), Random(0)
        init(root, "empty", {"arms": ARMS})
        init(root, "hostile", {"arms": [*ARMS[:2], f"x:{HOSTILE}"], "policy": "thompson", "decay": "global"})
        init(root, "many", {"arms": [f"harness{n % 17}:model-{n % 27}" for n in range(79)]})
        with Selector.open(root) as selector:
            for number in range(demo.ARRIVAL - 60, demo.ARRIVAL + 15):
                demo.play(selector, number, rng)
        for name in ("hostile", "many"):
            with Selector.open(root, bandit=name) as selector:
                for arm in selector.status().arms:
                    selector.observe(arm, rng.random(), cost=rng.random(), context={HOSTILE: HOSTILE})
                selector.block(selector.select({HOSTILE: HOSTILE}, id=HOSTILE).arm, "1h", reason=HOSTILE)
        _odd_ones(root)
        _stopped_ones(root)
        _misleading_ones(root)
        yield root


def _odd_ones(root):
    with (init(root, "thrifty", {"arms": [*ARMS, "new:arm"]}) / "selector.toml").open("r+") as file:
        written = file.read()
        file.seek(0)
        file.write(f"cost_weight = 200.0\nexplore = {{ auto = false }}\n{written}")
    with Selector.open(root, bandit="thrifty") as selector:
        for n, arm in enumerate(ARMS):
            selector.observe(arm, 0.4 + n / 5, cost=(n + 1) / 1000, context={"task": "rare" if n else "alone"})
    init(root, "lessons", {"arms": ["a", "b"], "kind": "many-of"})
    with Selector.open(root, bandit="lessons") as selector:
        selector.reward(selector.select(count=2).id, 1, cost=1)
    init(root, "planned", {"arms": ARMS, "pools": {"plan": {"members": ["codex"], "prepaid": True}}})
    with Selector.open(root, bandit="planned") as selector:
        selector.finish(selector.select().id, 1, cost=2)
        selector.finish(selector.select().id, 1, cost=0.75, estimated=True)
    init(root, "ungraded", {"arms": ARMS})
    with Selector.open(root, bandit="ungraded") as selector:
        selector.finish(selector.select().id, cost=4)


def _stopped_ones(root):
    folder = init(root, "spent", {"arms": ARMS, "budget": {"monthly": 10}})
    with Selector.open(root, bandit="spent") as selector:
        selector.reward(selector.select(only=ARMS[0]).id, 1, cost=2)
        selector.select(only=ARMS[0])
        edit_settings(folder, "monthly = 10", "monthly = 3")
        selector.status()
    init(root, "resting", {"arms": ARMS})
    with Selector.open(root, bandit="resting") as selector:
        selector.explore(ARMS[0], 3)
        for arm in ARMS:
            selector.block(arm, "1h", reason="out of quota")


def _misleading_ones(root):
    best, second, worst = ARMS
    init(root, "fallen", {"arms": ARMS, "explore": {"auto": False}})
    with Selector.open(root, bandit="fallen") as selector:
        for number in range(60):
            grades = {best: 0.9 if number < 45 else 0.1, second: 0.7, worst: 0.5}
            for arm, grade in grades.items():
                kind = ("code", "docs", "rare")[number % 3 if number < 45 else 0]
                selector.observe(arm, grade + number % 2 / 20, context={"kind": kind})
        selector.limit_arm(second, never={"kind": ["rare"]})
    init(root, "climbed", {"arms": ARMS, "ladder": {"pin": ARMS[:2]}})
    with Selector.open(root, bandit="climbed") as selector:
        for task, grades in enumerate([[1], [1], [0, 1], [0, 0], [0]]):
            for rung, grade in enumerate(grades):
                decision = selector.select({"kind": "easy" if task < 2 else "hard"}, task=str(task))
                selector.reward(decision.id, grade, cost=(0.5, 2)[rung])
    init(root, "paired", {"arms": ["a", "b", "c"], "kind": "many-of"})
    with Selector.open(root, bandit="paired") as selector:
        for _ in range(15):
            selector.observe("a", 1)
            selector.observe("b", 0.8)
            selector.observe("c", 0.1)
        selector.explore("c", 1)
        selector.select(count=2, id="pair")


@pytest.fixture
def launch():
    """Starts a command that prints a link, and gives the link and the process."""
    started = []

    def start(*words, **env):
        process = subprocess.Popen(
            [*SELECTOR, *map(str, words)], stdout=subprocess.PIPE, text=True, env=os.environ | env
        )
        started.append(process)
        return process.stdout.readline().strip(), process

    yield start
    for process in started:
        process.terminate()
        process.communicate(timeout=30)
