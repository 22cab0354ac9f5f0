"""`plateau`: whether the bandit is still learning."""

from selector.engine.transaction import Transaction
from selector.health.exploration import Need
from selector.health.plateau import Phase, judge
from selector.health.subject import Subject
from selector.operations.audit import (
    subject_of,
)
from selector.operations.drops import ChangeView, changes
from selector.operations.messages import Reply, Request
from selector.selection.exploration import needs


class GetPlateau(Request):
    """Report whether the bandit is learning, has converged, is on a plateau or is declining."""


class Plateau(Reply):
    """`needs` says why each of the `targets` needs exploring. `exploring` is true if that happens automatically."""

    state: Phase
    evidence: str
    targets: list[str]
    leader: str
    needs: list[Need]
    exploring: bool
    changes: list[ChangeView]


def plateau(tx: Transaction, request: GetPlateau) -> Plateau:
    return plateau_of(tx, subject_of(tx))


def plateau_of(tx: Transaction, subject: Subject) -> Plateau:
    state, arm_needs = tx.state, needs(tx)
    targets = [need.arm for need in arm_needs]
    verdict = judge(subject, tx.policy, targets)
    return Plateau(
        verdict.state, verdict.evidence, targets, verdict.leader, arm_needs, state.settings.explore.auto, changes(state)
    )
