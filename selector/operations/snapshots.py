"""Imports, exports and audits snapshots, which are posteriors without their history."""

from hashlib import sha256
from typing import Literal

import msgspec

from selector.base import validation
from selector.base.errors import Conflict, Refused
from selector.base.names import context_key, parse_context_key
from selector.base.wording import command, counted, listed
from selector.config.decay import Decay
from selector.config.settings import Kind, Settings
from selector.engine.transaction import Transaction
from selector.health.audits import run_checks
from selector.health.audits.impossible_evidence import impossible
from selector.health.subject import Subject
from selector.model.arms import Arm
from selector.model.events import Restored
from selector.model.evidence import Evidence
from selector.model.guards import describe_misses, recorded_misses
from selector.model.snapshots import ArmSnapshot, Cell, Snapshot
from selector.model.state import State
from selector.operations.audit import AuditReport, report
from selector.operations.messages import Change, Changed, Reply, Request
from selector.operations.settings import edit


class Exported(Reply):
    snapshot: Snapshot


class ImportSnapshot(Change):
    """Import another tool's posteriors. `impossible` says what to do with evidence that exceeds an arm's grades."""

    snapshot: Snapshot
    origin: str
    impossible: Literal["reset", "rescale", "keep"] | None = None
    rename_contexts: bool = False  # repeat the latest import if its context keys have been renamed

    def verify(self) -> None:
        validation.check_text("the origin", self.origin)
        if not self.snapshot.arms:
            raise Refused("the snapshot has no arms, so there is nothing to import")
        for name, arm in self.snapshot.arms.items():
            validation.check_arm(name)
            for key in arm.contexts:
                if not key or context_key(validation.clean_context(parse_context_key(key))) != key:
                    raise Refused(f"{validation.quoted(key)} is not a context's key; write it as in bandit.json")


class ExportSnapshot(Request):
    """Export the posteriors, with the counts that other tools' files need."""


def audit_snapshot(snapshot: Snapshot, path: str, kind: Kind, now: float) -> AuditReport:
    """Audit a snapshot file on its own, with the checks that need no history."""
    arms = {name: _arm_from_snapshot(given, None, now) for name, given in snapshot.arms.items()}
    state = State(at=now, settings=Settings(arms=list(arms), kind=kind, decay=Decay("none")), arms=arms)
    return report(state, run_checks(Subject(state, now, file=path)), now)


def import_snapshot(tx: Transaction, request: ImportSnapshot) -> Changed:
    state, snapshot = tx.state, request.snapshot
    digest = sha256(msgspec.json.encode(_identifying_content(snapshot), order="sorted")).hexdigest()[:16]
    renaming = request.rename_contexts and [digest] == state.imports[-1:]
    if digest in state.imports and not (renaming and snapshot.context_keys != state.context_keys):
        return Changed([])
    arms: dict[str, Arm] = {}
    for name, given in snapshot.arms.items():
        arm = _arm_from_snapshot(given, request.impossible, tx.now)
        arms.setdefault(state.settings.aliases.get(name, name), Arm(added=tx.now)).merge_from(arm)
    invalid = check_possible(snapshot, request.impossible)
    _check_no_overlap(state, arms)
    new = [name for name in arms if name not in state.arms]
    changes = edit(tx, arms=[*state.settings.arms, *new]).changes if new else []
    before = tx.posteriors(arms)
    replaced = any(state.arms[name].inherited for name in arms)
    sessions = max(snapshot.sessions - state.inherited, 0) if replaced else snapshot.sessions
    keys = snapshot.context_keys
    tx.emit(Restored(arms=arms, sessions=sessions, origin=request.origin, digest=digest, context_keys=keys))
    changes.append(f"took over the evidence of {counted(len(arms), 'arm')} from {request.origin}")
    changes += [f"{name} had impossible evidence: {request.impossible}" for name in invalid]
    return Changed(changes, tx.shifts(before), warnings=describe_misses(state.settings, recorded_misses(state)))


def check_possible(snapshot: Snapshot, remedy: str | None) -> list[str]:
    """Return the arms with impossible evidence. Raises `Refused` if there are any and no remedy was chosen."""
    invalid = [name for name, given in snapshot.arms.items() if any(map(impossible, map(_evidence, given.cells)))]
    if invalid and remedy is None:
        raise Refused(
            f"impossible evidence in {listed(invalid)}: its updates cannot have produced it (`selector audit FILE` has"
            " the figures). Say what to do: --impossible reset (start it afresh), rescale (keep its mean) or keep."
        )
    return invalid


def export_snapshot(tx: Transaction, request: ExportSnapshot) -> Exported:
    state, fade = tx.state, tx.state.idle_fade(tx.now)

    def cell(arm: Arm, evidence: Evidence) -> Cell:
        alpha, beta = arm.prior[0] + fade * evidence.successes, arm.prior[1] + fade * evidence.failures
        return Cell(alpha, beta, evidence.grades, evidence.wins, evidence.last)

    arms = {
        name: ArmSnapshot(cell(arm, arm.evidence), {key: cell(arm, arm.context(key)) for key in arm.contexts})
        for name, arm in state.arms.items()
    }
    retried = [name for name, arm in state.arms.items() if arm.retries.grades]
    warning = f"the file cannot mark retries, so {listed(retried)} will look worse in it than here; --format csv can"
    snapshot = Snapshot(arms, state.sessions, list(state.context_keys), state.created, state.at)
    return Exported(snapshot, warnings=[warning] * bool(retried))


def _identifying_content(snapshot: Snapshot) -> object:
    """Return the parts of a snapshot that identify it, regardless of how its context keys are named."""
    return {name: arm.whole for name, arm in snapshot.arms.items()}, snapshot.sessions


def _check_no_overlap(state: State, arms: dict[str, Arm]) -> None:
    """Refuse a snapshot for arms that were graded here, since it would lose or double-count some grades.

    Replacing an earlier snapshot is allowed.
    """
    learned = [
        name for name in arms if name in state.arms and state.arms[name].evidence.grades > state.arms[name].inherited
    ]
    if learned:
        raise Conflict(
            f"{listed(learned)} already has grades here, which the file may or may not include. Import it into a bandit"
            f" of its own: {command('--bandit', 'NAME', 'import', 'FILE')}"
        )


def _evidence(cell: Cell) -> Evidence:
    return Evidence.of_posterior(cell.alpha - 1, cell.beta - 1, cell.grades, cell.wins, cell.last)


def _arm_from_snapshot(given: ArmSnapshot, remedy: str | None, now: float) -> Arm:
    if remedy == "reset" and any(impossible(_evidence(cell)) for cell in given.cells):
        return Arm(added=now)
    evidence = _repaired(_evidence(given.whole), remedy)
    contexts = {key: _repaired(_evidence(cell), remedy) for key, cell in given.contexts.items() if cell.grades}
    return Arm.inheriting(evidence, contexts, now, selections=evidence.grades, grade_sum=evidence.wins)


def _repaired(evidence: Evidence, remedy: str | None) -> Evidence:
    if remedy is None or not impossible(evidence):
        return evidence
    successes, failures = max(evidence.successes, 0.0), max(evidence.failures, 0.0)
    scale = min(evidence.grades / (successes + failures or 1), 1.0) if remedy == "rescale" else 1.0
    return Evidence.of_posterior(successes * scale, failures * scale, evidence.grades, evidence.wins, evidence.last)
