import json
from pathlib import Path

import pytest

from selector import Refused, Selector
from tests.harnesses.readings import claude_ends, claude_says, ending_of, printed
from tests.runner.stubs import replay
from tests.support import ARMS

CODEX = ARMS[1]
OPUS = "claude-opus-4-7"  # $5 for a million fresh tokens, $0.50 for cached ones and $25 for output


def codex_turn(fresh=0, cached=0, output=0):
    usage = {"input_tokens": fresh + cached, "cached_input_tokens": cached, "output_tokens": output}
    return {"type": "turn.completed", "usage": usage}


def opencode_step(cost, id="", **tokens):
    return {"type": "step_finish", "part": {"id": id, "cost": cost, "tokens": tokens}}


@pytest.mark.parametrize("model", ["gpt-5.4", "openai/gpt-5.4", "gpt-5.4@high", "gateway/openai/gpt-5.4"])
def test_tokens_are_priced_with_cached_ones_at_their_own_price_and_no_surcharge_for_a_long_session(model):
    ending = ending_of("codex", codex_turn(1_000_000, 4_000_000, 100_000), model=model)
    assert (ending.cost, ending.estimated) == (pytest.approx(2.5 + 4 * 0.25 + 1.5), True)


def test_geminis_thoughts_are_priced_as_output_and_each_model_by_itself():
    used = {"total_tokens": 3e6, "input_tokens": 2e6, "cached": 1e6, "output_tokens": 4e5}
    closing = {"type": "result", "stats": {"models": {"big": used, "small": used}}}
    prices = {"big": {"input": 10, "cache_read": 1, "output": 100}, "small": {"input": 1, "output": 2}}
    assert ending_of("gemini", closing, model="big", settings={"prices": prices}).cost == 111 + 4


def test_the_harnesss_figure_stands_unless_the_user_has_a_price():
    step = opencode_step(9.0, input=1e6)
    ending = ending_of("opencode", step, model=f"anthropic/{OPUS}")
    assert (ending.cost, ending.estimated) == (9, False)
    ending = ending_of(
        "opencode", step, model=f"anthropic/{OPUS}", settings={"prices": {OPUS: {"input": 2, "output": 1}}}
    )
    assert (ending.cost, ending.estimated) == (2, True)


@pytest.mark.parametrize(
    ("model", "prices", "cost"),
    [
        ("mine", {}, None),
        ("mine", {"mine": 0}, 0),
        (f"anthropic/{OPUS}", {}, 5),
        ("opus-4-7", {}, 5),
        ("ollama/deepseek-chat", {}, None),
        ("ollama/mine", {"ollama/mine": 0}, 0),
        ("seller/mine", {"seller/mine:free": 0}, None),
        ("openrouter/moonshotai/kimi-k2:free", {}, None),
        ("seller/mine", {"ollama/mine": 0}, None),
    ],
)
def test_a_harnesss_zero_is_no_price(model, prices, cost):
    ending = ending_of("opencode", opencode_step(0, input=1e6), model=model, settings={"prices": prices})
    assert (ending.cost, "[prices]" in (ending.cost_note or "")) == (cost, cost is None)


def test_claudes_figure_for_a_model_that_it_does_not_know_is_only_a_last_resort():
    def cost(model):
        usage = {model: {"inputTokens": 1e6, "costBasis": "unknown"}}
        ending = ending_of("claude-code", claude_ends(77, modelUsage=usage), model=model)
        return ending.cost, ending.estimated

    assert (cost("gpt-5.4"), cost("mine")) == ((2.5, True), (77, True))


def test_each_of_claudes_replies_counts_once_at_its_largest_however_they_alternate():
    blocks = [claude_says(OPUS, id, "t", input_tokens=1000, output_tokens=n) for n in (1, 200, 1) for id in "ab"]
    ending = ending_of("claude-code", *blocks, exit_code=143)
    assert (ending.metrics["tokens"], ending.cost, ending.estimated) == (2400, pytest.approx(0.02), True)


def test_what_claude_spends_after_a_result_is_added_to_it():
    first = claude_says(OPUS), claude_ends(2.0, usage={"input_tokens": 1000})
    ending = ending_of("claude-code", *first, first[0], claude_says(OPUS, "m2", input_tokens=1e6), exit_code=143)
    assert (ending.metrics["tokens"], ending.cost) == (1_001_000, 7)


EMPTY = {
    "claude-code": claude_ends(0, usage={"input_tokens": 0}, modelUsage={}),
    "codex": codex_turn(),
    "gemini": {"type": "result", "status": "success", "stats": {}},
    "opencode": opencode_step(0),
    "gptme": {"type": "message", "role": "assistant", "metadata": {"cost": 0}},
}


@pytest.mark.parametrize("harness", EMPTY)
def test_a_repeated_or_empty_closing_event_neither_doubles_nor_erases(harness):
    def spent(*more):
        ending = ending_of(harness, printed(f"{harness}-answer"), *more, model="gpt-5.4")
        return ending.cost, ending.metrics["tokens"]

    last = printed(f"{harness}-answer").splitlines(keepends=True)[-1]
    assert spent()[0] > 0
    assert (
        spent(last)
        == spent(EMPTY[harness])
        == spent(last, EMPTY[harness], last)
        == spent(printed(f"{harness}-answer"))
        == spent()
    )


def test_an_estimate_stays_marked_until_a_real_cost_replaces_it(folder, cli, run, program):
    def shown():
        arm, row = cli("status", "--json").json["arms"][CODEX], json.loads(cli("export", "--format", "jsonl").out)
        return arm["spend"], arm["spend_estimated"], row["cost_estimated"]

    program("codex", replay("codex-answer"))
    report = run("--only", CODEX, grader=None)
    assert (report["cost"], report["estimated"]) == (pytest.approx(0.00165), True)
    cli("reward", report["id"], 1)
    cli("reward", report["id"], 0.5, "--amend")
    assert shown() == (0.00165, 0.00165, True)
    assert "~$0.0016" in cli("status").out
    assert "(estimated)" in cli("log").out
    cli("reward", report["id"], 0.5, "--amend", "--cost", 2)
    assert shown() == (2, 0, False)


def test_an_unknown_cost_is_said_unless_the_user_gives_one(served, cli):
    cli("arms", "add", "opencode:mine")
    Path("out").write_text(json.dumps(opencode_step(0, input=9e5)))
    for session, options in enumerate(([], ["--cost", 1])):
        cli("select", "--id", session, "--only", "opencode:mine")
        said = cli("finish", session, "--exit-code", 0, "--transcript", "out", *options).err
        assert ("the cost is unknown" in said) == (not options)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (3, "per million"),
        (False, "per million"),
        ({"input": 1}, "both input and output"),
        ({"input": -1, "output": 1}, "out of range"),
        ({"input": float("nan"), "output": 1}, "out of range"),
        ({"input": 1, "output": 1, "cache": 1}, "did you mean 'cache_read'"),
        ({"4": {"input": 1, "output": 1}}, "goes in quotes"),
    ],
)
def test_a_bad_price_is_refused(entry, cause):
    with pytest.raises(Refused, match=f"prices.*{cause}"):
        Selector.in_memory({"arms": ARMS, "prices": {"gpt-5": entry}})


def test_a_price_may_be_for_the_family_that_an_arm_names():
    assert ending_of("claude-code", claude_says(OPUS), model="opus", settings={"prices": {"opus": 0}}).cost == 0
    assert ending_of("claude-code", claude_says(OPUS), model="opus").cost == 0.005


def test_gptmes_substitute_is_priced_as_itself():
    ending = ending_of("gptme", printed("gptme-substituted"), model="anthropic/claude-sonnet-4-5")
    assert ending.cost == pytest.approx(4 * (400 * 1 + 800 * 0.1 + 30 * 5) / 1e6)
