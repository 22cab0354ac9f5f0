"""The models to propose for a harness whose logs do not cover the range from cheap to strong.

Each name is one that the harness knows and sends on unchanged, at its version in docs/reference/harnesses.md. That is
why the lists differ for one provider. `rigs/check_defaults.py` launches them.
"""

from typing import NamedTuple


class Tiers(NamedTuple):
    """Three models, or None where there is no such model."""

    cheap: str | None
    middle: str | None
    strong: str | None


class Offer(NamedTuple):
    """A harness's models from one provider, as the harness spells that provider, and the variable with its key.

    Both are "" for a harness that has its own maker's models and its own login.
    """

    provider: str
    key_variable: str
    tiers: Tiers

    def models(self) -> dict[str, str]:
        """Return the models by tier, as the harness's command line takes them."""
        prefix = f"{self.provider}/" if self.provider else ""
        return {tier: prefix + model for tier, model in self.tiers._asdict().items() if model}


_GPT = Tiers("gpt-6-luna", "gpt-6.1-sol", "gpt-6-astra")
_GEMINI = Tiers("gemini-3.5-flash-lite", "gemini-3.8-flash", "gemini-3.1-pro-preview")
_ROUTED = Tiers("anthropic/claude-haiku-5.5", "anthropic/claude-sonnet-5.5", "anthropic/claude-opus-5.5")

# Earlier harnesses, and earlier providers, are preferred.
OFFERS: dict[str, tuple[Offer, ...]] = {
    "claude-code": (Offer("", "", Tiers("claude-haiku-5-5", "claude-sonnet-5-6", "claude-opus-5-6")),),
    "codex": (Offer("", "", Tiers("gpt-6-luna", "gpt-6.2-sol", "gpt-6.3-astra")),),
    "gemini": (Offer("", "", _GEMINI),),
    "opencode": (
        Offer("anthropic", "ANTHROPIC_API_KEY", Tiers("claude-haiku-5-5", "claude-sonnet-5-5", "claude-opus-5-5")),
        Offer("openai", "OPENAI_API_KEY", _GPT),
        Offer("google", "GOOGLE_GENERATIVE_AI_API_KEY", _GEMINI),
        Offer("openrouter", "OPENROUTER_API_KEY", _ROUTED),
    ),
    "gptme": (
        Offer("anthropic", "ANTHROPIC_API_KEY", Tiers("claude-haiku-4-5", "claude-sonnet-5-5", "claude-opus-5-5")),
        Offer("openai", "OPENAI_API_KEY", _GPT),
        Offer("gemini", "GEMINI_API_KEY", Tiers(None, "gemini-3-flash-preview", "gemini-3.1-pro-preview")),
        Offer("openrouter", "OPENROUTER_API_KEY", _ROUTED),
    ),
    "aider": (
        Offer("anthropic", "ANTHROPIC_API_KEY", Tiers("claude-haiku-4-5", "claude-sonnet-4-5", "claude-opus-4-6")),
        Offer("openai", "OPENAI_API_KEY", Tiers("gpt-5-mini", None, "gpt-5.2")),
        Offer("gemini", "GEMINI_API_KEY", Tiers(None, "gemini-3-flash-preview", None)),
        Offer(
            "openrouter",
            "OPENROUTER_API_KEY",
            Tiers("anthropic/claude-haiku-4.5", "anthropic/claude-sonnet-4.5", "anthropic/claude-opus-4.6"),
        ),
    ),
}
