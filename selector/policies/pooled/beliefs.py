"""The pooled model's estimate of each arm, as `status` shows it next to the arm's own posterior."""

from collections import Counter

from selector.base.times import iso
from selector.base.wording import counted
from selector.model.posteriors import ArmBelief, PublishedHint
from selector.model.published import matched_scores
from selector.model.state import State
from selector.policies.pooled import priors
from selector.policies.pooled.cache import ModelCache
from selector.policies.pooled.calibration import calibrate
from selector.policies.pooled.design import labels_of
from selector.policies.pooled.model import JointPosterior, PooledModel

INTERVAL_WIDENING = 1.1  # the variances are estimates too
# The 90% interval runs from the 9th to the 99th percentile. Pooling pulls the best arm down toward the others, so
# equal tails would miss that arm, which matters most, far more often than they miss the rest.
_BELOW, _ABOVE = INTERVAL_WIDENING * 1.341, INTERVAL_WIDENING * 2.326
_MIN_DIFFERENCE = 0.02


def arm_beliefs(state: State, joint: JointPosterior, now: float, explain: bool) -> dict[str, ArmBelief]:
    """Return every arm's belief. With `explain`, each says why it differs from the arm's own overall posterior."""
    beliefs, siblings = {}, _count_siblings(state) if explain else {}
    for name, row in joint.row.items():
        mean, deviation = joint.grades.item(row) + joint.effect, joint.variances.item(row) ** 0.5
        bounds = mean - _BELOW * deviation, mean, mean + _ABOVE * deviation
        low, middle, high = (round(min(max(grade, 0.0), 1.0), 4) for grade in bounds)
        worth = round(middle + (float(joint.adjustment.means[row]) if joint.adjustment else 0.0), 4)
        why = _explain_difference(state, now, name, joint, siblings[name]) if explain else None
        beliefs[name] = ArmBelief(middle, (low, high), worth, why)
    return beliefs


def published_hint(state: State, models: ModelCache, arm: str, now: float) -> PublishedHint | None:
    """Measure what the published scores add to an arm's expected grade, by fitting the model with and without them."""
    if (hint := models.hint(state)) is None:
        return None
    fitted = [PooledModel(state, calibrate(state, each, {}), each) for each in (hint, None)]
    with_hint, without = (model.joint_posterior(state, {}, now) for model in fitted)
    shift = round((with_hint.grades - without.grades).item(with_hint.row[arm]), 4)
    scores = {name: table[arm].score for name, table in matched_scores(state.settings, [arm]).items() if table}
    return PublishedHint(scores, shift, round(models.model(state).calibration.trust, 4), round(priors.TRUST, 4))


def _count_siblings(state: State) -> dict[str, int]:
    """Count, for each arm, the other graded arms that share its harness or its model."""
    labels = {name: labels_of(name)[:2] for name in state.arms}
    graded = [labels[name] for name, arm in state.arms.items() if arm.evidence.grades]
    harnesses, models, both = Counter(each[0] for each in graded), Counter(each[1] for each in graded), Counter(graded)
    return {
        name: harnesses[harness] + models[model] - both[harness, model] - bool(state.arms[name].evidence.grades)
        for name, (harness, model) in labels.items()
    }


def _explain_difference(state: State, now: float, name: str, joint: JointPosterior, siblings: int) -> str | None:
    """Explain why the estimate differs from the arm's own posterior mean, or return None if they are close."""
    arm, row = state.arms[name], joint.row[name]
    alpha, beta = state.posterior(name, state.idle_fade(now))
    if abs(joint.grades[row] - alpha / (alpha + beta)) < _MIN_DIFFERENCE:
        return None
    if arm.regime:
        return f"it dropped from {arm.regime.before:.2f} at {iso(arm.regime.at)}, and only its grades since then count"
    weight, total, _ = arm.sums(state.hardness)
    sources = f"{counted(siblings, 'other arm')} with its harness or model" if siblings else "the other arms"
    sources += " and the published scores" * joint.has_hint
    if weight < 1e-6:
        return f"it has no evidence of its own, so its estimate comes from {sources}"
    fair, level = total / weight, float(joint.levels[row])
    more_weight, more_total = arm.retries.correction("", state.hardness, arm.clock)
    raw = (total - more_total) / (weight - more_weight)
    causes = {
        f"it ran tasks that had already been failed, which takes {fair - raw:.2f} off its grades": fair - raw,
        f"its tasks were {'easier' if fair > level else 'harder'} than usual, by {abs(fair - level):.2f}": fair - level,
        f"it borrows from {sources}, as its own evidence is thin ({weight:.1f})": joint.grades[row] - level,
        f"its grades average {raw:.2f}, and the Beta prior pulls its own posterior toward 0.5": raw
        - alpha / (alpha + beta),
    }
    largest = max(map(abs, causes.values()))
    return "; ".join(cause for cause, size in causes.items() if abs(size) >= min(_MIN_DIFFERENCE, largest))
