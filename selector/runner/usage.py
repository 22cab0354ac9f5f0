"""Adds a session's usage to its ending: the cost, the tokens, the quota and the model that answered."""

from selector.base.model_names import answers_to, same_model, split_effort
from selector.base.names import split_arm
from selector.base.validation import MAX_COST, MAX_METRIC, MAX_NAME
from selector.config.launch import LaunchSettings, launch_entry
from selector.harnesses.costs import Pricer
from selector.harnesses.reading import Reading
from selector.runner.ending import Ending
from selector.runner.output import printable


def add_usage(ending: Ending, reading: Reading, settings: LaunchSettings, arm: str) -> None:
    """Add the session's usage, and the model that answered, to the ending. `arm` is empty if it is unknown."""
    entry, named = launch_entry(settings.harnesses, arm), split_arm(arm)[1] or ""
    launched = entry.model_name(named), split_effort(named)[0]
    cost = Pricer(settings.prices, launched).cost(reading.bills.values())
    if cost.dollars is not None and cost.dollars <= MAX_COST and (reading.tokens or cost.dollars or not ending.worked):
        ending.cost, ending.estimated = cost.dollars, cost.estimated
    elif ending.worked and reading.recognised and not cost.note:
        ending.cost_note = "the cost is unknown, as the harness reported neither dollars nor tokens"
    ending.cost_note = ending.cost_note or cost.note
    if reading.tokens is not None and reading.tokens <= MAX_METRIC:
        ending.metrics["tokens"] = reading.tokens
    ending.logs = [log] if (log := printable(reading.session, MAX_NAME)) else []
    ending.quotas = list(reading.quotas.values())
    if served := _substitute_model(reading, launched if named else ()):
        # The bandit may not know this machine's names for models.
        ending.served = next((own for own, given in entry.models.items() if same_model(given, served)), served)
    if ending.reason == "denied":
        ending.notes.append(_permissions_advice(settings))


def _substitute_model(reading: Reading, launched: tuple[str, ...]) -> str | None:
    """Return the model that gave most of the answers, or None if that is the model that was launched."""
    answers = [model for model, count in reading.answers.most_common() if model and count]
    candidates = answers if reading.answers_include_helpers else answers[:1]
    if not answers or any(answers_to(name, model) for name in launched for model in candidates):
        return None
    return printable(answers[0], MAX_NAME) or None


def _permissions_advice(settings: LaunchSettings) -> str:
    if settings.permissions is None:
        return 'selector.toml sets no `permissions`; to let harnesses change this folder, add permissions = "edit"'
    if settings.permissions == "edit":
        return 'if the task needs more than permissions = "edit" allows, give the harness `args`, or set it to "full"'
    return 'even with permissions = "full", a harness heeds its own settings; look at those, and at its `args`'
