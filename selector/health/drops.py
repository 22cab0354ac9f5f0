"""Finds the arms or harnesses whose grades have fallen by more than noise or a changed task mix can explain."""

import math
from typing import NamedTuple

import numpy as np

from selector.base.names import split_arm
from selector.health.e_values import Indices, best_bet, log_gains
from selector.health.window import SPAN, Sample, numbered, session_shares, strata
from selector.policies.base import Floats

# Every bet and every group of arms adds to the risk of a false alarm. The handicaps, in nats, reserve most of that
# risk for the case with the fewest grades: one arm that fell far, which the policy soon stops picking.
TILTS = np.array([1.6, 0.7, 8.0])  # exponential tilts for a large drop, a small drop, and a drop in low-noise grades
HANDICAPS = np.array([0.0, 2.0, 2.5])
_GROUP_HANDICAP = 2.0
THRESHOLD = 10.0
NEWS_FOR = 1000  # a drop is reported for this many grades after its last evidence
_SIBLINGS_AGREE = 3.0  # the gain at which the other arms of a harness confirm a drop
_SIBLINGS_ALSO_FELL = 12.0  # the same, once the model has fallen under another harness too, which explains the drop
_OTHERS_AGREE = 6.0  # the gain at which the other harnesses confirm it
_KIND_PRIOR_WEIGHT = 5
_MIN_DROP = 0.02


class Drop(NamedTuple):
    """A drop in the grades of one arm, of one harness, or of all arms if both `arm` and `harness` are None."""

    arm: str | None
    harness: str | None
    arms: list[str]
    since: float
    before: float
    after: float
    grades: int  # since the drop
    share: float  # these arms' share of the sessions just before the drop

    def __str__(self) -> str:
        who = self.arm or (f"the harness {self.harness}" if self.harness else "every harness")
        return f"{who} fell from {self.before:.2f} to {self.after:.2f} over {self.grades:,} grades"


def threshold(rounds: int) -> float:
    """Return the alarm threshold. It rises with age, so that the probability of any false alarm stays bounded."""
    return THRESHOLD + 1.25 * math.log(max(rounds / SPAN, 1))


def find_drops(samples: list[Sample], rounds: int) -> list[Drop]:
    """Return each drop once, attributed to the widest group (arm, harness or all) that the evidence supports."""
    if not samples:
        return []
    names, arms = numbered([sample.arm for sample in samples])
    grades, shares = np.array([sample.grade for sample in samples]), session_shares(samples)
    kinds = strata(samples)
    gains = log_gains(kinds * len(names) + arms, grades, TILTS)
    rows_by_arm = {name: np.flatnonzero(arms == number) for number, name in enumerate(names)}
    old = len(samples) - NEWS_FOR / shares.mean()
    drops: dict[tuple[str | None, str | None], Drop] = {}
    for group in _groups_to_test(names):
        rows = _rows(rows_by_arm, group)
        if rows[-1] < old:
            continue
        stakes = gains[:, rows] * (shares[rows] if len(group) > 1 else 1.0)
        run = best_bet(stakes, HANDICAPS + _GROUP_HANDICAP * (len(group) > 1), int(np.searchsorted(rows, old)) + 1)
        if run.gain < threshold(rounds):
            continue
        start, end = rows[run.start], rows[run.end - 1]
        since = {name: own[own >= start] for name, own in rows_by_arm.items()}
        rough = _rough_gains(arms, kinds, grades + [sample.lift for sample in samples], start, TILTS[run.bet])
        arm, harness, fallen = _attribute_drop(group, since, np.stack([gains[run.bet], rough]) * shares)
        if drop := _measure_drop(
            samples, _rows(rows_by_arm, fallen), start, end, Drop(arm, harness, fallen, 0, 0, 0, 0, 0)
        ):
            drops.setdefault((arm, harness), drop)
    if (None, None) in drops:
        return [drops[None, None]]
    return [drop for drop in drops.values() if not (drop.arm and (None, split_arm(drop.arm)[0]) in drops)]


def _groups_to_test(arms: list[str]) -> list[list[str]]:
    by_harness: dict[str | None, list[str]] = {}
    for arm in arms:
        by_harness.setdefault(split_arm(arm)[0], []).append(arm)
    wider = [group for harness, group in by_harness.items() if harness and 1 < len(group) < len(arms)]
    return [[arm] for arm in arms] + wider + ([arms] if len(arms) > 1 else [])


def _rows(rows_by_arm: dict[str, Indices], arms: list[str]) -> Indices:
    return np.sort(np.concatenate([rows_by_arm[arm] for arm in arms]))


def _rough_gains(arms: Indices, kinds: Indices, grades: Floats, start: int, tilt: float) -> Floats:
    """Return approximate gains, which are used only to attribute a drop that is already established.

    An arm that was seldom picked has too few grades to compare within each kind of task. So each kind's effect is
    subtracted from the grades, and they are compared all together.
    """
    usual = np.bincount(arms[:start], grades[:start], arms.max() + 1) + grades.mean()
    usual /= np.bincount(arms[:start], minlength=arms.max() + 1) + 1
    excess = np.bincount(kinds[:start], (grades - usual[arms])[:start], kinds.max() + 1)
    kind_effects = excess / (np.bincount(kinds[:start], minlength=kinds.max() + 1) + _KIND_PRIOR_WEIGHT)
    gains: Floats = log_gains(arms, grades - kind_effects[kinds], np.array([tilt]))[0]
    return gains


def _attribute_drop(
    group: list[str], since: dict[str, Indices], gains: Floats
) -> tuple[str | None, str | None, list[str]]:
    """Attribute a drop to the arm that fell most, or more widely if its harness or the other harnesses also fell.

    Returns the arm, the harness and the affected arms. The other arms are tested as a group, since each may have few
    grades, and since among many steady arms one will be unlucky.
    """

    def support(arms: list[str]) -> float:
        return float(gains[:, _rows(since, arms)].cumsum(axis=1).max(initial=0.0)) if arms else 0.0

    worst = max(group, key=lambda arm: support([arm]))
    harness = split_arm(worst)[0]
    siblings = [arm for arm in since if harness and arm != worst and split_arm(arm)[0] == harness]
    others = [arm for arm in since if arm != worst and arm not in siblings]
    # The same model under another harness drops along with that model, so it is only used if no other arm has grades.
    other_models = [arm for arm in others if not harness or split_arm(arm)[1] != split_arm(worst)[1]]
    controls = other_models if any(len(since[arm]) for arm in other_models) else others
    if support(controls) >= _OTHERS_AGREE:
        return None, None, [arm for arm in since if support([arm]) > 0]
    # Under another harness, the model may have been picked, and so be seen to fall, only later.
    twins = (gains[:, since[arm]] for arm in others if arm not in other_models)
    has_model_fallen = any(best_bet(each, np.zeros(len(each))).gain >= _SIBLINGS_ALSO_FELL for each in twins)
    if support(siblings) >= (_SIBLINGS_ALSO_FELL if has_model_fallen else _SIBLINGS_AGREE):
        return None, harness, [worst, *(arm for arm in siblings if support([arm]) > 0)]
    return worst, None, [worst]


def _measure_drop(samples: list[Sample], rows: Indices, start: int, end: int, drop: Drop) -> Drop | None:
    """Return the drop with its figures filled in, or None if it is too small to matter or the grades have recovered."""
    grades = np.array([samples[row].grade + samples[row].lift for row in rows])
    before, during, since = grades[rows < start], grades[(start <= rows) & (rows <= end)], grades[rows > end][-100:]
    if not len(before) or not len(during) or before.mean() - during.mean() < _MIN_DROP:
        return None
    if len(since) >= 30 and since.mean() - during.mean() > 0.75 * (before.mean() - during.mean()):
        return None
    preceding = samples[max(start - 200, 0) : start]
    return drop._replace(
        since=samples[start].outcome.occurred,
        before=float(before.mean()),
        after=float(during.mean()),
        grades=len(during),
        share=sum(sample.arm in drop.arms for sample in preceding) / len(preceding),
    )
