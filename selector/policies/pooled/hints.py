"""Turns the tables of published scores into one figure for each arm: its ability relative to the other arms."""

from typing import NamedTuple

import numpy as np

from selector.config.settings import Settings
from selector.model.published import matched_scores
from selector.policies.base import Floats

_MARGIN = 0.03  # keeps the logit of a score of 0 or 1 finite
# A benchmark's spread counts two more scores this far from its mean, in logits, so near ties are not blown up.
_USUAL_SPREAD, _USUAL_SPREAD_WEIGHT = 0.5, 2.0
_ERROR = 0.4  # the variance of one standardised score about the arm's ability
_SIBLING_WEIGHT = 0.5  # for the score of the same model under another harness or effort


class Hint(NamedTuple):
    """Each arm's ability in standard deviations, and its variance. An arm with no score has 0 and 1."""

    abilities: Floats
    variances: Floats


def hint_of(settings: Settings, arms: list[str]) -> Hint | None:
    """Return None unless some benchmark has scores for two of these arms, since one score alone ranks nothing."""
    tables = [matches for matches in matched_scores(settings, arms).values() if len(matches) > 1]
    if not tables:
        return None
    scores, weights = np.zeros((2, len(arms), len(tables)))
    for column, matches in enumerate(tables):
        for row, arm in enumerate(arms):
            if match := matches.get(arm):
                scores[row, column] = match.score
                weights[row, column] = _SIBLING_WEIGHT if match.closeness == "sibling" else 1.0
    return _abilities(np.log((scores + _MARGIN) / (1 + _MARGIN - scores)), weights)


def _abilities(logits: Floats, weights: Floats) -> Hint:
    """Fit score = ease + spread × ability, for scores by arm and benchmark. A missing score has the weight 0."""
    seen = weights > 0
    counts = seen.sum(axis=0)
    centred = seen * (logits - (seen * logits).sum(axis=0) / counts)
    spreads = ((centred**2).sum(axis=0) + _USUAL_SPREAD_WEIGHT * _USUAL_SPREAD**2) / (counts - 1 + _USUAL_SPREAD_WEIGHT)
    variances, abilities = 1 / (1 + weights.sum(axis=1) / _ERROR), np.zeros(len(logits))
    for _ in range(4):
        # A benchmark that only the strong arms have run is harder than its mean score suggests.
        standardised = centred / np.sqrt(spreads) + abilities.dot(seen) / counts
        abilities = variances * (weights * standardised).sum(axis=1) / _ERROR
    return Hint(abilities, variances)
