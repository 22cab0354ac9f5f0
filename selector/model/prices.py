"""Looks up a model's price for tokens: the user's own, or its list price."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from selector.base.model_names import bare_name, provider_of, same_model
from selector.config.prices import Price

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


@lru_cache(maxsize=1024)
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
