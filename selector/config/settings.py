"""A bandit's `Settings`, and `resolve`, which builds them from the contents of selector.toml."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal, Protocol

import msgspec
from msgspec import Struct

from selector.base import validation
from selector.base.errors import Refused
from selector.config.decay import DEFAULT_RATE, Decay, Scope
from selector.config.fields import BadSetting, as_table, at, check_keys, choice, duration, typed
from selector.config.ladder import LadderSettings, read_ladder
from selector.config.launch import Harness, Permissions, read_launch_settings
from selector.config.pools import Pool, read_pools
from selector.config.prices import Price
from selector.config.published import Score, read_published
from selector.config.sections import (
    AuditSettings,
    BreakerSettings,
    BudgetSettings,
    ExploreSettings,
    Metric,
    read_audit,
    read_breaker,
    read_budget,
    read_explore,
    read_metrics,
)
from selector.config.signals import Weights, read_weights

Kind = Literal["one-of", "many-of"]
Written = dict[str, Any]  # the settings as the user wrote them, before validation and defaults

DEFAULT_POLICY = "pooled"
DEFAULT_SCOPE: dict[Kind, Scope] = {"one-of": "per-arm", "many-of": "global"}


class PolicyDefaults(Protocol):
    """The settings whose defaults depend on the policy."""

    @property
    def default_decay_rate(self) -> float: ...

    @property
    def explores_by_default(self) -> bool: ...


class Limit(Struct, frozen=True, omit_defaults=True):
    """An arm is eligible where the context matches every key of `only` and no key of `never`."""

    only: dict[str, list[str]] = {}
    never: dict[str, list[str]] = {}

    def __str__(self) -> str:
        rules = (("limited to", self.only), ("barred from", self.never))
        phrases = [f"{verb} {key}={'|'.join(values)}" for verb, rule in rules for key, values in rule.items()]
        return " and ".join(phrases) or "not limited"


class Settings(Struct, frozen=True, kw_only=True):
    arms: list[str]
    kind: Kind = "one-of"
    policy: str = DEFAULT_POLICY
    decay: Decay
    expire_after: str = "24h"
    aliases: dict[str, str] = {}
    limits: dict[str, Limit] = {}
    explore: ExploreSettings = ExploreSettings()
    audit: AuditSettings = AuditSettings()
    cost_weight: float = 0.0
    budget: BudgetSettings = BudgetSettings()
    metrics: dict[str, Metric] = {}
    pools: dict[str, Pool] = {}
    breaker: BreakerSettings = BreakerSettings()
    harnesses: dict[str, Harness] = {}
    permissions: Permissions | None = None
    idle_timeout: str | None = None
    keep_transcripts: str | None = None
    prices: dict[str, Price] = {}
    published: dict[str, dict[str, Score]] = {}
    ladder: LadderSettings = LadderSettings()
    grade: Weights = {}

    def is_prepaid(self, arm: str) -> bool:
        arm = self.aliases.get(arm, arm)
        return any(pool.prepaid and pool.holds(arm) for pool in self.pools.values())

    @property
    def has_prepaid_pools(self) -> bool:
        return any(pool.prepaid for pool in self.pools.values())


def resolve(
    written: Written, policies: Mapping[str, PolicyDefaults], before: tuple[Written, Settings] | None = None
) -> Settings:
    """Validate what the user wrote and fill in the defaults.

    `before` is the previous version, as written and as resolved. A key that is unchanged keeps its earlier resolved
    value, so that a later release's defaults never change an existing bandit.
    """
    check_keys((), written, Settings)
    if before:
        old_written, old = before
        written = _with_old_defaults(written, old_written, msgspec.to_builtins(old))
    kind = choice(("kind",), written.get("kind", "one-of"), Kind)
    if before and kind != before[1].kind:
        raise BadSetting(("kind",), f"cannot change from {before[1].kind!r}; make another bandit with --bandit NAME")
    arms = _read_arms(written.get("arms"))
    policy = choice(("policy",), written.get("policy", DEFAULT_POLICY), list(policies))
    return Settings(
        arms=arms,
        kind=kind,
        policy=policy,
        explore=read_explore(written.get("explore", {}), auto=policies[policy].explores_by_default),
        audit=read_audit(written.get("audit", {})),
        decay=resolve_decay(written.get("decay", {}), kind, policies[policy]),
        cost_weight=_read_cost_weight(written.get("cost_weight", 0.0)),
        budget=read_budget(written.get("budget", {})),
        metrics=read_metrics(written.get("metrics", {})),
        pools=read_pools(written.get("pools", {})),
        breaker=read_breaker(written.get("breaker", {})),
        expire_after=duration(("expire_after",), written.get("expire_after", "24h")),
        aliases=_read_aliases(written.get("aliases", {}), arms),
        limits=_read_limits(written.get("limits", {})),
        published=read_published(written.get("published", {})),
        grade=read_weights(written.get("grade", {})),
        ladder=read_ladder(written.get("ladder", {})),
        **msgspec.structs.asdict(read_launch_settings(written)),
    )


def resolve_decay(written: object, kind: Kind, policy: PolicyDefaults) -> Decay:
    table = as_table(("decay",), {"scope": written} if isinstance(written, str) else written, Decay)
    default_scope = "time" if "half_life" in table else DEFAULT_SCOPE[kind]
    scope = choice(("decay", "scope"), table.get("scope", default_scope), Scope)
    takes = {"time": "half_life", "none": None}.get(scope, "rate")
    for key in table.keys() - {"scope", takes}:
        raise BadSetting(("decay", key), f"has no meaning under the scope {scope!r}; remove it")
    if scope == "none":
        return Decay(scope)
    if scope == "time":
        if "half_life" not in table:
            raise BadSetting(("decay",), 'decay by time needs a half-life, such as half_life = "30d"')
        return Decay(scope, half_life=duration(("decay", "half_life"), table["half_life"]))
    default_rate = policy.default_decay_rate if scope == "per-arm" else DEFAULT_RATE
    with at("decay", "rate"):
        return Decay(scope, rate=validation.check_rate(typed(table.get("rate", default_rate), float)))


def decay_warning(settings: Settings) -> str | None:
    """Return a warning if a one-of bandit uses global decay, or else None."""
    rate = settings.decay.rate
    if settings.kind != "one-of" or settings.decay.scope != "global" or rate is None or rate == 1:
        return None
    memory = 1 / (1 - rate)
    return (
        f"global decay on a one-of bandit: every grade decays every arm, so all the arms share {memory:,.0f}"
        f" effective observations. An arm with 5% of the sessions keeps about {memory / 20:,.1f}, however many it has"
        f" had, where per-arm decay lets it keep {memory:,.0f}. To fix: selector decay set per-arm"
    )


def _read_cost_weight(written: object) -> float:
    with at("cost_weight"):
        if not 0 <= (weight := typed(written, float)) <= 1e6:
            raise Refused(f"{weight} is out of range; give the grade that one dollar is worth, such as 0.05")
    return weight


def _with_old_defaults(written: Written, old_written: Written, old: Written) -> Written:
    """Return `written` with the previously resolved values filled in for the keys that have not changed."""
    if written.get("policy") != old_written.get("policy"):
        del old["explore"]["auto"]  # its default follows the policy
    del old["pools"]  # with its defaults filled in, a pool with no allowance would have a period
    del old["harnesses"]  # with its defaults filled in, a harness that uses its preset would have an empty command
    filled = written | {key: value for key, value in old.items() if written.get(key) == old_written.get(key)}
    for table in ("explore", "audit", "breaker"):
        if isinstance(new := written.get(table, {}), Mapping):
            defaults = {key: value for key, value in old[table].items() if key not in old_written.get(table, {})}
            filled[table] = defaults | dict(new)
    return filled


def _read_arms(written: object) -> list[str]:
    with at("arms"):
        if written is None or written == []:
            raise Refused('at least one arm is needed, as in arms = ["codex:gpt-5.4"]')
        arms = typed(written, list[str])
        if len(arms) > validation.MAX_ARMS:
            raise Refused(f"{len(arms):,} arms are listed, and the limit is {validation.MAX_ARMS:,}; split the bandit")
        for arm, count in Counter(map(validation.check_arm, arms)).items():
            if count > 1:
                raise Refused(f"{arm!r} is listed twice; remove one")
    return arms


def _read_aliases(written: object, arms: list[str]) -> dict[str, str]:
    aliases = as_table(("aliases",), written)
    for alias, arm in aliases.items():
        with at("aliases", alias):
            validation.check_arm(alias)
            if alias in arms:
                raise Refused("is listed under arms too; take it off that list to merge it")
            if typed(arm, str) in aliases:
                raise Refused(f"{arm!r} is an alias itself; name the arm that it stands for")
    return aliases


def _read_limits(written: object) -> dict[str, Limit]:
    limits = {}
    for arm, entry in as_table(("limits",), written).items():
        rules: dict[str, dict[str, list[str]]] = {}
        for rule, contexts in as_table(("limits", arm), entry, Limit).items():
            for key, values in as_table(("limits", arm, rule), contexts).items():
                with at("limits", arm, rule, key):
                    listed = typed([values] if isinstance(values, str) else values, list[str])
                    words = [validation.check_text("the value", validation.clean_word(value)) for value in listed]
                    if not words:
                        raise Refused("no value is listed; name at least one, or remove the key")
                    name = validation.check_text("the context key", validation.clean_word(key))
                    table = rules.setdefault(rule, {})
                    table[name] = list(dict.fromkeys(table.get(name, []) + words))
        limits[arm] = Limit(**rules)
    return limits
