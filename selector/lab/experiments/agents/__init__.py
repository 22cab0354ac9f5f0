"""Resolve agent names to the agent classes that an experiment can run."""

import math
from typing import Any

from selector.base.errors import Refused
from selector.base.validation import quoted, suggest
from selector.lab.experiments.agents import rules
from selector.lab.experiments.agents.base import Agent
from selector.lab.experiments.agents.daemon import Daemon
from selector.lab.experiments.models.base import Model
from selector.lab.experiments.models.beta import Beta
from selector.lab.experiments.models.linear import LinearGaussian, Logistic
from selector.lab.plugins import load_class
from selector.lab.policies import live_settings
from selector.policies import POLICIES

Named = str | type[Agent]

RULES: dict[str, type[Agent]] = {
    "uniform": rules.UniformAgent,
    "thompson": rules.ThompsonAgent,
    "top-two": rules.TopTwoAgent,
    "ucb": rules.UpperBound,
    "ei": rules.ExpectedImprovement,
    "budgeted-thompson": rules.BudgetedThompson,
    "d-optimal": rules.DOptimal,
}
MODELS: dict[str, type[Model]] = {"linear": LinearGaussian, "beta": Beta, "logistic": Logistic}
_FORMS = {"": "plain", "contextual-": "contextual", "deconfounded-": "deconfounded"}
_NAMES = {prefix + name: (rule, form) for prefix, form in _FORMS.items() for name, rule in RULES.items()}
_LARGEST_PARAMETER = {rules.TopTwoAgent: 1.0, rules.UpperBound: 100.0}


def agent_class(agent: Named, model: str | type[Model] | None = None) -> type[Agent]:
    """Return the class for [FORM-]RULE[:PARAMETER,model=MODEL,updates=N], daemon-POLICY[:DECAY] or FILE.py:CLASS."""
    base, attributes = (agent, {}) if isinstance(agent, type) else _parse_name(agent)
    if model is not None and base.model_class is Agent.model_class:
        attributes.setdefault("model_class", _model_class(model))
    return type(base.__name__, (base,), attributes)


def model_option(text: str) -> str | None:
    """Return the `model=` option in an agent's name, or None.

    >>> model_option("ucb:1,model=own.py:Own,updates=2"), model_option("ucb:1")
    ('model=own.py:Own', None)
    """
    return next((option for option in text.partition(":")[2].split(",") if option.startswith("model=")), None)


def _parse_name(text: str) -> tuple[type[Agent], dict[str, Any]]:
    name, colon, options = text.partition(":")
    if name.startswith("daemon-") and (settings := live_settings(text.removeprefix("daemon-"))):
        return Daemon, {"settings": settings}
    if name in _NAMES:
        rule, form = _NAMES[name]
        return rule, {"form": form, **dict(_parse_option(text, rule, option) for option in options.split(",") if colon)}
    if colon and ("." in name or options.isidentifier()):
        return load_class(text, Agent, ["assign"], ["design", "rng"]), {}
    known = [*_NAMES, *(f"daemon-{policy}" for policy in POLICIES)]
    raise Refused(f"there is no agent {quoted(text)}{suggest(name, known)} For your own, give FILE.py:CLASS.")


def _parse_option(text: str, rule: type[Agent], option: str) -> tuple[str, Any]:
    key, _, value = option.partition("=")
    if key == "model":
        return "model_class", _model_class(value)
    if key == "updates" and value.isdecimal() and len(value) < 12 and int(value):
        return key, int(value)
    largest = _LARGEST_PARAMETER.get(rule)
    try:
        parameter = float(option)
    except ValueError:
        parameter = math.nan
    if largest and 0 <= parameter <= largest:
        return "parameter", parameter
    number = f"a number from 0 to {largest:g}, " if largest else ""
    raise Refused(f"in the agent {quoted(text)}, {quoted(option)} should be {number}model=NAME, or updates=N from 1 up")


def _model_class(model: str | type[Model]) -> type[Model]:
    if not isinstance(model, str):
        return model
    if ":" in model:
        return load_class(model, Model, ["update", "belief"], ["design"])
    if model not in MODELS:
        raise Refused(f"there is no model {quoted(model)}{suggest(model, MODELS)} For your own, give FILE.py:CLASS.")
    return MODELS[model]
