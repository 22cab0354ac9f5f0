"""An arm's effort, and the model that really answered."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from selector import Selector
from tests.harnesses.readings import as_text, claude_ends, claude_says, ending_of
from tests.support import ARMS, REPO

CLAUDE, CODEX, GPTME = ARMS
OPUS, SONNET = "claude-opus-4-7", "claude-sonnet-4-6"


def shown(cli, arm, *words):
    cli("arms", "add", arm)
    return cli("run", "--json", "--dry-run", "--prompt", "task", "--only", arm, *words)


@pytest.mark.parametrize(
    ("harness", "option"),
    [
        ("claude-code", "--effort high"),
        ("codex", "-c model_reasoning_effort=high"),
        ("opencode", "--variant high"),
        ("aider", "--reasoning-effort high"),
        ("gptme", "'GPTME_THINKING_EFFORT': 'high'"),
    ],
)
def test_an_effort_is_launched_as_each_harness_wants_it(harness, option, served, cli):
    launch = shown(cli, f"{harness}:m@high").json
    assert ("m" in launch["command"], launch["model"], launch["effort"]) == (True, "m", "high")
    assert option in f"{' '.join(launch['command'])} {launch['env']}"


@pytest.mark.parametrize("model", ["z-ai/glm-5@z-ai", "claude-sonnet-4@20250514", "high", "m@High"])
def test_any_other_word_stays_in_the_name(model, served, cli):
    launch = shown(cli, f"codex:{model}").json
    assert (launch["command"], launch["effort"]) == (["codex", "exec", "-m", model, "--json", "-"], None)


def test_a_command_of_ones_own_gets_the_effort_or_a_warning(served, cli):
    ran = shown(cli, "mine:glm@z-ai@low", "--", "echo", "{model}", "{effort}")
    assert (ran.json["command"], ran.err) == (["echo", "glm@z-ai", "low"], "")
    assert "$SELECTOR_EFFORT" in shown(cli, "mine:m@max", "--", "echo", "{model}").err
    assert "SELECTOR_EFFORT='max'" in cli("select", "--shell", "--only", "mine:m@max").out


def test_an_effort_that_a_harness_cannot_take_leaves_the_arm_out(state, cli):
    cli("arms", "add", "gemini:m@high", "claude-code:m@minimal")
    ran = cli("run", "--json", "--dry-run", "--prompt", "task")
    assert set(ran.json["probabilities"]) == set(ARMS)
    assert "has no option for effort" in ran.err
    assert "takes only low, medium" in ran.err


def test_one_arm_can_have_arguments_and_variables_of_its_own(configure, cli, run, program):
    cli("arms", "add", "codex:gpt-5.4@low")
    configure('[harnesses.codex]\nargs = ["-a"]\nenv = { A = "all", B = "all" }')
    configure('[harnesses."codex:gpt-5.4@low"]\nargs = ["-b"]\nenv = { B = "hunter2-{effort}" }')
    program("codex", 'echo "$* $A $B" >> seen; exit 1')
    for arm in (CODEX, "codex:gpt-5.4@low"):
        run("--only", arm, status=75)
    assert Path("seen").read_text().splitlines() == [
        "exec -m gpt-5.4 --json - -a all all",
        "exec -m gpt-5.4 --json - -a -b -c model_reasoning_effort=low all hunter2-low",
    ]
    assert "hunter2" not in cli("log", "--json").out + shown(cli, "codex:gpt-5.4@low").out


def test_a_table_that_matches_nothing_draws_a_warning(configure, cli):
    configure('[harnesses.claude]\nargs = ["-a"]\n[harnesses."codex:gpt-5.5"]\nargs = ["-a"]')
    for ran in (cli("status"), cli("run", "--dry-run", "--prompt", "task")):
        assert re.findall(r"matches no arm.*did you mean '(.*)'", ran.err) == ["claude-code", CODEX]


def test_the_tutorials_arms_are_models_that_the_preset_check_launches():
    from rigs.preset_cases import PROGRAMS

    launched = {f"{harness}:{program.model}" for harness, program in PROGRAMS.items()} | {"gptme:openai/gpt-5.4"}
    arms = re.findall(r"--arm ([^\s@]+)", (REPO / "docs/tutorial.md").read_text())
    assert arms
    assert set(arms) <= launched


@pytest.mark.parametrize(
    ("picked", "answered"),
    [
        ("opus-4-7", OPUS),
        ("opus", OPUS),
        ("opusplan", SONNET),
        (f"{OPUS}[1m]@high", OPUS),
        ("claude-sonnet-4.5", "claude-sonnet-4-5-20250929"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5"),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514"),
    ],
)
def test_another_spelling_is_no_substitution(picked, answered):
    assert ending_of("claude-code", claude_says(answered), model=picked).served is None


def test_a_subagents_or_a_helpers_model_is_no_substitution():
    helpers = [claude_says(SONNET, f"s{n}", parent="t1") for n in range(3)]
    closing = claude_ends(1, modelUsage={SONNET: {"inputTokens": 9000}, OPUS: {"inputTokens": 1000}})
    assert ending_of("claude-code", claude_says(OPUS), *helpers, closing, model=OPUS).served is None
    stats = {"models": {"gemini-3-pro-customtools": {"total_tokens": 10}, "gemini-3-flash": {"total_tokens": 900}}}
    assert ending_of("gemini", {"type": "result", "stats": stats}, model="gemini-3-pro").served is None
    assert ending_of("gemini", {"type": "result", "stats": stats}, model="gemini-2.5-pro").served == "gemini-3-flash"


def test_after_a_fallback_the_model_that_answered_most_is_the_one_that_ran():
    later = [claude_says(SONNET, id) for id in ("m2", "m3")]
    assert ending_of("claude-code", claude_says(OPUS), *later, model=OPUS).served == SONNET


@pytest.mark.parametrize("grade_comes_later", [False, True])
def test_the_arm_that_answered_is_credited(grade_comes_later, folder, cli):
    cli("arms", "add", "claude-code:sonnet-4-6", f"claude-code:{SONNET}@high", f"gptme:{SONNET}")
    cli("select", "--id", "s1", "--only", CLAUDE)
    Path("out").write_text(as_text(claude_says(SONNET), claude_ends(2.5)))
    ran = cli("finish", "s1", "--exit-code", 0, "--transcript", "out", *([] if grade_comes_later else ["--grade", 1]))
    cli("reward", "s1", 1)
    row = json.loads(cli("export", "--format", "jsonl").out)
    assert (row["arm"], row["picked"], row["grade"], row["cost"]) == ("claude-code:sonnet-4-6", CLAUDE, 1, 2.5)
    assert "credited to claude-code:sonnet-4-6" in ran.err


def test_a_model_that_is_no_arm_is_warned_of_and_counted():
    selector = Selector.in_memory({"arms": ["claude-code:old@high"]})
    receipts = [selector.finish(selector.select().id, 0.5, served=served) for served in (SONNET, None, SONNET, "old")]
    assert [SONNET in "".join(receipt.warnings) for receipt in receipts] == [True, False, True, False]
    (finding,) = selector.audit().findings
    assert (finding.check, finding.figures["count"], finding.figures["rate"]) == ("substituted-model", 2, 0.5)
    selector.add_arms(shlex.split(finding.fix)[-1])
    receipt = selector.finish(selector.select(only="claude-code:old@high").id, 1, served=SONNET)
    assert list(receipt.arms) == [f"claude-code:{SONNET}@high"]


def test_this_machines_names_for_models_are_understood():
    settings = {"harnesses": {"claude-code": {"models": {"big": OPUS, "small": SONNET}}}}
    served = [
        ending_of("claude-code", claude_says(each), model="big", settings=settings).served for each in (OPUS, SONNET)
    ]
    assert served == [None, "small"]


def test_the_same_model_at_another_provider_did_not_run():
    arms = ["gptme:anthropic/big", "gptme:openrouter/anthropic/small-1", "gptme:anthropic/small-1"]
    selector = Selector.in_memory({"arms": arms})
    assert list(selector.finish(selector.select(only=arms[0]).id, 1, served="small-1").arms) == [arms[2]]


@pytest.mark.parametrize(
    ("arm", "name"), [("claude-code:opus-4-7", "claude-opus-4-7"), ("gptme:gpt-5.4", "openai/gpt-5.4")]
)
def test_the_example_bandit_keeps_its_released_arms_and_runs_them_by_their_real_names(state, cli, arm, name):
    """Users keep ledgers beside this file, so a pull that renamed an arm would retire it."""
    shutil.copy(REPO / "state/selector.toml", state)
    assert name in cli("run", "--json", "--dry-run", "--prompt", "task", "--only", arm).json["command"]
