"""`amend`: regrade or retract many sessions at once, for example after a grader turns out to be broken."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from selector.base import validation
from selector.base.errors import NotFound, Refused
from selector.base.heartbeat import beating
from selector.base.names import split_arm
from selector.base.times import parse_moment
from selector.base.validation import quoted, suggest
from selector.engine.transaction import Transaction
from selector.model.events import Configured, Graded, Imported, SessionStatus, Voided, session_of
from selector.model.posteriors import Posterior, Shift
from selector.model.sessions import Session, grades_of
from selector.model.state import State
from selector.operations.drafts import Draft, draft_of, drafted, trial
from selector.operations.endings import NO_EXTRAS, arms_to_grade, grade_session, known_session, void_session
from selector.operations.messages import Change, Reply, check_grades

_SAMPLE_SIZE = 10

Correction = tuple[Session, dict[str, float]]  # a session and its new grades; empty grades retract it
Settled = Graded | Voided | Literal["unchanged"]  # what a correction came to


class Amend(Change, dict=True):
    """Regrade or retract many sessions. Nothing changes unless `apply` is set."""

    arms: list[str] = []
    harness: str | None = None
    since: str | None = None
    until: str | None = None
    grade: float | None = None
    retract: bool = False
    grades: dict[str, float | None] | None = None  # by session id; null retracts
    apply: bool = False

    def verify(self) -> None:
        if [self.grade is not None, self.retract, self.grades is not None].count(True) != 1:
            raise Refused("say what to do, in one way: give a new grade, or retract, or give a file of grades")
        for name in ("since", "until", "harness"):
            if (text := getattr(self, name)) is not None:
                validation.check_text(f"--{name}", text)
        filtered = bool(self.arms or self.harness or self.since or self.until)
        if filtered == (self.grades is not None):
            raise Refused("say which sessions, in one way: by arm, harness and time span, or by a file of grades")
        for grade in (self.grade, *(self.grades or {}).values()):
            check_grades(grade)


class Amended(Reply):
    applied: bool
    regraded: int
    retracted: int
    unchanged: int
    sample: list[str]  # the first few of the sessions that change
    arms: dict[str, Shift]


class _AmendDraft(Struct):
    """The work of a draft: the sessions to correct, each with what that comes to, or None if the writer must say."""

    now: float  # what a time such as 3d is counted from
    sessions: dict[str, Settled | None] = {}


class _Filter(NamedTuple):
    arms: set[str]
    since: float
    until: float


def amend(tx: Transaction, request: Amend) -> Amended:
    tx = tx if request.apply else trial(tx)
    before = tx.posteriors(tx.state.arms)
    steps = _steps(tx, request, *_current_plan(tx, request))
    results = {session_id: _take_step(tx, request, step) for session_id, step in beating(steps)}
    counts = Counter(results.values())
    return Amended(
        applied=request.apply,
        regraded=counts["amended"] + counts["graded"],
        retracted=counts["retracted"],
        unchanged=counts["unchanged"],
        sample=[session_id for session_id, result in results.items() if result != "unchanged"][:_SAMPLE_SIZE],
        arms={arm: shift for arm, shift in tx.shifts(before).items() if _has_changed(shift.before, shift.after)},
    )


def draft_amend(tx: Transaction, request: Amend) -> Draft:
    """Find the sessions and work out their events, which leaves the writer only to apply and store them."""
    run, plan = trial(tx), _AmendDraft(tx.now)
    for session_id, step in _steps(run, request, _AmendDraft(tx.now), 0):
        if _take_step(run, request, step) == "unchanged":
            plan.sessions[session_id] = "unchanged"
            continue
        event = run.events.pop()
        assert isinstance(event, Graded | Voided)
        # An arm's first grade for a session takes the next place on its decay clock, which only the writer knows.
        is_new = isinstance(event, Graded) and any(each.place.seq == event.seq for each in event.outcome.credits)
        plan.sessions[session_id] = None if is_new else event
    return draft_of(tx, plan)


def _current_plan(tx: Transaction, request: Amend) -> tuple[_AmendDraft, int]:
    """Return what still holds of the request's draft, and the last event that it covers."""
    if not (found := drafted(tx, request, _AmendDraft)):
        return _AmendDraft(tx.now), 0
    plan, seq = found
    for event in tx.history.events(seq):
        if isinstance(event, Configured | Imported):  # arms may have merged, or earlier sessions begun to count
            return _AmendDraft(tx.now), 0
        if (session_id := session_of(event)) and session_id in plan.sessions:
            plan.sessions[session_id] = None
    return plan, seq


def _steps(
    tx: Transaction, request: Amend, plan: _AmendDraft, after: int
) -> Iterable[tuple[str, Settled | Correction]]:
    if request.grades is None:
        return _steps_by_filter(tx, _filter_of(tx.state, request, plan.now), request.grade, plan, after)
    # A list, so that an unknown id refuses the request before anything is emitted.
    return [
        (session_id, plan.sessions.get(session_id) or _correction_by_id(tx, session_id, grade))
        for session_id, grade in request.grades.items()
    ]


def _take_step(tx: Transaction, request: Amend, step: Settled | Correction) -> str:
    if isinstance(step, str):
        return step
    if not isinstance(step, tuple):
        tx.emit(step)
        return "retracted" if isinstance(step, Voided) else "amended" if step.replaces else "graded"
    session, grades = step
    if grades:
        return grade_session(tx, session, grades, True, NO_EXTRAS._replace(is_bulk=request.grades is None)).result
    if session.status is not SessionStatus.GRADED:
        return "unchanged"
    return void_session(tx, session, "bad-grade", amend=True).result


def _has_changed(before: Posterior, after: Posterior) -> bool:
    return not (math.isclose(before.alpha, after.alpha) and math.isclose(before.beta, after.beta))


def _correction_by_id(tx: Transaction, session_id: str, grade: float | None) -> Correction:
    session = known_session(tx, session_id)
    return session, {} if grade is None else dict.fromkeys(arms_to_grade(tx.state, session), grade)


def _steps_by_filter(
    tx: Transaction, wanted: _Filter, new_grade: float | None, plan: _AmendDraft, after: int
) -> Iterator[tuple[str, Settled | Correction]]:
    state, (arms, since, until) = tx.state, wanted
    candidates = plan.sessions | {
        event.id: None
        for event in tx.counted(tx.history.events(after))
        if isinstance(event, Graded)
        and since <= event.outcome.occurred < until
        and not arms.isdisjoint(grades_of(state, event.outcome))
    }
    for session_id, settled in candidates.items():
        if settled:
            yield session_id, settled
            continue
        session = tx.session(session_id)
        if session.status is SessionStatus.GRADED and session.outcome and since <= session.outcome.occurred < until:
            grades = grades_of(state, session.outcome)
            if hit := [arm for arm in grades if arm in arms]:
                others = {arm: grade for arm, grade in grades.items() if arm not in arms}
                yield session_id, (session, others if new_grade is None else others | dict.fromkeys(hit, new_grade))


def _filter_of(state: State, request: Amend, now: float) -> _Filter:
    arms = _chosen_arms(state, request)
    since = parse_moment(request.since, now) if request.since is not None else -math.inf
    until = parse_moment(request.until, now) if request.until is not None else math.inf
    if since >= until:
        raise Refused("the time span is empty; --since must come before --until")
    return _Filter(arms, since, until)


def _chosen_arms(state: State, request: Amend) -> set[str]:
    arms = set(map(state.known_arm, request.arms)) or set(state.arms)
    if request.harness is None:
        return arms
    harnesses = {harness for arm in arms if (harness := split_arm(arm)[0])}
    if request.harness not in harnesses:
        raise NotFound(f"no such arm has the harness {quoted(request.harness)}{suggest(request.harness, harnesses)}")
    return {arm for arm in arms if split_arm(arm)[0] == request.harness}
