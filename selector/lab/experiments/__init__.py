"""Simulate batched experiments, to find out whether adapting between a few batches beats a uniform split.

The names in `__all__` are public. Every submodule is private.
"""

from selector.lab.experiments.agents.base import Agent
from selector.lab.experiments.constraints import Bound, Budget, Constraint, MinimumShare, Once
from selector.lab.experiments.design import Batch, Design, Results, Scales
from selector.lab.experiments.environment import Environment, Source
from selector.lab.experiments.loaders.periods import from_periods
from selector.lab.experiments.loaders.sites import from_sites
from selector.lab.experiments.loaders.tasks import from_tasks
from selector.lab.experiments.loaders.units import from_units
from selector.lab.experiments.models.base import Belief, Model
from selector.lab.experiments.objectives import Objective
from selector.lab.experiments.report import compare
from selector.lab.experiments.trial import Trial

__all__ = [
    "Agent",
    "Batch",
    "Belief",
    "Bound",
    "Budget",
    "Constraint",
    "Design",
    "Environment",
    "MinimumShare",
    "Model",
    "Objective",
    "Once",
    "Results",
    "Scales",
    "Source",
    "Trial",
    "compare",
    "from_periods",
    "from_sites",
    "from_tasks",
    "from_units",
]
