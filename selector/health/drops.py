"""Whose grades have fallen, beyond noise and beyond a change in the mix of tasks."""

import math
from typing import NamedTuple

import numpy as np

from selector.base.names import split_arm
from selector.health.e_values import Indices, best_bet, log_gains
from selector.health.window import SPAN, Sample, numbered, session_shares, strata
from selector.policies.base import Floats

# Every bet and every group of arms is one more chance of a false alarm. The handicaps, in nats, keep most of the
# allowance for the case that is shortest of grades: one arm that fell far, which the policy soon leaves.
TILTS = np.array([1.6, 0.7, 8.0])  # for a large drop, a small one, and one in grades with little noise
HANDICAPS = np.array([0.0, 2.0, 2.5])
_GROUP_HANDICAP = 2.0
THRESHOLD = 10.0
NEWS_FOR = 1000  # grades after its last evidence for which a drop is reported
_SIBLINGS_AGREE = 3.0  # the gain at which the other arms of a harness bear out a drop
_OTHERS_AGREE = 6.0  # and at which the other harnesses do
_SESSIONS_TO_KNOW_A_KIND = 5
_SMALLEST = 0.02


class Drop(NamedTuple):
    """Of one arm, of one harness, or, with neither, of everything."""

    arm: str | None
    harness: str | None
    arms: list[str]
    since: float
    before: float
    after: float
    grades: int  # since the drop
    share: float  # of the sessions just before it

    def __str__(self) -> str:
        who = self.arm or (f"the harness {self.harness}" if self.harness else "every harness")
        return f"{who} fell from {self.before:.2f} to {self.after:.2f} over {self.grades:,} grades"


def threshold(rounds: int) -> float:
    """It rises with the bandit's age, so that the chance of ever raising a false alarm stays bounded."""
    return THRESHOLD + 1.25 * math.log(max(rounds / SPAN, 1))


def find_drops(samples: list[Sample], rounds: int) -> list[Drop]:
    """Each drop once, under the widest name that the evidence bears out."""
    if not samples:
        return []
    names, arms = numbered([sample.arm for sample in samples])
    grades, shares = np.array([sample.grade for sample in samples]), session_shares(samples)
    kinds = strata(samples)
    gains = log_gains(kinds * len(names) + arms, grades, TILTS)
    where = {name: np.flatnonzero(arms == number) for number, name in enumerate(names)}
    old = len(samples) - NEWS_FOR / shares.mean()
    drops: dict[tuple[str | None, str | None], Drop] = {}
    for group in _groups(names):
        rows = _rows(where, group)
        if rows[-1] < old:
            continue
        stakes = gains[:, rows] * (shares[rows] if len(group) > 1 else 1.0)
        run = best_bet(stakes, HANDICAPS + _GROUP_HANDICAP * (len(group) > 1), int(np.searchsorted(rows, old)) + 1)
        if run.gain < threshold(rounds):
            continue
        start, end = rows[run.start], rows[run.end - 1]
        since = {name: own[own >= start] for name, own in where.items()}
        rough = _rough_gains(arms, kinds, grades, start, TILTS[run.bet])
        arm, harness, fallen = _blame(group, since, np.stack([gains[run.bet], rough]) * shares)
        if drop := _measure(samples, _rows(where, fallen), start, end, Drop(arm, harness, fallen, 0, 0, 0, 0, 0)):
            drops.setdefault((arm, harness), drop)
    if (None, None) in drops:
        return [drops[None, None]]
    return [drop for drop in drops.values() if not (drop.arm and (None, split_arm(drop.arm)[0]) in drops)]


def _groups(arms: list[str]) -> list[list[str]]:
    by_harness: dict[str | None, list[str]] = {}
    for arm in arms:
        by_harness.setdefault(split_arm(arm)[0], []).append(arm)
    wider = [group for harness, group in by_harness.items() if harness and 1 < len(group) < len(arms)]
    return [[arm] for arm in arms] + wider + ([arms] if len(arms) > 1 else [])


def _rows(where: dict[str, Indices], arms: list[str]) -> Indices:
    return np.sort(np.concatenate([where[arm] for arm in arms]))


def _rough_gains(arms: Indices, kinds: Indices, grades: Floats, start: int, tilt: float) -> Floats:
    """Gains that only help to place the blame for a drop already proven.

    An arm that was seldom picked has too few grades to be compared with itself kind by kind. So each kind's ease is
    taken off its grades, and they are compared all together.
    """
    usual = np.bincount(arms[:start], grades[:start], arms.max() + 1) + grades.mean()
    usual /= np.bincount(arms[:start], minlength=arms.max() + 1) + 1
    excess = np.bincount(kinds[:start], (grades - usual[arms])[:start], kinds.max() + 1)
    ease = excess / (np.bincount(kinds[:start], minlength=kinds.max() + 1) + _SESSIONS_TO_KNOW_A_KIND)
    gains: Floats = log_gains(arms, grades - ease[kinds], np.array([tilt]))[0]
    return gains


def _blame(group: list[str], since: dict[str, Indices], gains: Floats) -> tuple[str | None, str | None, list[str]]:
    """The arm that fell most, unless its siblings, or the other harnesses, bear the drop out without it.

    They are asked together, since each alone may have few grades, and since of many steady arms one is unlucky.
    """

    def support(arms: list[str]) -> float:
        return float(gains[:, _rows(since, arms)].cumsum(axis=1).max(initial=0.0)) if arms else 0.0

    worst = max(group, key=lambda arm: support([arm]))
    harness = split_arm(worst)[0]
    siblings = [arm for arm in since if harness and arm != worst and split_arm(arm)[0] == harness]
    others = [arm for arm in since if arm != worst and arm not in siblings]
    # The same model under another harness falls with that model, and so is no witness while there is any other.
    strangers = [arm for arm in others if not harness or split_arm(arm)[1] != split_arm(worst)[1]]
    witnesses = strangers if any(len(since[arm]) for arm in strangers) else others
    if support(witnesses) >= _OTHERS_AGREE:
        return None, None, [arm for arm in since if support([arm]) > 0]
    if support(siblings) >= _SIBLINGS_AGREE:
        return None, harness, [worst, *(arm for arm in siblings if support([arm]) > 0)]
    return worst, None, [worst]


def _measure(samples: list[Sample], rows: Indices, start: int, end: int, drop: Drop) -> Drop | None:
    """The drop with its figures, or None if it is too small to matter or the grades since have come back."""
    grades = np.array([samples[row].grade for row in rows])
    before, during, since = grades[rows < start], grades[(start <= rows) & (rows <= end)], grades[rows > end][-100:]
    if not len(before) or not len(during) or before.mean() - during.mean() < _SMALLEST:
        return None
    if len(since) >= 30 and since.mean() - during.mean() > 0.75 * (before.mean() - during.mean()):
        return None
    lately = samples[max(start - 200, 0) : start]
    return drop._replace(
        since=samples[start].outcome.occurred,
        before=float(before.mean()),
        after=float(during.mean()),
        grades=len(during),
        share=sum(sample.arm in drop.arms for sample in lately) / len(lately),
    )
