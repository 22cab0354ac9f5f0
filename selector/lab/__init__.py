"""Evaluate policies offline, on logged or simulated sessions. Nothing in this module changes a live bandit.

The names in `__all__` are public. The submodules are private, except for `experiments` and `pairwise`.
"""

from selector.lab.comparison import Runs
from selector.lab.estimators.report import estimate
from selector.lab.feedback import Feedback
from selector.lab.ladders.report import ladder
from selector.lab.logs import Log
from selector.lab.policies.base import Policy
from selector.lab.replay.report import grid, replay
from selector.lab.reports import Report
from selector.lab.simulation import simulate
from selector.lab.tuner import tune

__all__ = ["Feedback", "Log", "Policy", "Report", "Runs", "estimate", "grid", "ladder", "replay", "simulate", "tune"]
