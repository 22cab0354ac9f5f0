"""Imports past sessions and priors. Sessions are staged in short commits, and then activated in a single one."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from selector.base import validation
from selector.base.errors import Conflict, Refused
from selector.base.names import Context
from selector.base.times import DAY, iso
from selector.base.wording import command, counted, listed
from selector.engine.transaction import Transaction
from selector.health.audits.erased_context import erased_contexts
from selector.health.subject import Subject
from selector.model.batches import StagedImport
from selector.model.events import Graded, ImportBegan, Imported, PriorsSet, Selected, SessionStatus, Staged, session_of
from selector.model.findings import Finding
from selector.model.retries import Retry, TaskLessons
from selector.model.sessions import Session, grades_of
from selector.model.snapshots import Moment
from selector.model.state import State
from selector.operations.audit import report
from selector.operations.descriptions import summarise
from selector.operations.endings import Extras, grade_session, void_session
from selector.operations.messages import Change, Changed, Reply
from selector.operations.settings import edit
from selector.operations.signals import signal_session

MAX_CHUNK = 10_000
MAX_CHANGED = 100_000
MAX_WORTH = 1e6


class PastSession(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A session to import. With no `grades` it adds nothing, and retracts any grade from an earlier import."""

    id: str
    grades: dict[str, float] = {}
    occurred: Moment | None = None
    context: Context = {}
    cost: float | None = None
    metrics: dict[str, float] = {}
    task: str = ""  # if it was an attempt on a ladder
    retry: Retry | None = None


def _check_sessions(sessions: list[PastSession], limit: int) -> None:
    if len(sessions) > limit:
        raise Refused(f"{len(sessions):,} sessions are over the limit of {limit:,}; send fewer at once")
    if len({session.id for session in sessions}) < len(sessions):
        raise Refused("two of the sessions have one id; send each once")
    for arm in {arm for session in sessions for arm in session.grades}:
        validation.check_arm(arm)
    for pairs in {tuple(session.context.items()) for session in sessions}:
        if validation.clean_context(dict(pairs)) != dict(pairs) or not all(value for _, value in pairs):
            raise Refused(f"the context {validation.quoted(dict(pairs))} has empty or padded text; remove it")
    for session in sessions:
        validation.check_text("the session id", session.id)
        validation.check_text("the task id", session.task or "none")
        validation.check_cost(session.cost)
        validation.check_metrics(session.metrics)
        for grade in session.grades.values():
            validation.check_grade(grade)


class StageHistory(Change):
    """Stage the next chunk of past sessions, in time order. They have no effect until import/activate.

    `batch` comes from the previous reply. `snapshot` says what to do with sessions that an imported snapshot may
    already include. `digest` is the hash of a file whose sessions have no ids or times, and is used to detect a copy of
    that file.
    """

    sessions: list[PastSession]
    origin: str
    batch: int = 0
    snapshot: Literal["replace", "keep"] | None = None
    digest: str = ""
    preview: bool = False

    def verify(self) -> None:
        validation.check_text("the origin", self.origin)
        _check_sessions(self.sessions, MAX_CHUNK)


class ActivateHistory(Change):
    """Apply a staged batch atomically, along with corrections to the sessions that staging reported as changed."""

    origin: str
    batch: int = 0
    changed: list[PastSession] = []
    replace: list[str] = []  # arms whose snapshots this history replaces
    digest: str = ""
    lessons: TaskLessons | None = None

    def verify(self) -> None:
        validation.check_text("the origin", self.origin)
        validation.check_text("the digest", self.digest or "none")
        _check_sessions(self.changed, MAX_CHANGED)


class SetPriors(Change):
    """Replace arms' priors with these mean grades, each weighted as `worth` sessions."""

    means: dict[str, float]
    worth: float
    origin: str
    preview: bool = False

    def verify(self) -> None:
        validation.check_text("the origin", self.origin)
        if not 0 <= self.worth <= MAX_WORTH:
            raise Refused(f"a prior worth {self.worth:g} sessions is out of range; give 0 to {MAX_WORTH:,.0f}")
        for arm, mean in self.means.items():
            validation.check_arm(arm)
            validation.check_grade(mean)


class StagedHistory(Reply):
    batch: int  # 0 while nothing is staged
    new: int = 0
    known: int = 0
    in_snapshot: int = 0
    changed: list[str] = []  # ids
    replace: list[str] = []


class ActivatedHistory(Changed):
    new: int = 0
    regraded: int = 0
    retracted: int = 0
    findings: list[Finding] = []  # the audit's, on the contexts that decay has erased


def stage_history(tx: Transaction, request: StageHistory) -> StagedHistory:
    state, reply, fresh = tx.state, StagedHistory(request.batch), []
    if request.batch:
        _current_stage(state, request.batch)
    _check_no_copy(state, request)
    for past in request.sessions:
        _resolve_arms(state, past)
        session = tx.session(past.id)
        if session.status is not SessionStatus.UNKNOWN:
            _check_same_session(state, session, past, request.origin)
            if _has_changed(state, session, past):
                reply.changed.append(past.id)
            else:
                reply.known += bool(past.grades)
        elif (overlap := _arms_with_overlapping_snapshot(state, past)) and request.snapshot == "keep":
            reply.in_snapshot += 1
        elif past.grades:
            reply.replace += [arm for arm in overlap if arm not in reply.replace]
            fresh.append(past)
    _check_replaceable(state, reply.replace, request.snapshot == "replace")
    reply.new = len(fresh)
    if fresh and not request.preview:
        if not request.batch:
            tx.emit(ImportBegan(origin=request.origin))
            reply.batch = state.seq
        staged = _current_stage(state, reply.batch)
        for past in fresh:
            tx.emit(_staged_event(staged, past))
    return reply


def activate_history(tx: Transaction, request: ActivateHistory) -> ActivatedHistory:
    state = tx.state
    staged = _current_stage(state, request.batch) if request.batch else StagedImport(0, tx.now)
    replaced = [arm for arm in request.replace if arm in staged.arms and arm in state.arms]
    _check_replaceable(state, replaced, True)
    if request.batch:
        _check_ids_still_free(tx, request.batch)
    for past in request.changed:
        _resolve_arms(state, past)
    changed = [(each, past) for past in request.changed if _has_changed(state, each := tx.session(past.id), past)]
    changes = _add_arms(tx, [*staged.arms, *(arm for _, past in changed for arm in past.grades)])
    before = tx.posteriors(sorted(state.arms))
    if request.batch:
        event = Imported(
            origin=request.origin,
            digest=request.digest,
            arms=list(staged.arms),
            sessions=staged.rounds,
            replaced=replaced,
            lessons=request.lessons,
        )
        tx.emit(event)
        changes.append(summarise(event))
    results = Counter(_apply_correction(tx, session, past, request.origin) for session, past in changed)
    regraded, retracted = results["graded"] + results["amended"], results["retracted"]
    changes += [
        f"{verb} {counted(n, 'session')}" for verb, n in (("regraded", regraded), ("retracted", retracted)) if n
    ]
    moved = {arm: shift for arm, shift in tx.shifts(before).items() if shift.before != shift.after}
    erased = list(erased_contexts(Subject(state, tx.now))) if request.batch else []
    return ActivatedHistory(changes, moved, staged.rounds, regraded, retracted, report(state, erased, tx.now).findings)


def set_priors(tx: Transaction, request: SetPriors) -> Changed:
    tx = tx.dry_run() if request.preview else tx
    state, worth = tx.state, request.worth
    priors = {
        state.settings.aliases.get(name, name): (1 + worth * mean, 1 + worth * (1 - mean))
        for name, mean in request.means.items()
    }
    changes = _add_arms(tx, priors)
    priors = {arm: prior for arm, prior in priors.items() if prior != state.arms[arm].prior}
    before = tx.posteriors(priors)
    if priors:
        tx.emit(event := PriorsSet(arms=priors, worth=worth, origin=request.origin))
        changes.append(summarise(event))
    return Changed(changes, tx.shifts(before))


def _add_arms(tx: Transaction, names: Iterable[str]) -> list[str]:
    """Add the arms that the bandit has never had. A retired arm receives its history but stays retired."""
    new = [name for name in dict.fromkeys(names) if name not in tx.state.arms]
    return edit(tx, arms=[*tx.state.settings.arms, *new]).changes if new else []


def _resolve_arms(state: State, past: PastSession) -> None:
    if len(past.grades) > 1 and state.settings.kind == "one-of":
        raise Refused(f"session {past.id!r} has {len(past.grades)} arms, and a one-of bandit runs one; keep one")
    if aliases := state.settings.aliases:
        past.grades = {aliases.get(arm, arm): grade for arm, grade in past.grades.items()}


def _current_stage(state: State, batch: int) -> StagedImport:
    if state.stage is None or state.stage.batch != batch:
        raise Conflict(
            "this import was cancelled, by another import or by a change of decay or aliases, and none of it counts."
            " Repeat it."
        )
    return state.stage


def _staged_event(staged: StagedImport, past: PastSession) -> Staged:
    turns = {arm: staged.arms[arm].turns if arm in staged.arms else 0 for arm in past.grades}
    return Staged(
        id=past.id,
        batch=staged.batch,
        round=staged.rounds + 1,
        grades=[(arm, grade, turns[arm] + 1) for arm, grade in past.grades.items()],
        occurred=staged.began if past.occurred is None else min(past.occurred, staged.began),
        context=past.context,
        cost=past.cost,
        metrics=past.metrics,
        task=past.task,
        retry=past.retry,
    )


def _has_changed(state: State, session: Session, past: PastSession) -> bool:
    """Whether the session differs from what was last imported, so that a manual fix survives importing a file again."""
    if session.filed is None:
        return bool(past.grades) and session.status.awaits_grade
    if not isinstance(session.filed, Graded):
        return bool(past.grades)
    old = session.filed.outcome
    return (
        past.grades != grades_of(state, old)
        or (old.imported and past.context != old.context)
        or past.cost not in (None, old.cost)
        or not past.metrics.items() <= old.metrics.items()
    )


def _apply_correction(tx: Transaction, session: Session, past: PastSession, origin: str) -> str:
    if not past.grades:
        return void_session(tx, session, "bad-grade", True, origin=origin).result
    dropped = dict.fromkeys(session.outcome.context, "") if session.outcome and session.outcome.imported else {}
    extras = Extras(dropped | past.context, past.cost, past.metrics, origin, is_bulk=True)
    if session.signals and len(set(past.grades.values())) == 1:
        return signal_session(tx, session, list(past.grades), {}, max(past.grades.values()), True, extras).result
    return grade_session(tx, session, past.grades, True, extras).result


def _arms_with_overlapping_snapshot(state: State, past: PastSession) -> list[str]:
    """Return the session's arms whose imported snapshots may already include it."""
    arms = [name for name in past.grades if name in state.arms and state.arms[name].inherited]
    began = math.floor(past.occurred or 0.0)  # a snapshot may give its time in whole seconds
    return [name for name in arms if began <= state.arms[name].inherited_until]


def _check_replaceable(state: State, arms: list[str], wanted: bool) -> None:
    if arms and not wanted:
        until = iso(max(state.arms[arm].inherited_until for arm in arms))
        raise Conflict(
            f"an imported snapshot already holds the sessions of {listed(arms)} up to {until}, so this history would"
            " count twice. Say which to trust: --snapshot replace (the history), or --snapshot keep (the snapshot,"
            " and only the sessions after it)."
        )
    if learned := [arm for arm in arms if state.arms[arm].evidence.grades > state.arms[arm].inherited]:
        raise Conflict(
            f"{listed(learned)} has learned since its snapshot, which can no longer be taken out. Use --snapshot keep,"
            f" or import into a bandit of its own: {command('--bandit', 'NAME', 'import', 'FILE', '--add-arms')}"
        )


def _check_no_copy(state: State, request: StageHistory) -> None:
    for batch in state.batches.values() if request.digest else ():
        if batch.digest == request.digest and batch.origin != request.origin:
            raise Conflict(
                f"{request.origin} has the same rows as {batch.origin}, which is imported already. If they are other"
                " sessions, give them a column of ids or times."
            )


def _check_same_session(state: State, session: Session, past: PastSession, origin: str) -> None:
    """Refuse an id that another file used for a different session, as when two files both number their rows from 1."""
    filed = session.filed
    if not isinstance(filed, Graded) or not filed.outcome.imported or filed.origin == origin:
        return
    apart = None if past.occurred is None else abs(past.occurred - filed.outcome.occurred)
    other_arm = bool(past.grades) and past.grades.keys().isdisjoint(grades_of(state, filed.outcome))
    # Saving a file again may drop its seconds or its time zone.
    if other_arm if apart is None else apart > (60 if other_arm else DAY):
        raise Conflict(
            f"the id {past.id!r} seems to stand for another session in {filed.origin}, which had another"
            f" {'arm' if other_arm else 'time'}. If ids are only unique within a file, pass their column as"
            f" --map task=COLUMN. If this file corrects that one, name it {filed.origin} too."
        )


def _check_ids_still_free(tx: Transaction, batch: int) -> None:
    """Refuse the batch if a live session has taken one of its ids since it was staged."""
    for live in takewhile(lambda event: event.seq > batch, tx.history.latest(types=(Selected, Graded))):
        session_id = session_of(live) or ""
        if any(isinstance(event, Staged) and event.batch == batch for event in tx.history.session(session_id)):
            raise Conflict(f"session {session_id!r} was recorded during the import, so none of it counts. Repeat it.")
