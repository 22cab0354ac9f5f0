"""Computes a session's cost from the user's prices, or else the harness's own figure, or else list prices."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from selector.base.model_names import answers_to, bare_name, provider_of, same_model
from selector.base.wording import listed
from selector.config.prices import Price
from selector.harnesses.reading import Bill, Tokens

# These providers run models on the user's own machine, so the list price of a model of that name does not apply.
_LOCAL_PROVIDERS = ("local", "ollama", "ollama_chat", "lmstudio", "lm_studio", "llama.cpp", "vllm", "hosted_vllm")
_FREE = ":free"  # OpenRouter's suffix for a free variant of a paid model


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
                unknown += [self._names(model)[0] for model in bill.usage if self._price(model) is None]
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
        priced = [_charge(price, tokens) for model, tokens in used.items() if (price := self._price(model))]
        if len(priced) < len(used):
            return Cost(bill.cost or None, True)
        return Cost(sum(priced), sum(priced) > 0)

    def _names(self, model: str) -> tuple[str, ...]:
        if not model or any(same_model(model, name) for name in self.launched):
            return self.launched
        return (model, *(name for name in self.launched if answers_to(name, model)))

    def _price(self, model: str) -> Price | None:
        return self._user_price(model) or list_price(self._names(model)[0])

    def _user_price(self, model: str) -> Price | None:
        """Return the user's price for the model, if any. A key without a provider prefix applies to all providers."""
        names = self._names(model)
        exact = [key for key in names if key in self.prices]
        alike = [key for key in self.prices if any(_key_matches(key, name) for name in names)]
        return next((self.prices[key] for key in exact + alike), None)


def _key_matches(key: str, model: str) -> bool:
    is_same_provider = provider_of(key) in (None, provider_of(model)) and key.endswith(_FREE) == model.endswith(_FREE)
    return is_same_provider and same_model(key, model)


def _charge(price: Price, tokens: Tokens) -> float:
    cached = (price.input if each is None else each for each in (price.cache_read, price.cache_write))
    return sum(rate * count for rate, count in zip((price.input, *cached, price.output), tokens, strict=True)) / 1e6


@lru_cache(maxsize=64)
def list_price(model: str) -> Price | None:
    """Return the model's list price from genai-prices, or None if it has none.

    The rates are those for a request of ordinary length, so that a session's total is not priced as one very long
    prompt.
    """
    provider, bare = provider_of(model), bare_name(model)
    if not bare or provider in _LOCAL_PROVIDERS or model.endswith(_FREE):
        return None
    from genai_prices import Usage, calc_price  # slow to import

    def per_million(name: str, seller: str | None, **tokens: int) -> float:
        return 1000 * float(calc_price(Usage(**tokens), name, provider_id=seller).total_price)

    guesses = [(model.partition("/")[2], provider)] if provider else [(model, None)]
    for name, seller in [*guesses, (bare, None), (f"claude-{bare}", None)]:
        with suppress(LookupError):
            return Price(
                input=per_million(name, seller, input_tokens=1000),
                output=per_million(name, seller, output_tokens=1000),
                cache_read=per_million(name, seller, input_tokens=1000, cache_read_tokens=1000),
                cache_write=per_million(name, seller, input_tokens=1000, cache_write_tokens=1000),
            )
    return None
