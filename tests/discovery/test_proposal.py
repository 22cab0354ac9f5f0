import pytest

from selector.config.launch import LaunchSettings
from selector.discovery.defaults import OFFERS
from selector.discovery.proposal import MAX_PROPOSED, describe, propose
from selector.discovery.survey import Sighting
from selector.harnesses import PRESETS
from selector.harnesses.local_logs import LocalSession
from selector.runner.commands import Commands
from selector.runner.prompts import Prompt

KEYS = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]


def found(harness, counts=None, installed=True):
    sessions = [
        LocalSession(harness, f"{name}{n}", *name.partition("@")[::2], 1.78e9, 1.78e9, "", [])
        for name, count in (counts or {}).items()
        for n in range(count)
    ]
    return Sighting(harness, PRESETS[harness].command.split()[0], installed, bool(sessions), tuple(sessions))


def names(proposal):
    return [each.arm for each in proposal.arms]


def defaults(harness, place=0):
    return [f"{harness}:{model}" for model in OFFERS[harness][place].models().values()]


def test_with_no_logs_the_defaults_go_from_cheap_to_strong_and_are_called_defaults():
    proposal = propose([found("codex"), found("gemini", installed=False)], [])
    assert names(proposal) == defaults("codex")
    assert {(each.origin, each.sessions) for each in proposal.arms} == {("default", 0)}
    assert proposal.notes == ["codex: no sessions found, so its arms are defaults."]


@pytest.mark.parametrize(("harness", "model"), [("claude-code", "claude-sonnet-4-5"), ("codex", "gpt-5.4")])
def test_a_middle_model_by_family_or_else_by_price_gets_a_cheap_and_a_strong_default(harness, model):
    cheap, _, strong = defaults(harness)
    assert names(propose([found(harness, {model: 1})], [])) == [cheap, f"{harness}:{model}", strong]


def test_each_logged_effort_is_an_arm_and_defaults_fill_in_below():
    proposal = propose([found("claude-code", {"claude-opus-4-7@high": 9, "claude-opus-4-7@low": 2})], [])
    assert names(proposal) == [
        *defaults("claude-code")[:2],
        "claude-code:claude-opus-4-7@low",
        "claude-code:claude-opus-4-7@high",
    ]
    assert [(each.origin, each.sessions) for each in proposal.arms[1:]] == [("default", 0), ("logs", 2), ("logs", 9)]
    assert (proposal.arms[-1].price.input, proposal.arms[-1].price.output) == (5, 25)


def test_a_large_history_gives_a_small_set_with_a_cheap_arm_and_names_the_rest():
    efforts = {"low": 50, "medium": 40, "high": 30, "xhigh": 20}
    proposal = propose(
        [
            found("claude-code", {f"claude-opus-4-7@{effort}": count for effort, count in efforts.items()}),
            found("codex", {f"gpt-5.5@{effort}": count for effort, count in efforts.items()}),
            found("gemini", {"gemini-2.5-pro": 1}),
        ],
        [],
    )
    assert len(set(names(proposal))) == len(proposal.arms) == MAX_PROPOSED
    assert "gemini:gemini-2.5-pro" in names(proposal)
    assert proposal.arms[0].arm in [defaults(harness)[0] for harness in ("claude-code", "codex", "gemini")]
    assert "claude-code:claude-opus-4-7@xhigh (20)" in proposal.notes[-1]


def test_every_installed_harness_gets_an_arm():
    proposal = propose(map(found, OFFERS), KEYS)
    assert {arm.partition(":")[0] for arm in names(proposal)} == set(OFFERS)


@pytest.mark.parametrize("harness", ["gptme", "opencode", "aider"])
def test_a_harness_of_many_providers_takes_the_one_whose_key_is_set(harness):
    with_key, without = propose([found(harness)], ["OPENAI_API_KEY"]), propose([found(harness)], [])
    assert names(with_key) == defaults(harness, 1)
    assert "because OPENAI_API_KEY is set" in with_key.notes[0]
    assert (without.arms, "ANTHROPIC_API_KEY" in without.notes[0]) == ([], True)


def test_the_provider_in_the_logs_comes_before_a_key():
    proposal = propose([found("opencode", {"openai/gpt-5.4": 1})], KEYS)
    assert [arm.startswith("opencode:openai/") for arm in names(proposal)] == [True] * 3


@pytest.mark.parametrize(
    ("harness", "model"), [("gptme", "ollama/qwen3:32b"), ("claude-code", "us.anthropic.claude-opus-4-7-v1:0")]
)
def test_an_unknown_provider_gets_no_defaults(harness, model):
    proposal = propose([found(harness, {model: 3})], KEYS)
    assert names(proposal) == [f"{harness}:{model}"]
    assert "no defaults for its provider" in proposal.notes[0]


def test_what_cannot_be_launched_is_left_out_and_said():
    logs = {"gemini-2.5-pro@high": 2, "gemini-2.5-pro": 1, "--yolo": 5, "a\x1b[2J": 1}
    proposal = propose([found("gemini", logs), found("codex", {"gpt-5.4": 3}, installed=False)], [])
    assert [(each.arm, each.sessions) for each in proposal.arms if each.sessions] == [("gemini:gemini-2.5-pro", 3)]
    assert "`codex` is not on the PATH" in proposal.notes[0]
    assert "skipped 6 with no usable model name; `run` cannot set the effort 'high'" in proposal.notes[1]


def test_every_default_has_a_price_that_rises_with_its_tier_and_a_command(tmp_path):
    commands = Commands(LaunchSettings(), prompt=Prompt.of_text("task", tmp_path))
    for harness, offers in OFFERS.items():
        for place in range(len(offers)):
            arms = defaults(harness, place)
            prices = [describe(arm, "default").price.output for arm in arms]
            assert prices == sorted(set(prices)), arms
            assert all(arm.partition(":")[2] in commands.launch(arm, "id").command for arm in arms)
