"""Run an adaptive ranking. Each step depends only on the plan and earlier judgments, so a run can resume anywhere."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

import numpy as np

from selector.base import validation
from selector.base.errors import Refused
from selector.base.wording import listed
from selector.history.arm_names import match_arms
from selector.lab.pairwise.model import Strengths, agreement, fit, tally
from selector.lab.pairwise.panel import Manifest
from selector.lab.pairwise.strategies import STRATEGIES
from selector.policies.base import Floats

STABLE = 0.95  # the Spearman correlation required with the ranking from N judgments ago, for N arms
_FITS_PER_ROUND = 4


@dataclass(frozen=True)
class Plan:
    """How an adaptive ranking chooses pairs, and when it stops.

    Attributes:
        strategy: How to choose the next pair once the arms are connected. Among the pairs of the least judged arms,
            `even` picks the one whose win probability is closest to 1/2, and `third` the one closest to 1/3.
            `informative` picks the pair with the most expected information, and `random` picks uniformly.
        seed: The seed for all random choices, 0 or more.
        budget: The maximum number of judgments in total, or None for no limit.
        reliability: The run stops when the ranking is stable and the estimates explain this share of the variance of
            the true strengths. It must be in (0, 1]. A value of 1 is never reached, so it turns this rule off.
        warm: Initial scores by arm (a warm start), on any scale on which higher is better.

    Raises:
        Refused: The strategy is unknown, or a number is out of range.
    """

    strategy: str = "even"
    seed: int = 0
    budget: int | None = None
    reliability: float = 0.9
    warm: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.strategy not in STRATEGIES:
            raise Refused(
                f"there is no strategy {validation.quoted(self.strategy)}; choose from {', '.join(STRATEGIES)}"
            )
        if not 0 <= self.seed < 2**63:
            raise Refused("the seed is out of range; give a whole number from 0 up, of at most 18 digits")
        if self.budget is not None and self.budget < 1:
            raise Refused(f"a budget of {self.budget} judgments is out of range; give 1 or more")
        if not 0 < self.reliability <= 1:
            raise Refused(f"the reliability {self.reliability:g} is outside (0, 1]; give one such as 0.9")
        for arm, score in self.warm.items():
            if not abs(score) < 1e100:
                raise Refused(f"the warm start gives {validation.quoted(arm)} the score {score}; give a finite number")


def standard_scores(warm: Mapping[str, float], panel: Sequence[str]) -> Floats:
    """Convert warm-start scores to z-scores in the order of the panel. An arm without a score gets 0."""
    arms = match_arms(warm, {arm: arm for arm in panel}, {}, add=False)
    scores = {arm: warm[name] for name, arm in sorted(arms.items()) if arm}
    if not warm:
        return np.zeros(len(panel))
    if len(set(scores.values())) < 2:
        raise Refused(f"a warm start needs different scores for at least two of {listed(map(repr, panel))}")
    mean, deviation = np.mean(list(scores.values())), np.std(list(scores.values()))
    return np.array([(scores.get(arm, mean) - mean) / deviation for arm in panel])


class RankingRun:
    """The state of an adaptive ranking. `next_pair` does not advance it; only `record` uses up a pair."""

    def __init__(self, manifest: Manifest, plan: Plan) -> None:
        self.manifest, self.plan = manifest, plan
        self.warm = standard_scores(plan.warm, manifest.panel)
        self.tree = manifest.spanning_tree(plan.seed)
        self.judged: list[int] = []  # indices into the manifest's pairs
        self.outcomes: list[bool] = []
        self._unused = np.ones(len(manifest.pairs), dtype=bool)
        self._judgment_counts = np.zeros(len(manifest.panel))
        self._stride = math.ceil(len(manifest.panel) / _FITS_PER_ROUND)
        self._latest: tuple[int, Strengths] | None = None

    def next_pair(self) -> int:
        step = len(self.judged)
        if step < len(self.tree):
            return self.tree[step]
        unused = np.flatnonzero(self._unused)
        a, b = self.manifest.sides[:, unused]
        scores = STRATEGIES[self.plan.strategy](self._posterior(), a, b, self._judgment_counts)
        best = unused[scores >= scores.max() - 1e-6]
        return int(best[Random(f"step {self.plan.seed} {step}").randrange(len(best))])

    def record(self, pair: int, won: bool) -> None:
        self.judged.append(pair)
        self.outcomes.append(won)
        self._unused[pair] = False
        self._judgment_counts[list(self.manifest.pairs[pair])] += 1

    def stop(self) -> str | None:
        """Return the reason to stop, or None if the run should continue."""
        if self._is_reliable():
            return "reliable"
        if len(self.judged) == len(self.manifest.pairs):
            return "exhausted"
        return "budget" if self.plan.budget is not None and len(self.judged) >= self.plan.budget else None

    def wins(self, steps: int) -> Floats:
        return tally(len(self._judgment_counts), self.manifest.sides[:, self.judged[:steps]], self.outcomes[:steps])

    def fitted(self, steps: int) -> Strengths:
        """Fit the model from scratch to the first `steps` judgments."""
        return fit(self.wins(steps), self.warm)

    def _is_reliable(self) -> bool:
        steps = len(self.judged)
        earlier = steps - len(self._judgment_counts)
        if (
            earlier < len(self.tree)
            or self._last_fit() != steps
            or self._posterior().reliability < self.plan.reliability
        ):
            return False
        return agreement(self._posterior().mean, self.fitted(earlier).mean) >= STABLE

    def _last_fit(self) -> int:
        return len(self.judged) - (len(self.judged) - len(self.tree)) % self._stride

    def _posterior(self) -> Strengths:
        """Return the last full fit, updated incrementally with each later judgment."""
        last = self._last_fit()
        done, posterior = self._latest if self._latest and self._latest[0] >= last else (last, self.fitted(last))
        for pair, won in zip(self.judged[done:], self.outcomes[done:], strict=True):
            posterior = posterior.after(*self.manifest.pairs[pair], won)
        self._latest = len(self.judged), posterior
        return posterior
