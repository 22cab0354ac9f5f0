"""The [grade] table of selector.toml, which weighs a session's signals into one grade."""

import re
from collections.abc import Mapping
from typing import Literal

from selector.base.errors import Refused
from selector.base.validation import quoted
from selector.config.fields import as_table, at

Weights = dict[str, float | Literal["veto"]]

MAX_SIGNALS = 32
SIGNAL_NAME = re.compile(r"\w[\w.-]{0,63}")


def check_signal_name(name: str) -> None:
    if not SIGNAL_NAME.fullmatch(name):
        raise Refused(
            f"{quoted(name)} cannot name a signal; use up to 64 letters, digits, dots, dashes and underscores"
        )


def check_signals(signals: Mapping[str, float]) -> None:
    if len(signals) > MAX_SIGNALS:
        raise Refused(f"{len(signals):,} signals were given, and the limit is {MAX_SIGNALS}; send fewer")
    for name, value in signals.items():
        check_signal_name(name)
        if not 0 <= value <= 1:
            raise Refused(f"the signal {name} is {value!r}, which is outside [0, 1]; send a number from 0 to 1")


def read_weights(written: object) -> Weights:
    weights: Weights = {}
    for name, value in as_table(("grade",), written).items():
        with at("grade", name):
            check_signal_name(name)
            if len(weights) == MAX_SIGNALS:
                raise Refused(f"is over the limit of {MAX_SIGNALS} signals; remove some")
            is_weight = type(value) in (int, float) and 0 <= value <= 1e6
            if not (is_weight or value == "veto"):
                raise Refused(f'{quoted(value)} is no weight; give a number from 0 up, or "veto" for one that means 0')
            weights[name] = float(value) if is_weight else "veto"
    return weights


def weighed_grade(weights: Weights, signals: Mapping[str, float], plain: float | None) -> float | None:
    """Return the weighted mean of the signals that have come, or None if nothing that has a weight has.

    A plain grade stands in for the signals that have not come. A veto above 0 makes the grade 0.

    >>> weights = {"tests": 0.5, "review": 0.2, "merged": 0.3, "reverted": "veto"}
    >>> weighed_grade(weights, {"tests": 1, "merged": 0}, None), weighed_grade(weights, {"review": 0.5}, 1.0)
    (0.625, 0.9)
    >>> weighed_grade(weights, {"reverted": 1}, 1.0), weighed_grade(weights, {"reverted": 0}, None)
    (0.0, None)
    """
    if any(weights.get(name) == "veto" and value > 0 for name, value in signals.items()):
        return 0.0
    parts = [
        (weight, value)
        for name, weight in weights.items()
        if weight != "veto" and weight and (value := signals.get(name, plain)) is not None
    ]
    if not parts:
        return plain
    return round(sum(weight * value for weight, value in parts) / sum(weight for weight, _ in parts), 12)
