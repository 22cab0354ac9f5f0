"""What the policy believes of each arm, as it is shown beside the arm's own posterior."""

from collections import Counter

from selector.base.names import split_arm
from selector.base.records import Record
from selector.base.times import iso
from selector.base.wording import counted
from selector.engine.transaction import Transaction
from selector.model.eligibility import unbarred
from selector.model.state import State
from selector.policies.grid import bell_masses, beta_masses, chance_of_top
from selector.policies.pooled.model import JointPosterior
from selector.policies.pooled.policy import Pooled
from selector.policies.thompson import posteriors

# Standard errors: a quarter more than a normal 90% interval has, as the spreads and the noise are estimates too.
_NINETY = 1.25 * 1.645
_WORTH_A_WORD = 0.02


class ArmBelief(Record):
    """The policy's own view of an arm's grade on a usual task. `worth` has cost and metrics weighed in."""

    mean: float
    interval: tuple[float, float]  # 90% credible
    worth: float
    why: str | None  # it differs from the arm's own posterior


class ChangeView(Record):
    arm: str
    at: str
    before: float
    after: float
    recovered: str | None


def beliefs(tx: Transaction) -> dict[str, ArmBelief]:
    """Empty under a policy that believes nothing but each arm's own posterior."""
    if not isinstance(tx.policy, Pooled):
        return {}
    state, joint_posterior = tx.state, tx.policy.joint_posterior(tx.state, tx.now)
    shown, siblings = {}, _siblings(state)
    for name, row in joint_posterior.row.items():
        mean, reach = float(joint_posterior.grades[row]), _NINETY * float(joint_posterior.variances[row]) ** 0.5
        low, middle, high = (round(min(max(grade, 0.0), 1.0), 4) for grade in (mean - reach, mean, mean + reach))
        worth = round(middle + (float(joint_posterior.side[0][row]) if joint_posterior.side else 0.0), 4)
        shown[name] = ArmBelief(middle, (low, high), worth, _why(tx, name, joint_posterior, siblings[name]))
    return shown


def chance_of_best(tx: Transaction) -> dict[str, float]:
    """For each active arm, by what the policy believes, with cost and metrics weighed in. A barred arm has none."""
    state, active = tx.state, unbarred(tx.state)
    chances = dict.fromkeys(state.settings.arms, 0.0)
    if not active:
        return chances
    if isinstance(tx.policy, Pooled):
        joint_posterior = tx.policy.joint_posterior(state, tx.now)
        rows = [joint_posterior.row[name] for name in active]
        extra, doubt = joint_posterior.side or (0.0, 0.0)
        masses = bell_masses((joint_posterior.grades + extra)[rows], (joint_posterior.variances + doubt)[rows] ** 0.5)
    else:
        masses = beta_masses(posteriors(state, active, tx.now), 4)
    return chances | dict(zip(active, chance_of_top(masses).tolist(), strict=True))


def changes(state: State) -> list[ChangeView]:
    """The latest drop that was detected in each active arm, oldest first."""
    found = [(name, regime) for name in state.settings.arms if (regime := state.arms[name].regime)]
    return [
        ChangeView(
            name,
            iso(each.at),
            round(each.before, 4),
            round(each.after, 4),
            iso(each.recovered) if each.recovered else None,
        )
        for name, each in sorted(found, key=lambda item: item[1].at)
    ]


def _siblings(state: State) -> dict[str, int]:
    """How many other graded arms share each arm's harness or its model."""
    graded = [split_arm(name) for name, arm in state.arms.items() if arm.evidence.grades and ":" in name]
    harnesses, models = Counter(harness for harness, _ in graded), Counter(model for _, model in graded)
    return {
        name: max(harnesses[split_arm(name)[0]] + models[split_arm(name)[1]] - 2 * bool(arm.evidence.grades), 0)
        for name, arm in state.arms.items()
    }


def _why(tx: Transaction, name: str, joint_posterior: JointPosterior, siblings: int) -> str | None:
    """Why the belief differs from the arm's own posterior mean, where it does."""
    arm, row = tx.state.arms[name], joint_posterior.row[name]
    alpha, beta = tx.state.posterior(name, tx.state.idle_fade(tx.now))
    if abs(joint_posterior.grades[row] - alpha / (alpha + beta)) < _WORTH_A_WORD:
        return None
    if arm.regime:
        return f"it dropped from {arm.regime.before:.2f} at {iso(arm.regime.at)}, and only its grades since then count"
    weight, total, _ = arm.sums()
    lenders = f"{counted(siblings, 'other arm')} with its harness or model" if siblings else "the other arms"
    if weight < 1e-6:
        return f"it has no evidence of its own, so it goes by {lenders}"
    raw, level = total / weight, float(joint_posterior.levels[row])
    causes = {
        f"its tasks were {'easier' if raw > level else 'harder'} than usual, by {abs(raw - level):.2f}": raw - level,
        f"it borrows from {lenders}, as its own evidence is thin ({weight:.1f})": joint_posterior.grades[row] - level,
        f"its grades average {raw:.2f}, and the Beta prior pulls its own posterior toward 0.5": raw
        - alpha / (alpha + beta),
    }
    largest = max(map(abs, causes.values()))
    return "; ".join(cause for cause, size in causes.items() if abs(size) >= min(_WORTH_A_WORD, largest))
