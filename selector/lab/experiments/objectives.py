"""Define the objectives that score a run. All use the true means, not the outcomes that happened to be drawn."""

import math
from numbers import Real

import numpy as np

from selector.base.errors import Refused
from selector.base.validation import quoted, suggest
from selector.lab.experiments.trial import Trial
from selector.lab.plugins import load_class


class Objective:
    """The base class for a metric that scores a finished run. Subclass it and implement `score`.

    Attributes:
        lower_is_better: Whether a lower score is better, as it is for regret. The default is True.
    """

    lower_is_better = True

    def score(self, trial: Trial) -> float:
        """Score one run.

        Args:
            trial: The finished run, along with the ground truth.

        Returns:
            A finite number, or NaN to leave this run out.
        """
        raise NotImplementedError


class SimpleRegret(Objective):
    def score(self, trial: Trial) -> float:
        return float(trial.worth[trial.rivals].max() - trial.worth[trial.ranking[0]])


class RelativeRegret(SimpleRegret):
    """Simple regret divided by that of a random choice, so that settings in different units can be averaged."""

    def score(self, trial: Trial) -> float:
        worth = trial.worth[trial.rivals]
        return super().score(trial) / float(worth.max() - worth.mean()) if np.ptp(worth) else math.nan


class CumulativeRegret(Objective):
    """Regret summed over all units, each measured against the best arm for its context and epoch."""

    def score(self, trial: Trial) -> float:
        means = trial.environment.means[..., 0]
        return float(np.sum(trial.counts * (means[..., trial.rivals].max(axis=2, keepdims=True) - means)))


class PolicyRegret(Objective):
    def score(self, trial: Trial) -> float:
        means = trial.environment.means[..., 0].mean(axis=0)
        lost = means[:, trial.rivals].max(axis=1) - means[np.arange(len(means)), trial.policy]
        return float(trial.environment.weights @ lost)


class TopRegret(Objective):
    def __init__(self, count: int) -> None:
        self.count = count

    def score(self, trial: Trial) -> float:
        if self.count > len(trial.worth):
            raise Refused(f"there is no top {self.count} among {len(trial.worth)} arms; ask for fewer")
        best = np.sort(trial.worth[trial.rivals])[-self.count :]
        return float(best.mean() - trial.worth[trial.ranking[: len(best)]].mean())


class BestArmRate(Objective):
    lower_is_better = False

    def score(self, trial: Trial) -> float:
        choice = trial.ranking[0]
        return float(trial.rivals[choice] and trial.worth[choice] == trial.worth[trial.rivals].max())


class SignGeneralisation(Objective):
    """Among the arms that received no units, the share whose estimate has the correct sign."""

    lower_is_better = False

    def score(self, trial: Trial) -> float:
        unseen = trial.counts.sum(axis=(0, 1)) == 0
        right = (trial.environment.weights @ trial.estimates > 0) == (trial.worth > 0)
        return float(right[unseen].mean()) if unseen.any() else math.nan


class ViolationRate(Objective):
    def score(self, trial: Trial) -> float:
        return float(not trial.qualified[trial.ranking[0]])


Named = str | type[Objective]
_BUILT_IN: dict[str, type[Objective]] = {
    "simple-regret": SimpleRegret,
    "relative-regret": RelativeRegret,
    "cumulative-regret": CumulativeRegret,
    "policy-regret": PolicyRegret,
    "best-arm-rate": BestArmRate,
    "sign-generalisation": SignGeneralisation,
    "violation-rate": ViolationRate,
}


def score_of(objective: Objective, trial: Trial) -> float:
    score: object = objective.score(trial)
    if isinstance(score, np.ndarray | np.generic) and score.size == 1:
        score = score.item()
    if not isinstance(score, Real) or math.isinf(score):
        raise Refused(f"{type(objective).__name__}.score should give one finite number, or NaN to leave the run out")
    return float(score)


def objective_of(objective: Named) -> Objective:
    if not isinstance(objective, str):
        return objective()
    if objective in _BUILT_IN:
        return _BUILT_IN[objective]()
    count = objective.removeprefix("top-").removesuffix("-regret")
    if objective == f"top-{count}-regret" and count.isdecimal() and len(count) < 9 and int(count):
        return TopRegret(int(count))
    if ":" in objective:
        return load_class(objective, Objective, ["score"], [])()
    hint = suggest(objective, [*_BUILT_IN, "top-3-regret"])
    raise Refused(f"there is no objective {quoted(objective)}{hint} For your own, give FILE.py:CLASS.")
