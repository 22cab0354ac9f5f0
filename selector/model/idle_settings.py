"""Warns of the settings that do nothing, as far as that can be told without waiting for sessions."""

from collections.abc import Iterator

from selector.base.likeness import likeness
from selector.base.model_names import answers_to, bare_name, same_model, split_effort
from selector.base.names import split_arm
from selector.base.validation import quoted
from selector.config.launch import unused_table_warnings
from selector.config.sections import Metric
from selector.model.guards import describe_misses, recorded_misses
from selector.model.near_misses import published_warnings
from selector.model.prices import user_price
from selector.model.state import State


def idle_setting_warnings(state: State) -> list[str]:
    settings = state.settings
    return [
        *unused_table_warnings(settings.harnesses, state.arms),
        *published_warnings(settings),
        *describe_misses(settings, recorded_misses(state)),
        *_misnamed_prices(state),
        *(
            f"the metric {quoted(name)} under [metrics] has no weight, min or max, so it does nothing"
            for name, rule in settings.metrics.items()
            if rule == Metric()
        ),
        *(
            f"the pool {quoted(name)} has only retired arms, so it does nothing"
            for name, pool in settings.pools.items()
            if not any(map(pool.holds, settings.arms))
        ),
        *(
            f"ladder.pin has {arm}, which is retired, so that rung is passed over"
            for arm in dict.fromkeys(settings.ladder.pin)
            if settings.aliases.get(arm, arm) not in settings.arms
        ),
    ]


def unused_prices(state: State) -> list[str]:
    """Return the keys of [prices] that fit no arm's model. A harness may still use such a model for side tasks."""
    if not (prices := state.settings.prices):
        return []
    models = {_model_of(arm) for arm in (*state.arms, *state.settings.aliases)}
    families = [model for model in models if not any(map(str.isdigit, model))]
    return [
        key
        for key, price in prices.items()
        if not user_price({key: price}, list(models))
        and (key in state.arms or not any(answers_to(family, key) for family in families))
    ]


def _misnamed_prices(state: State) -> Iterator[str]:
    settings = state.settings
    for key in unused_prices(state):
        written = {key, split_effort(key)[0], _model_of(key)}  # people also write the whole arm
        for model in dict.fromkeys(map(_model_of, settings.arms)):
            is_near = any(same_model(each, model) or likeness(bare_name(each), bare_name(model)) for each in written)
            if is_near and not user_price(settings.prices, [model]):
                yield f"{quoted(key)} under [prices] is no arm's model, so it is not used; did you mean {model!r}?"
                break


def _model_of(arm: str) -> str:
    return split_effort(split_arm(arm)[1] or arm)[0]
