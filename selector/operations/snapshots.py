"""Taking over another tool's posteriors, and handing ours out."""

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
from selector.model.snapshots import ArmSnapshot, Cell, Snapshot
from selector.model.state import State
from selector.operations.audit import AuditReport, report
from selector.operations.messages import Change, Changed, Reply, Request
from selector.operations.settings import edit


class Exported(Reply):
    snapshot: Snapshot


class ImportSnapshot(Change):
    """Take over another tool's posteriors. `impossible` says what to do with evidence that cannot be real."""

    snapshot: Snapshot
    origin: str
    impossible: Literal["reset", "rescale", "keep"] | None = None
    rename_contexts: bool = False  # take the latest import over again, if its contexts' keys now have other names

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
    """The posteriors, with the counts that other tools' files need."""


def audit_snapshot(snapshot: Snapshot, path: str, kind: Kind, now: float) -> AuditReport:
    """The checks that need no history, on a file alone."""
    arms = {name: _arm(given, None, now) for name, given in snapshot.arms.items()}
    state = State(at=now, settings=Settings(arms=list(arms), kind=kind, decay=Decay("none")), arms=arms)
    return report(state, run_checks(Subject(state, now, file=path)), now)


def import_snapshot(tx: Transaction, request: ImportSnapshot) -> Changed:
    state, snapshot = tx.state, request.snapshot
    digest = sha256(msgspec.json.encode(_content(snapshot), order="sorted")).hexdigest()[:16]
    renaming = request.rename_contexts and [digest] == state.imports[-1:]
    if digest in state.imports and not (renaming and snapshot.context_keys != state.context_keys):
        return Changed([])
    arms: dict[str, Arm] = {}
    for name, given in snapshot.arms.items():
        arm = _arm(given, request.impossible, tx.now)
        arms.setdefault(state.settings.aliases.get(name, name), Arm(added=tx.now)).take_over(arm)
    poisoned = check_possible(snapshot, request.impossible)
    _check_no_overlap(state, arms)
    new = [name for name in arms if name not in state.arms]
    changes = edit(tx, arms=[*state.settings.arms, *new]).changes if new else []
    before = tx.posteriors(arms)
    replaced = any(state.arms[name].inherited for name in arms)
    sessions = max(snapshot.sessions - state.inherited, 0) if replaced else snapshot.sessions
    keys = snapshot.context_keys
    tx.emit(Restored(arms=arms, sessions=sessions, origin=request.origin, digest=digest, context_keys=keys))
    changes.append(f"took over the evidence of {counted(len(arms), 'arm')} from {request.origin}")
    changes += [f"{name} had impossible evidence: {request.impossible}" for name in poisoned]
    return Changed(changes, tx.shifts(before))


def check_possible(snapshot: Snapshot, remedy: str | None) -> list[str]:
    """The arms with impossible evidence, which are refused unless the user has said what to do with them."""
    poisoned = [name for name, given in snapshot.arms.items() if any(map(impossible, map(_evidence, given.cells)))]
    if poisoned and remedy is None:
        raise Refused(
            f"impossible evidence in {listed(poisoned)}: its updates cannot have given it (`selector audit FILE` has"
            " the figures). Say what to do: --impossible reset (start it afresh), rescale (keep its mean) or keep."
        )
    return poisoned


def export_snapshot(tx: Transaction, request: ExportSnapshot) -> Exported:
    state, fade = tx.state, tx.state.idle_fade(tx.now)

    def cell(arm: Arm, evidence: Evidence) -> Cell:
        alpha, beta = arm.prior[0] + fade * evidence.successes, arm.prior[1] + fade * evidence.failures
        return Cell(alpha, beta, evidence.grades, evidence.wins, evidence.last)

    arms = {
        name: ArmSnapshot(cell(arm, arm.evidence), {key: cell(arm, arm.context(key)) for key in arm.contexts})
        for name, arm in state.arms.items()
    }
    return Exported(Snapshot(arms, state.sessions, list(state.context_keys), state.created, state.at))


def _content(snapshot: Snapshot) -> object:
    """What makes it the same file, whatever its contexts' keys were named."""
    return {name: arm.whole for name, arm in snapshot.arms.items()}, snapshot.sessions


def _check_no_overlap(state: State, arms: dict[str, Arm]) -> None:
    """A later snapshot replaces an earlier one. Over grades of our own it would lose some, or count some twice."""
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


def _arm(given: ArmSnapshot, remedy: str | None, now: float) -> Arm:
    if remedy == "reset" and any(impossible(_evidence(cell)) for cell in given.cells):
        return Arm(added=now)
    evidence = _mended(_evidence(given.whole), remedy)
    contexts = {key: _mended(_evidence(cell), remedy) for key, cell in given.contexts.items() if cell.grades}
    return Arm.inheriting(evidence, contexts, now, selections=evidence.grades, grade_sum=evidence.wins)


def _mended(evidence: Evidence, remedy: str | None) -> Evidence:
    if remedy is None or not impossible(evidence):
        return evidence
    successes, failures = max(evidence.successes, 0.0), max(evidence.failures, 0.0)
    scale = min(evidence.grades / (successes + failures or 1), 1.0) if remedy == "rescale" else 1.0
    return Evidence.of_posterior(successes * scale, failures * scale, evidence.grades, evidence.wins, evidence.last)
