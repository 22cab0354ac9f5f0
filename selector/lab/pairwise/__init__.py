"""Rank arms from pairwise judgments, using as few judgments as possible.

The names in `__all__` are public. Every submodule is private.
"""

from selector.lab.pairwise.priors import save_prior
from selector.lab.pairwise.report import rank, rank_live
from selector.lab.pairwise.reservoir import Reservoir
from selector.lab.pairwise.run import Plan
from selector.lab.pairwise.study import compare_strategies
from selector.lab.pairwise.votes import Votes

__all__ = ["Plan", "Reservoir", "Votes", "compare_strategies", "rank", "rank_live", "save_prior"]
