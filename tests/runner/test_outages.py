"""A provider's failure is never graded, whatever its status or its name."""

import json
import time
from datetime import datetime
from pathlib import Path

import pytest

from selector.harnesses.resets import reset_time
from selector.runner import session
from tests.harnesses.readings import claude_ends, claude_says, ending_of, printed
from tests.runner.stubs import ends, hanging, printing
from tests.support import ARMS, wait_until

CLAUDE, CODEX, GPTME = ARMS
NOW = datetime.fromisoformat("2026-12-29T10:00Z").timestamp()  # a Tuesday


def failure(harness, status, text):
    return {
        "claude-code": claude_ends(is_error=True, api_error_status=status, result=f"API Error: {text}"),
        "codex": {"type": "turn.failed", "error": {"message": f"unexpected status {status}: {text}"}},
        "gemini": {"type": "result", "status": "error", "error": {"code": status, "message": f"[API Error: {text}]"}},
        "opencode": {"type": "error", "error": {"name": "APIError", "data": {"statusCode": status, "message": text}}},
        "gptme": f"· ERROR    Fatal error occurred\n· ERROR    Error code: {status} -\n           {text}\n",
        "aider": f'litellm.BadRequestError: Exception - {{"code": {status},\n"message": "{text}"}}\n',
    }[harness]


@pytest.mark.parametrize("harness", ["claude-code", "codex", "gemini", "opencode", "gptme", "aider"])
@pytest.mark.parametrize(
    ("status", "text", "reason", "whole_account"),
    [
        (400, "Your credit balance is too low", "rate-limit", True),
        (400, "You have reached your workspace API usage limits", "rate-limit", True),
        (400, "You hit your spend cap", "rate-limit", True),
        (403, "Key limit exceeded", "rate-limit", True),
        (402, "Pay up", "rate-limit", True),
        (429, "You exceeded your current quota (insufficient_quota)", "rate-limit", True),
        (429, "You exceeded your current quota, please check your plan and billing details", "rate-limit", False),
        (429, "You've hit your usage limit for Spark. Switch to another model", "rate-limit", False),
        (429, "Request too large for this model on tokens per minute", "rate-limit", False),
        (400, "Request too large for gpt-5.4 on tokens per min (TPM)", "rate-limit", False),
        (500, "Too many tokens, please wait before trying again", "rate-limit", False),
        (429, "Usage limit reached for gemini-2.5-pro", "rate-limit", False),
        (429, "OpenAIException - You exceeded your current quota", "rate-limit", True),
        (400, "API key expired. Please renew the API key", "auth", False),
        (400, "This organization has been disabled", "auth", False),
        (400, "Something that nobody has seen before", "crash", False),
        (499, "Gone away", "crash", False),
        (529, "Overloaded", "crash", False),
        (400, "prompt is too long: 240133 tokens > 200000 maximum", None, False),
        (400, "This model's maximum context length is 128000 tokens", None, False),
    ],
)
def test_an_error_is_judged_by_its_words_under_every_harness(harness, status, text, reason, whole_account):
    ending = ending_of(harness, printed(f"{harness}-answer"), failure(harness, status, text), exit_code=1)
    assert (ending.reason, ending.whole_account) == (reason, whole_account)
    assert reason or "the arm's own doing" in ending.notes[0]


@pytest.mark.parametrize(
    ("harness", "error"),
    [
        ("opencode", {"type": "error", "error": {"name": "UnknownError", "data": {"message": "Overloaded"}}}),
        ("opencode", {"type": "error", "error": {"name": "NeverSeenError"}}),
        ("claude-code", claude_ends(subtype="error_during_execution", is_error=True)),
        ("gemini", {"type": "result", "status": "error", "error": {"type": "Novel", "message": "it broke"}}),
        ("gptme", ""),
    ],
)
def test_an_error_that_is_not_understood_is_not_held_against_the_arm(harness, error):
    assert ending_of(harness, printed(f"{harness}-answer"), error, exit_code=1).reason == "crash"


@pytest.mark.parametrize(("window", "whole_account"), [("seven_day", True), ("seven_day_opus", False)])
def test_claude_says_whether_a_limit_is_one_models(window, whole_account):
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "rateLimitType": window}}
    assert ending_of("claude-code", limit, exit_code=1).whole_account == whole_account


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("try again in 3 days 1 hour 2 minutes.", "2027-01-01T11:02Z"),
        ("Try again in 1 day, 2 hours and 30 minutes", "2026-12-30T12:30Z"),
        ("Your quota will reset after 20h5m9s.", "2026-12-30T06:05:09Z"),
        ("Please retry in 90.0s", "2026-12-29T10:01:30Z"),
        ("try again in about an hour", "2026-12-29T11:00Z"),
        ("Resets in 2 weeks", "2027-01-12T10:00Z"),
        ("Resets in 4hr 30min", "2026-12-29T14:30Z"),
        ('"retryDelay": "7200s"', "2026-12-29T12:00Z"),
        ('"resets_in_seconds": 7200', "2026-12-29T12:00Z"),
        (f"usage limit reached|{NOW + 60:.0f}", "2026-12-29T10:01Z"),
        ("You will regain access on 2027-01-01 at 00:00 UTC.", "2027-01-01T00:00Z"),
        ("Your limit will reset at 2026-12-30T08:00:00+08:00", "2026-12-30T00:00Z"),
        ("resets 3pm (UTC)", "2026-12-29T15:00Z"),
        ("resets 5am (Europe/Berlin)", "2026-12-30T04:00Z"),
        ("resets Jan 2, 9am (America/New_York)", "2027-01-02T14:00Z"),
        ("resets Mon 9am (UTC)", "2027-01-04T09:00Z"),
        ("try again tomorrow at 11am PT", "2026-12-30T19:00Z"),
        ("Resets at midnight UTC", "2026-12-30T00:00Z"),
        ("resets Monday (UTC)", "2027-01-04T00:00Z"),
        ("it resets monthly", None),
        ("resets 3pm (IST)", None),
        ("limit of 5 requests in 60s; try again later", None),
        ("resets 3pm (Nowhere/Land)", None),
        ("resets on 2027-13-45", None),
    ],
)
def test_a_reset_time_is_read_from_words(text, meant):
    assert reset_time(text, NOW) == (meant and datetime.fromisoformat(meant).timestamp())


def test_a_limit_on_the_account_rests_the_harness_but_for_other_providers(served, cli):
    cli("arms", "add", "opencode:anthropic/a", "opencode:anthropic/b", "opencode:ollama/c", "codex:other")
    for arm in ("opencode:anthropic/a", CODEX):
        Path("out").write_text(json.dumps(failure(arm.partition(":")[0], 400, "Your credit balance is too low")))
        cli("finish", cli("select", "--json", "--only", arm).json["id"], "--exit-code", 1, "--transcript", "out")
    resting = {(rest["kind"], rest["name"]) for rest in cli("status", "--json").json["resting"]}
    assert resting == {("harness", "codex"), ("arm", "opencode:anthropic/a"), ("arm", "opencode:anthropic/b")}


def test_a_repeated_limit_with_no_time_is_reported_with_its_longer_rest(served, cli, run):
    soon = {"type": "turn.failed", "error": {"message": "Rate limit reached. Try again in 1.5s."}}
    first = run("--only", CODEX, "--", "sh", "-c", f"echo '{json.dumps(soon)}'", status=75)
    wait_until(lambda: not cli("status", "--json").json["resting"][0]["until"], "the rest is over")
    second = run("--only", CODEX, "--", "sh", "-c", "exit 75", status=75)
    rests = [datetime.fromisoformat(each["until"]).timestamp() - time.time() for each in (first, second)]
    assert rests == pytest.approx([0, 1800], abs=20)


def test_a_harness_that_falls_silent_is_ended_as_an_outage_even_after_work(settle, run, program):
    settle('idle_timeout = "0.4s"')
    program("claude", f"{printing('claude-code-answer', 2)}; {hanging('child')}")
    report = run("--only", CLAUDE, status=75)
    assert (report["reason"], report["timed_out"], report["metrics"]["tokens"]) == ("crash", False, 1200)
    assert "idle_timeout" in report["why"]
    assert ends("child")


def test_a_harness_that_keeps_printing_is_not_silent(settle, run):
    settle('idle_timeout = "1s"')
    assert run("--", "sh", "-c", "for _ in $(seq 13); do echo . >&2; sleep 0.1; done")["result"] == "graded"


@pytest.mark.parametrize("harness", ["claude-code", "codex", "gemini", "opencode", "gptme", "aider"])
@pytest.mark.parametrize("text", ["All done.\n", '{"kind": "of-a-later-version"}\n'])
def test_output_in_another_format_is_never_graded_in_silence(harness, text):
    assert f"not in {harness}'s format" in ending_of(harness, text).notes[0]
    assert ending_of(harness, text, is_preset=True).reason == "crash"


def test_output_that_breaks_off_is_never_graded_in_silence():
    assert "lacks the event" in ending_of("claude-code", claude_says("unlisted")).notes[0]


@pytest.mark.parametrize(
    ("notice", "reason"),
    [("You've hit your limit · resets 3pm (UTC)", "rate-limit"), ("Invalid API key · Please run /login", "auth")],
)
def test_claudes_plain_notice_is_an_outage_if_it_is_all_there_is(notice, reason):
    assert ending_of("claude-code", f"{notice}\n").reason == reason
    assert ending_of("claude-code", f"{notice}\nis the message that I added.\n").reason is None


def begun(name, lines):
    return "".join(printed(name).splitlines(keepends=True)[:lines])


@pytest.mark.parametrize(
    ("harness", "parts", "stderr", "reason"),
    [
        ("claude-code", [begun("claude-code-late-500", 3), "You've hit your limit\n"], "", "rate-limit"),
        ("claude-code", [begun("claude-code-late-500", 3)], "API Error: 529 Overloaded\n", "crash"),
        ("opencode", [begun("opencode-edit", 3)], "Error: Your credit balance is too low\n", "rate-limit"),
        (
            "gemini",
            [begun("gemini-edit", 4), {"type": "error", "severity": "error", "message": "[API Error]"}],
            "",
            "crash",
        ),
        ("aider", ["Empty response received from LLM.\nTokens: 2.0k sent, 0 received.\n"], "", "crash"),
        ("codex", [printed("codex-late-429"), {"type": "turn.completed"}], "", "rate-limit"),
        (
            "aider",
            [printed("aider-edit"), "litellm.RateLimitError: no\nFailed to generate commit message!\n"],
            "",
            None,
        ),
    ],
)
def test_an_outage_counts_wherever_the_harness_reports_it(harness, parts, stderr, reason):
    Path("out.err").write_text(stderr)
    assert ending_of(harness, *parts, exit_code=1).reason == reason


def test_a_harness_that_dies_without_a_word_is_not_graded_in_silence():
    assert "lacks the event" in ending_of("claude-code", begun("claude-code-edit", 3), exit_code=1).notes[0]


def test_nor_is_an_empty_transcript(served, cli):
    cli("select", "--id", "s1")
    Path("out").touch()
    assert "is empty" in cli("finish", "s1", "--exit-code", 0, "--transcript", "out", "--grade", 0).err


def test_a_time_out_after_a_long_silence_is_an_outage(served, run, program, monkeypatch):
    monkeypatch.setattr(session, "_HUNG_AFTER", 0.1)
    program("claude", f"{printing('claude-code-answer', 2)}; {hanging('child')}")
    assert run("--only", CLAUDE, "--timeout", "0.8", status=75)["reason"] == "crash"
