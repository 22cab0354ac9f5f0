"""`amend`: regrade or retract many sessions at once, for example after a grader turns out to be broken."""

import math
from collections import Counter
from collections.abc import Iterator

from selector.base import validation
from selector.base.errors import NotFound, Refused
from selector.base.names import split_arm
from selector.base.times import parse_moment
from selector.base.validation import quoted, suggest
from selector.engine.transaction import Transaction
from selector.model.events import Graded, SessionStatus
from selector.model.posteriors import Posterior, Shift
from selector.model.sessions import Session, grades_of
from selector.model.state import State
from selector.operations.endings import NO_EXTRAS, Extras, arms_to_grade, grade_session, known_session, void_session
from selector.operations.messages import Change, Reply, check_grades

_SAMPLE_SIZE = 10

Correction = tuple[Session, dict[str, float]]  # a session and its new grades; empty grades retract it


class Amend(Change):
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


def amend(tx: Transaction, request: Amend) -> Amended:
    corrections = list(
        _corrections_by_id(tx, request.grades) if request.grades is not None else _corrections_by_filter(tx, request)
    )
    tx = tx if request.apply else tx.dry_run()
    before = tx.posteriors(tx.state.arms)
    extras = NO_EXTRAS._replace(is_bulk=request.grades is None)
    results = {session.id: _apply_correction(tx, session, grades, extras) for session, grades in corrections}
    counts = Counter(results.values())
    return Amended(
        applied=request.apply,
        regraded=counts["amended"] + counts["graded"],
        retracted=counts["retracted"],
        unchanged=counts["unchanged"],
        sample=[session_id for session_id, result in results.items() if result != "unchanged"][:_SAMPLE_SIZE],
        arms={arm: shift for arm, shift in tx.shifts(before).items() if _has_changed(shift.before, shift.after)},
    )


def _has_changed(before: Posterior, after: Posterior) -> bool:
    return not (math.isclose(before.alpha, after.alpha) and math.isclose(before.beta, after.beta))


def _apply_correction(tx: Transaction, session: Session, grades: dict[str, float], extras: Extras) -> str:
    if grades:
        return grade_session(tx, session, grades, True, extras).result
    if session.status is not SessionStatus.GRADED:
        return "unchanged"
    return void_session(tx, session, "bad-grade", amend=True).result


def _corrections_by_id(tx: Transaction, grades: dict[str, float | None]) -> Iterator[Correction]:
    for session_id, grade in grades.items():
        session = known_session(tx, session_id)
        yield session, {} if grade is None else dict.fromkeys(arms_to_grade(tx.state, session), grade)


def _corrections_by_filter(tx: Transaction, request: Amend) -> Iterator[Correction]:
    state = tx.state
    arms = _chosen_arms(state, request)
    since = parse_moment(request.since, tx.now) if request.since is not None else -math.inf
    until = parse_moment(request.until, tx.now) if request.until is not None else math.inf
    if since >= until:
        raise Refused("the time span is empty; --since must come before --until")
    candidates = {
        event.id: None
        for event in tx.counted(tx.history.events())
        if isinstance(event, Graded)
        and since <= event.outcome.occurred < until
        and not arms.isdisjoint(grades_of(state, event.outcome))
    }
    for session in map(tx.session, candidates):
        if (
            session.status is not SessionStatus.GRADED
            or not session.outcome
            or not since <= session.outcome.occurred < until
        ):
            continue
        grades = grades_of(state, session.outcome)
        if hit := [arm for arm in grades if arm in arms]:
            others = {arm: grade for arm, grade in grades.items() if arm not in arms}
            yield session, others if request.grade is None else others | dict.fromkeys(hit, request.grade)


def _chosen_arms(state: State, request: Amend) -> set[str]:
    arms = set(map(state.known_arm, request.arms)) or set(state.arms)
    if request.harness is None:
        return arms
    harnesses = {harness for arm in arms if (harness := split_arm(arm)[0])}
    if request.harness not in harnesses:
        raise NotFound(f"no such arm has the harness {quoted(request.harness)}{suggest(request.harness, harnesses)}")
    return {arm for arm in arms if split_arm(arm)[0] == request.harness}
