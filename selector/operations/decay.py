"""`decay set` and `decay apply`: change the decay rule, or decay some arms once."""

import msgspec

from selector.base import validation
from selector.base.errors import Refused
from selector.config.decay import Decay, Scope
from selector.config.settings import Settings, resolve_decay
from selector.engine.transaction import Transaction
from selector.model.events import Decayed
from selector.operations.arms import fade, known_arms
from selector.operations.messages import Change, Changed
from selector.operations.settings import edit
from selector.policies import POLICIES


class RuleChange(Change):
    scope: Scope | None = None
    rate: float | None = None
    half_life: str | None = None

    @property
    def names_rule(self) -> bool:
        return (self.scope, self.rate, self.half_life) != (None, None, None)


class SetDecay(RuleChange):
    """Change the decay rule from now on. Existing evidence keeps its current weight."""

    def verify(self) -> None:
        if not self.names_rule:
            raise Refused("no rule was given; name a scope, a rate or a half-life")


class ApplyDecay(Change):
    """Decay some arms, or all of them, once."""

    arms: list[str] = []
    all: bool = False
    rate: float | None = None

    def verify(self) -> None:
        if bool(self.arms) == self.all:
            raise Refused("say what to decay, in one way: some arms (--arm A), or all of them (--all)")
        if self.rate is not None:
            validation.check_rate(self.rate)


def set_decay(tx: Transaction, request: SetDecay) -> Changed:
    return write_decay(tx, chosen_decay(tx.state.settings, request))


def write_decay(tx: Transaction, rule: Decay) -> Changed:
    return edit(tx, decay=msgspec.to_builtins(rule))


def chosen_decay(settings: Settings, request: RuleChange) -> Decay:
    """Return the rule that the request asks for. Omitted values stay as they were, if the new scope uses them."""
    old = settings.decay
    given = {key: getattr(request, key) for key in old.__struct_fields__ if getattr(request, key) is not None}
    if request.half_life is None and old.rate is not None:
        given.setdefault("scope", old.scope)
    if given.get("scope") in ("per-arm", "global") and old.rate is not None:
        given.setdefault("rate", old.rate)
    if given.get("scope") == "time" and old.half_life is not None:
        given.setdefault("half_life", old.half_life)
    return resolve_decay(given, settings.kind, POLICIES[settings.policy])


def apply_decay(tx: Transaction, request: ApplyDecay) -> Changed:
    state = tx.state
    rate = request.rate or state.settings.decay.rate
    if rate is None:
        raise Refused(f"this bandit's decay ({state.settings.decay}) has no rate; give one, as in --rate 0.9")
    return fade(tx, Decayed(arms=list(state.arms) if request.all else known_arms(state, request.arms), rate=rate))
