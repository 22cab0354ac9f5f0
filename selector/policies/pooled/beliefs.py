"""The pooled model's estimate of each arm, as `status` shows it next to the arm's own posterior."""

from collections import Counter

from selector.base.names import split_arm
from selector.base.times import iso
from selector.base.wording import counted
from selector.model.posteriors import ArmBelief
from selector.model.state import State
from selector.policies.pooled.model import JointPosterior

# In standard errors. It is 25% wider than a normal 90% interval, since the variances are estimates too.
_INTERVAL_HALF_WIDTH = 1.25 * 1.645
_MIN_DIFFERENCE = 0.02


def arm_beliefs(state: State, joint: JointPosterior, now: float) -> dict[str, ArmBelief]:
    beliefs, siblings = {}, _count_siblings(state)
    for name, row in joint.row.items():
        mean, margin = float(joint.grades[row]), _INTERVAL_HALF_WIDTH * float(joint.variances[row]) ** 0.5
        low, middle, high = (round(min(max(grade, 0.0), 1.0), 4) for grade in (mean - margin, mean, mean + margin))
        worth = round(middle + (float(joint.adjustment[0][row]) if joint.adjustment else 0.0), 4)
        beliefs[name] = ArmBelief(
            middle, (low, high), worth, _explain_difference(state, now, name, joint, siblings[name])
        )
    return beliefs


def _count_siblings(state: State) -> dict[str, int]:
    """Count, for each arm, the other graded arms that share its harness or its model."""
    graded = [split_arm(name) for name, arm in state.arms.items() if arm.evidence.grades and ":" in name]
    harnesses, models = Counter(harness for harness, _ in graded), Counter(model for _, model in graded)
    return {
        name: max(harnesses[split_arm(name)[0]] + models[split_arm(name)[1]] - 2 * bool(arm.evidence.grades), 0)
        for name, arm in state.arms.items()
    }


def _explain_difference(state: State, now: float, name: str, joint: JointPosterior, siblings: int) -> str | None:
    """Explain why the estimate differs from the arm's own posterior mean, or return None if they are close."""
    arm, row = state.arms[name], joint.row[name]
    alpha, beta = state.posterior(name, state.idle_fade(now))
    if abs(joint.grades[row] - alpha / (alpha + beta)) < _MIN_DIFFERENCE:
        return None
    if arm.regime:
        return f"it dropped from {arm.regime.before:.2f} at {iso(arm.regime.at)}, and only its grades since then count"
    weight, total, _ = arm.sums()
    sources = f"{counted(siblings, 'other arm')} with its harness or model" if siblings else "the other arms"
    if weight < 1e-6:
        return f"it has no evidence of its own, so its estimate comes from {sources}"
    raw, level = total / weight, float(joint.levels[row])
    causes = {
        f"its tasks were {'easier' if raw > level else 'harder'} than usual, by {abs(raw - level):.2f}": raw - level,
        f"it borrows from {sources}, as its own evidence is thin ({weight:.1f})": joint.grades[row] - level,
        f"its grades average {raw:.2f}, and the Beta prior pulls its own posterior toward 0.5": raw
        - alpha / (alpha + beta),
    }
    largest = max(map(abs, causes.values()))
    return "; ".join(cause for cause, size in causes.items() if abs(size) >= min(_MIN_DIFFERENCE, largest))
