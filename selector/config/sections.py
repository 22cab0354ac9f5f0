"""The [explore], [audit], [budget], [metrics] and [breaker] tables of selector.toml."""

import math
import re
import shlex
from collections.abc import Mapping

from msgspec import Struct, structs

from selector.base import validation
from selector.base.errors import Refused
from selector.base.times import parse_duration
from selector.config.fields import BadSetting, as_table, at, duration, fields_of
from selector.config.schedule import next_due

_HOOK_FORMATS = {
    "command": 'a command line, or a list of words in quotes, such as ["notify-send", "selector"]',
    "webhook": "a URL that starts with http:// or https://, with no spaces",
}


class ExploreSettings(Struct, frozen=True):
    auto: bool = False
    min_evidence: float = 10.0
    stale_after: str = "14d"
    share: float = 0.15
    tolerance: float = 0.05


class AuditSettings(Struct, frozen=True):
    schedule: str = "24h"
    command: list[str] = []
    webhook: str = ""
    hook_timeout: str = "30s"
    summary: str = "off"  # the schedule on which the hooks get a summary

    def public(self) -> "AuditSettings":
        """Return a copy with the hooks masked, since they often hold secrets."""
        hidden = "(set)"
        return structs.replace(self, command=[hidden] * bool(self.command), webhook=hidden * bool(self.webhook))


class BudgetSettings(Struct, frozen=True):
    """Spending limits in dollars per calendar day or month, in UTC.

    `session` caps one session. Each pick then reserves that much, which makes the other limits hard.
    """

    daily: float | None = None
    monthly: float | None = None
    session: float | None = None


class Metric(Struct, frozen=True):
    """`weight` is the grade that one unit is worth. `min` and `max` are guardrails on an arm's mean."""

    weight: float = 0.0
    min: float | None = None
    max: float | None = None


class BreakerSettings(Struct, frozen=True):
    """The circuit breaker, which trips after `failures` failures, or never if that is 0.

    The first pause lasts `backoff`, and each later one doubles, up to `longest`.
    """

    failures: int = 3
    backoff: str = "5m"
    longest: str = "6h"


def read_breaker(written: object) -> BreakerSettings:
    rule = BreakerSettings(**fields_of(("breaker",), written, BreakerSettings))
    if not 0 <= rule.failures <= 1000:
        raise BadSetting(
            ("breaker", "failures"), f"{rule.failures} is out of range; give 1 to 1000, or 0 for no breaker"
        )
    backoff, longest = (
        parse_duration(duration(("breaker", key), getattr(rule, key))) for key in ("backoff", "longest")
    )
    if backoff > longest:
        raise BadSetting(("breaker", "backoff"), f"is above longest, which is {rule.longest}; raise that too")
    return rule


def read_explore(written: object, auto: bool) -> ExploreSettings:
    fields = fields_of(("explore",), written, ExploreSettings)
    explore = ExploreSettings(fields.pop("auto", auto), **fields)
    duration(("explore", "stale_after"), explore.stale_after)
    for key, most in (("min_evidence", 10_000), ("share", 1), ("tolerance", 1)):
        if not 0 <= getattr(explore, key) <= most:
            raise BadSetting(
                ("explore", key), f"{getattr(explore, key)} is out of range; give a number from 0 to {most}"
            )
    return explore


def read_audit(written: object) -> AuditSettings:
    if isinstance(written, Mapping) and isinstance(line := written.get("command"), str):
        with at("audit", "command"):
            written = {**written, "command": _split_hook_command(line)}
    try:
        audit = AuditSettings(**fields_of(("audit",), written, AuditSettings))
    except BadSetting as error:
        if error.path[-1] in _HOOK_FORMATS:  # omit the value, since every caller sees the message
            raise BadSetting(error.path, f"should be {_HOOK_FORMATS[error.path[-1]]}") from None
        if error.path == ("audit",):
            raise BadSetting(error.path, "is not a table; write its keys under a line [audit]") from None
        raise
    if parse_duration(duration(("audit", "hook_timeout"), audit.hook_timeout)) > 3600:
        raise BadSetting(("audit", "hook_timeout"), "is over the limit of 1h; later hooks would wait that long")
    for key in ("schedule", "summary"):
        with at("audit", key):
            next_due(getattr(audit, key), 0.0)
    if audit.webhook and not re.fullmatch(r"https?://[!-~]+", audit.webhook):
        raise BadSetting(("audit", "webhook"), f"should be {_HOOK_FORMATS['webhook']}")
    return audit


def _split_hook_command(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise Refused(f'{str(error).lower()}; write it as a list, such as ["notify-send", "selector"]') from None


def read_budget(written: object) -> BudgetSettings:
    budget = BudgetSettings(**fields_of(("budget",), written, BudgetSettings))
    for key in ("daily", "monthly"):
        if (dollars := getattr(budget, key)) is not None and not 0 <= dollars < math.inf:
            raise BadSetting(("budget", key), f"{dollars} is out of range; give dollars, or remove the key")
    if budget.session is not None:
        if not 0 < budget.session <= validation.MAX_COST:
            raise BadSetting(("budget", "session"), f"{budget.session} is out of range; give dollars above 0")
        if any(limit and limit < budget.session for limit in (budget.daily, budget.monthly)):
            raise BadSetting(("budget", "session"), "it is above the budget, so no session could start; lower it")
    return budget


def read_metrics(written: object) -> dict[str, Metric]:
    metrics = {}
    for name, entry in as_table(("metrics",), written).items():
        metrics[name] = metric = Metric(**fields_of(("metrics", name), entry, Metric))
        with at("metrics", name):
            for key in metric.__struct_fields__:
                validation.check_metric(name, getattr(metric, key) or 0.0)
            if metric.min is not None and metric.max is not None and metric.min > metric.max:
                raise Refused("its min is above its max, which would bar every arm; swap them")
    return metrics
