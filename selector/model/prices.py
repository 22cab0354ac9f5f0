"""Looks up a model's price for tokens: the user's own, or its list price."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from selector.base.model_names import bare_name, provider_of, same_model
from selector.config.prices import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

# These providers run models on the user's own machine, so the list price of a model of that name does not apply.
_LOCAL_PROVIDERS = ("local", "ollama", "ollama_chat", "lmstudio", "lm_studio", "llama.cpp", "vllm", "hosted_vllm")
_FREE = ":free"  # OpenRouter's suffix for a free variant of a paid model


def user_price(prices: Mapping[str, Price], names: Sequence[str]) -> Price | None:
    """Return the user's price for the model with these names. A key with no provider applies to all providers."""
    exact = [key for key in names if key in prices]
    alike = [key for key in prices if any(_key_matches(key, name) for name in names)]
    return next((prices[key] for key in exact + alike), None)


def _key_matches(key: str, model: str) -> bool:
    is_same_provider = provider_of(key) in (None, provider_of(model)) and key.endswith(_FREE) == model.endswith(_FREE)
    return is_same_provider and same_model(key, model)


def list_price(model: str, at: float | None = None) -> Price | None:
    """Return the model's list price from genai-prices, at a past time or else now, or None if it has none.

    The rates are those for a request of ordinary length, so that a session's total is not priced as one very long
    prompt.
    """
    listing, now = _listing(model), time.time()
    return listing.price(now if at is None else max(0.0, min(now, at))) if listing else None


class _Listing:
    """One model's list prices, which change on some dates, and for a few models by the hour."""

    def __init__(self, model: "ModelInfo") -> None:
        self._model = model
        self._prices: dict[int, Price] = {}  # by the identity of the rates, which `model` keeps alive

    def price(self, at: float) -> Price:
        rates = self._model.get_prices(datetime.fromtimestamp(at, UTC))
        if id(rates) not in self._prices:
            self._prices[id(rates)] = _price_from(rates)  # too slow to repeat for each reply in a log
        return self._prices[id(rates)]


@lru_cache(maxsize=1024)
def _listing(model: str) -> _Listing | None:
    provider, bare = provider_of(model), bare_name(model)
    if not bare or provider in _LOCAL_PROVIDERS or model.endswith(_FREE):
        return None
    from genai_prices import Usage, calc_price  # slow to import

    guesses = [(model.partition("/")[2], provider)] if provider else [(model, None)]
    for name, seller in [*guesses, (bare, None), (f"claude-{bare}", None)]:
        with suppress(LookupError):
            return _Listing(calc_price(Usage(input_tokens=1000), name, provider_id=seller).model)
    return None


def _price_from(rates: "ModelPrice") -> Price:
    from genai_prices import Usage

    def per_million(**tokens: int) -> float:
        return 1000 * float(rates.calc_price(Usage(**tokens))["total_price"])

    return Price(
        input=per_million(input_tokens=1000),
        output=per_million(output_tokens=1000),
        cache_read=per_million(input_tokens=1000, cache_read_tokens=1000),
        cache_write=per_million(input_tokens=1000, cache_write_tokens=1000),
    )
