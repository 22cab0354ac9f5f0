"""Computes a session's cost from the user's prices, or else the harness's own figure, or else list prices."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from selector.base.model_names import answers_to, same_model
from selector.base.wording import listed
from selector.config.prices import Price
from selector.harnesses.reading import Bill, Tokens
from selector.model.prices import list_price, user_price


class Cost(NamedTuple):
    dollars: float | None
    estimated: bool = False
    note: str | None = None


class Pricer(NamedTuple):
    """Prices a session's usage.

    `launched` holds the two names of the launched model: the one passed to the harness, and the one in the arm.
    """

    prices: Mapping[str, Price]
    launched: tuple[str, ...]

    def cost(self, bills: Iterable[Bill]) -> Cost:
        known, unknown = [], []
        for bill in bills:
            if (cost := self._cost_of(bill)).dollars is None:
                unknown += [self._names(model)[0] for model in bill.usage if self._price(model, bill.at) is None]
            else:
                known.append(cost)
        dollars = sum(cost.dollars or 0.0 for cost in known) if known else None
        if not unknown:
            return Cost(dollars, any(cost.estimated for cost in known))
        how = "leaves out its tokens" if dollars else "is unknown"
        models = listed(dict.fromkeys(model or "its model" for model in unknown))
        note = f"the cost {how}, as there is no price for {models}; give one under [prices] in selector.toml, 0 if free"
        return Cost(dollars or None, bool(dollars), note)

    def _cost_of(self, bill: Bill) -> Cost:
        """Return the cost of one bill. If a harness reports a cost of 0 for tokens that it used, it has no price."""
        used = {model: tokens for model, tokens in bill.usage.items() if any(tokens)}
        if not used:
            return Cost(bill.cost)
        has_user_price = any(map(self._user_price, used))
        if bill.cost and not (has_user_price or bill.price_unknown):
            return Cost(bill.cost, bill.estimated)
        priced = [_charge(price, tokens) for model, tokens in used.items() if (price := self._price(model, bill.at))]
        if len(priced) < len(used):
            return Cost(bill.cost or None, True)
        return Cost(sum(priced), sum(priced) > 0)

    def _names(self, model: str) -> tuple[str, ...]:
        if not model or any(same_model(model, name) for name in self.launched):
            return self.launched
        return (model, *(name for name in self.launched if answers_to(name, model)))

    def _price(self, model: str, at: float | None) -> Price | None:
        return self._user_price(model) or list_price(self._names(model)[0], at)

    def _user_price(self, model: str) -> Price | None:
        return user_price(self.prices, self._names(model))


def _charge(price: Price, tokens: Tokens) -> float:
    cached = (price.input if each is None else each for each in (price.cache_read, price.cache_write))
    return sum(rate * count for rate, count in zip((price.input, *cached, price.output), tokens, strict=True)) / 1e6
