"""The pooled policy, which picks the arm with the highest index under the pooled model."""

from typing import ClassVar

import numpy as np

from selector.base.names import Context
from selector.model.calibration import Calibration
from selector.model.posteriors import ArmBelief, PublishedHint
from selector.model.state import State
from selector.policies.base import Floats, TaskBeliefs, WorthEstimates
from selector.policies.grid import chance_of_top, normal_masses, normal_within
from selector.policies.pooled.beliefs import INTERVAL_WIDENING, arm_beliefs, published_hint
from selector.policies.pooled.cache import ModelCache
from selector.policies.pooled.index import ArmIndices, beliefs_for_task, score_arms
from selector.policies.pooled.model import JointPosterior
from selector.policies.soft_top import soft_top, with_floor

_BUSY_SHARE = 0.1  # of the evidence


class Pooled:
    default_decay_rate: ClassVar[float] = 0.997  # it detects drops, so it can afford a long memory
    explores_by_default: ClassVar[bool] = True
    weighs_costs: ClassVar[bool] = True
    uses_published_scores: ClassVar[bool] = True
    detects_drops: ClassVar[bool] = True
    plans_ladders: ClassVar[bool] = True
    seeks_best_arm: ClassVar[bool] = False
    clearly_worse: ClassVar[float] = 0.0  # the index itself tries the promising arms

    def __init__(self) -> None:
        self._models = ModelCache()
        self._latest: ArmIndices | None = None  # one pick asks more than once
        self._latest_seq = 0

    def estimates(self, state: State, arms: list[str], context: Context, now: float) -> WorthEstimates:
        """Estimate each arm's worth. The upper bound is its index."""
        return self._scored(state, arms, context, now).estimates

    def probabilities(self, state: State, arms: list[str], context: Context, count: int, now: float) -> Floats:
        scored = self._scored(state, arms, context, now)
        return with_floor(soft_top(scored.estimates.upper_bounds, scored.widths, count), count, state.sessions)

    def task_beliefs(self, state: State, context: Context, now: float) -> TaskBeliefs:
        model = self._models.model(state)
        return beliefs_for_task(state, model.joint_posterior(state, context, now), *model.task_costs(state, context))

    def grades_to_lead(self, state: State, arms: list[str], context: Context, now: float) -> Floats:
        joint, (means, deviations, _) = self._joint(state, context, now), self.estimates(state, arms, context, now)
        bar = np.full(len(arms), (means - deviations).max() + joint.effect)
        if joint.adjustment:
            bar -= (joint.adjustment.means + joint.adjustment.optimism(3.0))[joint.rows_of(arms)]
        return bar

    def busy_facets(self, state: State) -> dict[str, float]:
        shares = self._models.model(state).calibration.shares
        return {facet: share for facet, share in shares.items() if share >= _BUSY_SHARE}

    def reason(self, state: State, arm: str, context: Context, now: float) -> str:
        joint = self._joint(state, context, now)
        row = joint.row[arm]
        grade, deviation = joint.grades.item(row) + joint.effect, INTERVAL_WIDENING * joint.variances.item(row) ** 0.5
        phrase = f"it expects a grade of {min(max(grade, 0.0), 1.0):.2f} ± {deviation:.2f}"
        return phrase + (f", and {joint.adjustment.means[row]:+.3f} for cost and metrics" if joint.adjustment else "")

    def beliefs(self, state: State, context: Context, now: float) -> dict[str, ArmBelief]:
        return arm_beliefs(state, self._joint(state, context, now), now, explain=not context)

    def published_hint(self, state: State, arm: str, now: float) -> PublishedHint | None:
        return published_hint(state, self._models, arm, now)

    def probability_of_best(self, state: State, arms: list[str], context: Context, now: float) -> Floats:
        return chance_of_top(normal_masses(*self._worth(state, arms, context, now)))

    def probability_within(self, state: State, arms: list[str], arm: str, context: Context, now: float) -> float:
        return normal_within(*self._worth(state, arms, context, now), arms.index(arm), state.settings.explore.tolerance)

    def fit(self, state: State) -> Calibration | None:
        is_missing = state.calibration is None or state.calibration.is_outdated
        is_due = is_missing or state.unfitted >= min(max(state.sessions // 10, 5), 100)
        return self._models.calibrate(state) if is_due else None

    def _joint(self, state: State, context: Context, now: float) -> JointPosterior:
        return self._models.model(state).joint_posterior(state, context, now)

    def _worth(self, state: State, arms: list[str], context: Context, now: float) -> tuple[Floats, Floats]:
        """Return the means and deviations behind every figure that says how sure the bandit is."""
        joint = self._joint(state, context, now)
        means, variances = joint.grades, INTERVAL_WIDENING**2 * joint.variances
        if joint.adjustment:
            means, variances = means + joint.adjustment.means, variances + joint.adjustment.variances
        rows = joint.rows_of(arms)
        return means[rows], np.sqrt(variances[rows])

    def _scored(self, state: State, arms: list[str], context: Context, now: float) -> ArmIndices:
        joint = self._joint(state, context, now)
        last = self._latest
        if last is None or last.joint is not joint or last.arms != arms or self._latest_seq != state.seq:
            last = self._latest = score_arms(state, joint, arms)
            self._latest_seq = state.seq
        return last
