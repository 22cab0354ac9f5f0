"""Takes a bandit's standing out of one state, and puts it into the state of a new ledger."""

from copy import deepcopy
from datetime import date, timedelta

from msgspec.structs import replace

from selector.engine.apply.usage import follow_settings
from selector.model.days import Day
from selector.model.standing import DaySpend, Standing
from selector.model.state import State

_EPOCH = date(1970, 1, 1)


def standing_of(state: State) -> Standing:
    return Standing(
        spending=[
            DaySpend(_EPOCH + timedelta(number), day.spent, day.spent_by, day.unpriced)
            for number, day in sorted(state.days.items())
            if day.spent or day.unpriced
        ],
        rests={scope: rest for scope, rest in state.rests.items() if rest.until > state.at},
        breakers=state.breakers,
        usage=state.usage,
        quotas=state.quotas,
        silences=[silence for silence in state.silences if silence.until > state.at],
        orders=state.orders,
        logged=state.logged,
        imports=state.imports,
        context_keys=state.context_keys,
    )


def resume(state: State, standing: Standing) -> None:
    given = deepcopy(standing)  # the state changes in place, and an event must not
    state.days = {
        (each.day - _EPOCH).days: Day(each.spent, each.unpriced, spent_by=each.spent_by) for each in given.spending
    }
    # A breaker counts in pick numbers, which start again with the ledger.
    state.breakers = {scope: replace(each, failed=0, tripped=0, probe=None) for scope, each in given.breakers.items()}
    state.rests, state.usage, state.quotas, state.silences = given.rests, given.usage, given.quotas, given.silences
    state.orders = {arm: sessions for arm, sessions in given.orders.items() if arm in state.settings.arms}
    state.logged, state.imports, state.context_keys = given.logged, given.imports, given.context_keys
    follow_settings(state)
