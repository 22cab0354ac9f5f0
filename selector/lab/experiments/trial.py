"""Run one agent through the epochs of an experiment, and record its final choice."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.random import Generator

from selector.base.errors import Refused
from selector.lab.experiments.agents.base import Agent
from selector.lab.experiments.constraints import Constraint
from selector.lab.experiments.design import Batch, Counts, Design, Mask
from selector.lab.experiments.environment import Environment
from selector.policies.base import Floats


@dataclass(frozen=True, eq=False)
class Trial:
    """One finished run of one agent, as an objective sees it. An arm is an index into `environment.arms`.

    Attributes:
        environment: The ground truth.
        counts: The units assigned, with shape (epochs, context kinds, arms). If the environment does not vary by epoch,
            the first axis has length 1 and holds the totals.
        estimates: The agent's final estimates, with shape (context kinds, arms).
        ranking: The arms in the agent's order of preference, its final choice first. Arms that the constraints do not
            admit come last.
        policy: The agent's final choice for each context kind.
        qualified: Whether each arm truly meets the constraints.
    """

    environment: Environment
    counts: Counts
    estimates: Floats
    ranking: Counts
    policy: Counts
    qualified: Mask

    @property
    def worth(self) -> Floats:
        """Each arm's true mean of the first outcome, over all epochs and contexts."""
        return self.environment.worth[:, 0]

    @property
    def rivals(self) -> Mask:
        """A mask of the arms that regret is measured against: those that qualify, or all if none does."""
        return self.qualified if self.qualified.any() else ~self.qualified


def play(
    environment: Environment, make: type[Agent], design: Design, constraints: Sequence[Constraint], rng: Generator
) -> Trial:
    context_rng, outcome_rng, agent_rng, limit_rng = rng.spawn(4)  # so that all agents see the same contexts
    agent, limits = make(design, agent_rng), deepcopy(constraints)
    for limit in limits:
        limit.start(design, limit_rng)
    counts = np.zeros(environment.means.shape[:3], dtype=np.int64)
    parts = min(agent.updates, design.batch)
    for step in range(design.epochs * parts):
        epoch, part = divmod(step, parts)
        size = design.batch * (part + 1) // parts - design.batch * part // parts
        units = context_rng.multinomial(size, design.weights)
        assigned = _assign(agent, limits, epoch, units, counts.sum(axis=(0, 1)), outcome_rng)
        if not assigned.any():
            break
        counts[epoch % len(counts)] += assigned
        results = environment.observe(epoch, assigned, outcome_rng)
        agent.learn(results)
        for limit in limits:
            limit.learn(results)
    return _final_choice(environment, agent, limits, counts, limit_rng)


def _assign(
    agent: Agent, limits: Sequence[Constraint], epoch: int, units: Counts, used: Counts, rng: Generator
) -> Counts:
    """Assign units in portions so small that no draw can violate a constraint, or at once if no arm is capped."""
    assigned = np.zeros((len(units), len(used)), dtype=np.int64)
    while waiting := int(units.sum()):
        so_far = used + assigned.sum(axis=0)
        room = reduce(np.minimum, (limit.room(so_far) for limit in limits), np.full(len(used), float(waiting)))
        if not (allowed := room >= 1).any():
            break
        size = int(room[allowed].min())
        portion = units if size == waiting else rng.multivariate_hypergeometric(units, size)
        probabilities = _probabilities(agent, Batch(epoch, portion, allowed))
        for limit in limits:
            probabilities = limit.adjust(probabilities, allowed)
        assigned[:, allowed] += rng.multinomial(portion, probabilities[:, allowed])
        units = units - portion
    return assigned


def _probabilities(agent: Agent, batch: Batch) -> Floats:
    """Get the agent's probabilities, moving any on closed arms to the open ones proportionally, or else evenly."""
    probabilities = _by_kind_and_arm(agent, "assign", agent.assign(batch))
    if probabilities.min() < 0 or np.abs(probabilities.sum(axis=1) - 1).max() > 1e-6:
        raise Refused(
            f"{type(agent).__name__}.assign should give probabilities: none below 0, and each row summing to 1"
        )
    probabilities = (probabilities + 1e-100) * batch.allowed
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


def _by_kind_and_arm(agent: Agent, method: str, given: Floats) -> Floats:
    shape = len(agent.design.weights), len(agent.design.arms)
    try:
        table = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.shape not in (shape, shape[1:], (1, shape[1])) or not np.isfinite(table).all():
        raise Refused(
            f"{type(agent).__name__}.{method} should give a finite number for each of the {shape[1]} arms, in one row"
            " or in one for each kind of context"
        )
    return table if table.shape == shape else np.broadcast_to(table, shape)


def _final_choice(
    environment: Environment, agent: Agent, limits: Sequence[Constraint], counts: Counts, rng: Generator
) -> Trial:
    estimates = _by_kind_and_arm(agent, "estimates", agent.estimates())
    violations = sum((~limit.admitted() for limit in limits), np.zeros(len(environment.arms)))
    tie_breaks = rng.permutation(len(violations))  # random, so that ties do not favour the first arm
    ranking = np.lexsort((tie_breaks, -(environment.weights @ estimates), violations))
    policy = tie_breaks[np.where(violations == violations.min(), estimates, -np.inf)[:, tie_breaks].argmax(axis=1)]
    qualified = reduce(np.logical_and, (limit.met_by(environment.worth) for limit in limits), violations >= 0)
    if (estimates == estimates[0]).all():
        policy[:] = ranking[0]
    return Trial(environment, counts, estimates, ranking, policy, qualified)
