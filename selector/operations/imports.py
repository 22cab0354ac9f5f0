"""Imports past sessions and priors. Sessions are staged in short commits, and then activated in a single one."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from typing import Literal

from msgspec import Struct, structs

from selector.base import validation
from selector.base.errors import Conflict, Refused
from selector.base.names import Context
from selector.base.times import DAY, iso
from selector.base.wording import command, counted, listed
from selector.engine.transaction import Transaction
from selector.health.audits.erased_context import erased_contexts
from selector.health.subject import Subject
from selector.model.batches import ImportBatch, StagedImport
from selector.model.events import (
    FileMark,
    Graded,
    ImportBegan,
    Imported,
    PriorsSet,
    Selected,
    SessionStatus,
    Staged,
    session_of,
)
from selector.model.findings import Finding
from selector.model.guards import describe_misses, misses_in
from selector.model.retries import Retry, TaskLessons
from selector.model.sessions import Session, arms_of, fold, grades_of
from selector.model.snapshots import Moment
from selector.model.state import State
from selector.operations.audit import report
from selector.operations.descriptions import summarise
from selector.operations.endings import Extras, grade_session, void_session
from selector.operations.messages import Change, Changed, Reply
from selector.operations.same_session import Account, doubt_of_imported, doubt_of_live
from selector.operations.settings import edit
from selector.operations.signals import signal_session

MAX_CHUNK = 10_000
MAX_CHANGED = 100_000
MAX_WORTH = 1e6
_MAX_MARK = 8192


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
    earlier: list[Moment] = []  # the times of the rows with this id that the last one replaces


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

    A session that seems to be another than the one with its id is refused, unless `amend` is set. `places` has the
    paths whose sessions the file may regrade; without it, those of any file of its name. A request with no sessions
    gets the list of `files` that were imported.
    """

    sessions: list[PastSession]
    origin: str
    batch: int = 0
    snapshot: Literal["replace", "keep"] | None = None
    digest: str = ""
    preview: bool = False
    places: list[str] = []
    amend: bool = False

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
    mark: FileMark | None = None

    def verify(self) -> None:
        if self.mark and len(self.mark.place) + len(self.mark.checksum) > _MAX_MARK:
            raise Refused(f"the file's place and checksum are over {_MAX_MARK:,} characters; shorten them")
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


class EarlierFile(Struct):
    origin: str
    digest: str
    mark: FileMark


class StagedHistory(Reply):
    batch: int  # 0 while nothing is staged
    new: int = 0
    known: int = 0
    in_snapshot: int = 0
    changed: list[str] = []  # ids
    replace: list[str] = []
    live: int = 0  # of the known and the changed, those that began here and have no time to confirm it
    elsewhere: dict[str, int] = {}  # of the known, those that came from other files, by the file's name
    files: list[EarlierFile] = []  # oldest first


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
    if not request.sessions:
        reply.files = [EarlierFile(b.origin, b.digest, b.mark or FileMark()) for b in state.batches.values()]
    for past in request.sessions:
        _resolve_arms(state, past)
        events = tx.history.session(past.id)
        session = fold(past.id, tx.counted(events))
        if session.status is not SessionStatus.UNKNOWN:
            batches = (state.batches.get(event.batch) for event in events if isinstance(event, Staged))
            _match(state, session, next(filter(None, batches), None), past, request, reply)
        elif (overlap := _arms_with_overlapping_snapshot(state, past)) and request.snapshot == "keep":
            reply.in_snapshot += 1
        elif past.grades:
            reply.replace += [arm for arm in overlap if arm not in reply.replace]
            fresh.append(past)
    _check_replaceable(state, reply.replace, request.snapshot == "replace")
    reply.new = len(fresh)
    misses = misses_in(state, (past.context for past in request.sessions), (past.metrics for past in request.sessions))
    reply.warnings += describe_misses(state.settings, misses)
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
            mark=request.mark,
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
        return bool(past.grades) and session.status.lacks_grade
    if not isinstance(session.filed, Graded):
        return bool(past.grades)
    old = session.filed.outcome
    if not session.signals and (session.status is not SessionStatus.GRADED or session.outcome != old):
        # It was mended by hand, which a column that is only now being read must not undo.
        past = structs.replace(
            past,
            context={key: value for key, value in past.context.items() if key in old.context},
            cost=None if old.cost is None else past.cost,
            metrics={name: value for name, value in past.metrics.items() if name in old.metrics},
        )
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
    is_known = any((b.digest, b.origin) == (request.digest, request.origin) for b in state.batches.values())
    for batch in state.batches.values() if request.digest and not is_known else ():
        if batch.digest == request.digest and batch.origin != request.origin:
            raise Conflict(
                f"{request.origin} has the same rows as {batch.origin}, which is imported already. If they are other"
                " sessions, name them with --run NAME."
            )


def _match(
    state: State,
    session: Session,
    batch: ImportBatch | None,
    past: PastSession,
    request: StageHistory,
    reply: StagedHistory,
) -> None:
    """Count a row as changed or known, or refuse it if the session with its id seems to be another one."""
    is_changed = _has_changed(state, session, past)
    row = Account(past.grades, [] if past.occurred is None else [past.occurred, *past.earlier], past.cost, past.metrics)
    filed = session.filed
    old = filed.outcome if isinstance(filed, Graded) else session.outcome
    if batch and filed and old and old.imported:
        is_same_file = _is_same_file(batch, filed.origin, request)
        times = [] if old.occurred == batch.began else [old.occurred]
        record = Account(grades_of(state, old), times, old.cost, old.metrics)
        doubt = doubt_of_imported(past.id, record, row, is_same_file, is_changed)
        is_namesake = filed.origin == request.origin and not is_same_file and batch.mark and batch.mark.place
        name = batch.mark.place.partition(":")[2] if batch.mark and is_namesake else filed.origin
        where = f"in {name}"
        if past.grades and not (is_same_file or is_changed or any(time % DAY for time in row.times)):
            reply.elsewhere[name] = reply.elsewhere.get(name, 0) + 1
    else:
        doubt = doubt_of_live(arms_of(state, session), session.decision.at if session.decision else None, row)
        if filed and not is_changed:  # the user has settled that before
            doubt = None
        elif filed and old and filed.origin != request.origin:
            record = Account(grades_of(state, old), [], old.cost, old.metrics)
            doubt = doubt or doubt_of_imported(past.id, record, row, False, True)
        where = "that began here"
        reply.live += bool(past.grades) and not filed and not (row.times and session.decision)
    if doubt and not request.amend:
        raise Conflict(
            f"a row of {request.origin} seems to stand for another session {where}, which has the same id or task"
            f" ({past.id!r}) but {doubt}. Nothing was imported. If these are other sessions, give them a name of their"
            " own with --run NAME. If they correct the earlier ones, pass --amend."
        )
    if is_changed:
        reply.changed.append(past.id)
    else:
        reply.known += bool(past.grades)


def _is_same_file(batch: ImportBatch, last_origin: str, request: StageHistory) -> bool:
    """Whether the request's file is the one that last wrote a session. Where no path is on record, its name decides."""
    if last_origin != request.origin:
        return False
    if batch.origin != last_origin or batch.mark is None or not request.places:
        return True
    return bool(batch.mark.place) and batch.mark.place in request.places


def _check_ids_still_free(tx: Transaction, batch: int) -> None:
    """Refuse the batch if a live session has taken one of its ids since it was staged."""
    for live in takewhile(lambda event: event.seq > batch, tx.history.latest(types=(Selected, Graded))):
        session_id = session_of(live) or ""
        if any(isinstance(event, Staged) and event.batch == batch for event in tx.history.session(session_id)):
            raise Conflict(f"session {session_id!r} was recorded during the import, so none of it counts. Repeat it.")
