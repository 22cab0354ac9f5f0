"""Says what a recovery or a restore keeps and loses."""

from collections.abc import Iterator, Mapping

from selector.base.times import iso
from selector.base.wording import counted, listed
from selector.engine.apply.standing import standing_of
from selector.model.rests import describe_scope
from selector.model.standing import Standing
from selector.model.state import State


def lost_grades(before: Mapping[str, int], after: State) -> Iterator[str]:
    for name, grades in before.items():
        if (missing := grades - (after.arms[name].evidence.grades if name in after.arms else 0)) > 0:
            yield f"{counted(missing, 'grade')} of {name}"


def beyond(standing: Standing, state: State | None = None) -> Iterator[str]:
    """Describe each part of the standing that the state lacks. With no state, that is all of it."""
    other = standing_of(state) if state else Standing()
    counted_on = {each.day: each.spent for each in other.spending}
    if gaps := {
        each.day: gap for each in standing.spending if (gap := each.spent - counted_on.get(each.day, 0)) > 1e-9
    }:
        yield f"${sum(gaps.values()):,.2f} of spend since {min(gaps)}, as budgets count it"
    for scope, rest in standing.rests.items():
        if other.rests.get(scope) != rest:
            yield f"the block on {describe_scope(scope)} until {iso(rest.until)}"
    if scopes := [describe_scope(scope) for scope in standing.breakers if scope not in other.breakers]:
        yield f"the failures that circuit breakers counted for {listed(scopes)}"
    for pool in sorted({*standing.usage, *standing.quotas}):
        if (standing.usage.get(pool), standing.quotas.get(pool)) != (other.usage.get(pool), other.quotas.get(pool)):
            yield f"the latest use of the pool {pool}"
    for silence in standing.silences:
        if silence not in other.silences:
            yield f"the silence of {silence.check} until {iso(silence.until)}"
    for arm, sessions in standing.orders.items():
        if sessions > other.orders.get(arm, 0):
            yield f"the order for {counted(sessions, 'more session')} of {arm}"
    if names := [name for name, costs in standing.logged.items() if other.logged.get(name) != costs]:
        yield f"the costs from the harnesses' logs for {listed(names)}"
