"""Bandits in memory, and the decay rule written out the slow way to hold them to."""

from collections import defaultdict

import msgspec
import pytest

from selector import Selector
from selector.operations.messages import Changed
from tests.support import ARMS, Clock

A, B, C = ARMS
HOUR, DAY = 3600.0, 86_400.0
RULES = {
    "per-arm": {"scope": "per-arm", "rate": 0.9},
    "global": {"scope": "global", "rate": 0.95},
    "time": {"scope": "time", "half_life": "2d"},
    "none": {"scope": "none"},
}
every_scope = pytest.mark.parametrize("scope", RULES)


def bandit(scope="none", clock=None, seed=0, **settings):
    settings = {"arms": ARMS, "decay": RULES[scope]} | settings
    return Selector.in_memory(settings, seed=seed, clock=clock or Clock())


def beta_of(selector, arm):
    view = selector.status().arms[arm]
    return view.alpha, view.beta


def figures(selector):
    """Every alpha and beta, by (arm, context key, index)."""
    return {
        (arm, key, index): value
        for arm, view in selector.status().arms.items()
        for key, cell in {"": view, **view.contexts}.items()
        for index, value in enumerate((cell.alpha, cell.beta))
    }


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-9)


class Reference:
    """Decay first, x = 1 + rate * (x - 1) for alpha and beta; then alpha += r and beta += 1 - r."""

    def __init__(self, scope):
        self.scope, self.rate = scope, RULES[scope].get("rate")
        self.cells = defaultdict(lambda: 1.0, {(arm, "", index): 1.0 for arm in ARMS for index in (0, 1)})

    def decay(self, arms, rate):
        for cell, x in self.cells.items():
            if cell[0] in arms:
                self.cells[cell] = 1 + rate * (x - 1)

    def wait(self, seconds):
        if self.scope == "time":
            self.decay(ARMS, 0.5 ** (seconds / (2 * DAY)))

    def update(self, grades, context=""):
        if self.rate:
            self.decay(ARMS if self.scope == "global" else grades, self.rate)
        for arm, grade in grades.items():
            for key in {"", context}:
                self.cells[arm, key, 0] += grade
                self.cells[arm, key, 1] += 1 - grade


def take_over(selector, snapshot):
    """Python has no method for an import, so this sends the request that the command sends."""
    return selector._call("import", Changed, snapshot=msgspec.to_builtins(snapshot), origin="a file")
