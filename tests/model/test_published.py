"""How the names in a table of published scores find their arms."""

import time

import pytest

from selector.config.settings import resolve
from selector.model.near_misses import published_warnings
from selector.model.published import Match, matched_scores
from selector.policies import POLICIES


def settings_with(arms, table, **others):
    return resolve({"arms": arms, "published": {"bench": table}, **others}, POLICIES)


def match(arm, table, **others):
    return matched_scores(settings_with([arm], table, **others), [arm])["bench"].get(arm)


@pytest.mark.parametrize(
    ("arm", "name", "closeness"),
    [
        ("claude-code:claude-opus-4-5", "Claude Code:Claude Opus 4.5", "arm"),
        ("claude-code:claude-opus-4-5", "Claude Opus 4.5", "model"),
        ("claude-code:claude-opus-4-5", "anthropic/claude-opus-4-5-20251101", "model"),
        ("claude-code:claude-opus-4-5", "us.anthropic.claude-opus-4-5-20251101-v1:0", "model"),
        ("claude-code:claude-opus-4-5", "claude-opus-4-5@20251101", "model"),
        ("claude-code:claude-opus-4-5", "claude-4.5-opus", "model"),
        ("claude-code:claude-opus-4-5", "Claude 4.5 Opus (2025-11-01)", "model"),
        ("claude-code:claude-opus-4-5", "Claude 4.5 Opus (Nov 2025)", "model"),
        ("claude-code:claude-opus-4-5", "Anthropic: Claude Opus 4.5", "model"),
        ("claude-code:opus-4.5[1m]", "CLAUDE_OPUS_4_5", "model"),
        ("claude-code:claude-opus-4-5", "gptme:openrouter/anthropic/claude-opus-4.5", "sibling"),
        ("codex:gpt-5.2@high", "Codex CLI:GPT-5.2 (high)", "arm"),
        ("codex:gpt-5.2@high", "GPT-5.2 (high)", "model"),
        ("codex:gpt-5.2@high", "GPT\u20115.2 (2025-12-11) (high reasoning)", "model"),
        ("codex:gpt-5.2@high", "GPT-5.2 (reasoning: high)", "model"),
        ("codex:gpt-5.2@high", "gpt-5.2-high", "model"),
        ("codex:gpt-5.2@high", "OpenAI GPT 5.2", "model"),
        ("codex:gpt-5.2@high", "codex:gpt-5.2", "model"),
        ("codex:gpt-5.2@high", "GPT-5.2 (low)", "sibling"),
        ("codex:gpt-5.2", "Some Agent (v2.1):GPT-5.2", "sibling"),
        ("codex:gpt-5.2", "codex:gpt-5.2@xhigh", "sibling"),
        ("gemini:gemini-3-pro-preview", "Gemini CLI:Gemini 3.0 Pro", "arm"),
        ("gptme:openrouter/moonshotai/kimi-k2", "kimi-k2-0905", "model"),
        ("gptme:openrouter/z-ai/glm-5@z-ai", "z-ai/glm-5:free", "model"),
        ("gptme:ollama/qwen3:32b", "ollama/qwen3:32b", "model"),
        ("gptme:ollama/qwen3:32b", "qwen3:32b", "model"),
        ("gptme:ollama/qwen3:32b", "Qwen3 32B", "model"),
        ("gptme:ollama/qwen3:32b", "aider:ollama/qwen3:32b", "sibling"),
        ("gptme:mistral:instruct", "mistral:instruct", "model"),
        ("careful", "Careful", "arm"),
        ("gpt-5.4", "codex:GPT 5.4", "sibling"),
        ("claude", "Claude", "arm"),
    ],
)
def test_spellings_of_one_model_match(arm, name, closeness):
    assert match(arm, {name: 0.5}) == Match(0.5, None, (name,), closeness)


@pytest.mark.parametrize(
    ("model", "other"),
    [
        ("gpt-5.4", "gpt-5.4-mini"),
        ("gpt-5.4", "gpt-4.5"),
        ("gpt-5.4", "gpt-5"),
        ("gpt-5.1", "gpt-5.10"),
        ("gpt-4o-mini", "gpt-o4-mini"),
        ("gpt-5.1-codex", "gpt-5.1-codex-max"),
        ("mistral", "mistral-medium"),
        ("claude-opus-4-5", "claude-sonnet-4-5"),
        ("ollama/qwen3:32b", "ollama/qwen3:8b"),
        ("ollama/qwen3:32b", "deepseek-r1:32b"),
        ("command-r", "command-r+"),
        ("model-001", "model-002"),
        ("model-1001", "model-1002"),
        ("🙂", "🙁"),
    ],
)
def test_other_models_do_not_match(model, other):
    assert match(f"h:{model}", {other: 0.5}) is None
    assert match(f"h:{other}", {model: 0.5}) is None


def test_the_closest_entry_wins():
    names = ["codex:gpt-5.4@high", "Codex:GPT 5.4 (high)", "gpt-5.4@high", "codex:gpt-5.4", "gpt-5.4", "aider:gpt-5.4"]
    for first, name in enumerate(names):
        assert match(names[0], dict.fromkeys(reversed(names[first:]), 0.5)).names == (name,)


def test_ties_are_averaged_and_a_missing_cost_is_not_zero():
    table = {"aider:gpt-5.4": {"score": 0.5, "cost": 2}, "codex:gpt-5.4@low": 0.25}
    assert match("codex:gpt-5.4@high", table) == Match(0.375, 2.0, tuple(table), "sibling")


def test_the_same_date_wins_over_another():
    table = {"gpt-4o-2024-05-13": 0.25, "gpt-4o-2024-08-06": 0.75}
    assert (match("h:gpt-4o-20240806", table).score, match("h:gpt-4o", table).score) == (0.75, 0.5)


def test_an_alias_names_its_arm():
    aliases = {"codex:gpt-5.4": "fast"}
    assert match("fast", {"codex:gpt-5.4": 0.5}, aliases=aliases).closeness == "arm"
    assert match("fast", {"GPT-5.4": 0.5}, aliases=aliases).closeness == "model"


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("claude-opus-4-7", "claude-opsu-4-7"),
        ("claude-opus-4-7", "cluade-opus-4-7"),
        ("gpt-5.4", "gpt-54"),
        ("gpt-5.4-mini", "codex:gpt-5.4-mni"),
        ("qwen3-coder", "qwen3-coder-480b"),
        ("kimi-k2-thinking", "Kimi K2"),
        ("opus", "Claude Opus 4.5"),
    ],
)
def test_a_near_miss_is_suggested(model, name):
    [warning] = published_warnings(settings_with([f"h:{model}", "other"], {name: 0.5, "other": 0.5}))
    assert f"by {name!r}, did you mean 'h:{model}'?" in warning


@pytest.mark.parametrize("name", ["gpt-5.4-mini", "gpt-5.2", "gpt-4.5", "glm-5.4"])
def test_another_model_is_no_near_miss(name):
    assert published_warnings(settings_with(["h:gpt-5.4", "other"], {name: 0.5, "other": 0.5})) == []


def test_a_name_that_serves_one_arm_is_no_near_miss_of_another():
    assert published_warnings(settings_with(["h:kimi-k2", "h:kimi-k2-thinking"], {"kimi-k2": 0.5})) == []


def test_a_table_that_matches_nothing_is_warned_of_unless_it_is_empty():
    assert "matches no arm" in published_warnings(settings_with(["h:gpt-5.4"], {"glm-5": 0.5}))[0]
    assert published_warnings(settings_with(["h:gpt-5.4"], {})) == []


def test_thousands_of_names_are_matched_quickly():
    arms = [f"h{n}:shared" for n in range(500)] + [f"h:modle-{n}" for n in range(500)]
    table = {f"g{n}:shared": 0.5 for n in range(2500)} | {f"model-{n}": 0.5 for n in range(2500)}
    settings, began = settings_with(arms, table), time.process_time()
    assert len(matched_scores(settings, arms)["bench"]) == 500
    [warning] = published_warnings(settings)
    assert time.process_time() - began < 2
    assert len(warning) < 400
