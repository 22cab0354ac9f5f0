import json
import os
import random
import time
import tracemalloc
from datetime import datetime
from pathlib import Path

import pytest

from selector.harnesses import PRESETS
from selector.harnesses.transcript import LONGEST_LINE
from selector.runner.ending import SessionFacts, classify
from selector.runner.output import read, reader_by_content
from tests.harnesses.readings import ending_of, printed
from tests.runner.stubs import FIXTURES, facts
from tests.support import REPO

HARNESSES = [name for name in PRESETS if name != "plain"]


@pytest.fixture
def zone(monkeypatch):
    def move(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield move
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("harness", HARNESSES)
@pytest.mark.parametrize(("case", "reason"), [("answer", None), ("429", "rate-limit"), ("401", "auth")])
def test_what_the_real_programs_printed_is_classified(harness, case, reason):
    name = f"{harness}-{case}"
    ending = ending_of(harness, printed(name), exit_code=facts(name)["exit_code"])
    assert (ending.reason, ending.worked) == (reason, case == "answer")
    assert reader_by_content(Path("out")).name == harness


@pytest.mark.parametrize(
    ("harness", "cost", "tokens"),
    [
        ("claude-code", 0.00315, 1230),
        ("codex", None, 1230),
        ("gptme", 3 * 0.00189, 3 * 1230),
        ("gemini", (400 * 0.75 + 800 * 0.075 + 30 * 3.75) / 1e6, 1230),
        ("opencode", 0.00189, 1230),
        ("aider", 0.0064, 2022),
    ],
)
def test_cost_and_tokens_are_read_and_an_unknown_cost_is_not_zero(harness, cost, tokens, prices_of):
    prices_of("2026-12-15")
    ending = ending_of(harness, printed(f"{harness}-answer"))
    assert (ending.cost, ending.metrics) == (pytest.approx(cost), {"tokens": tokens})


@pytest.mark.parametrize("harness", HARNESSES)
def test_the_manual_names_the_version_that_printed_the_fixtures(harness):
    rows = (REPO / "docs/reference/harnesses.md").read_text().splitlines()
    assert any(row.startswith(f"| {harness} ") and facts(f"{harness}-answer")["version"] in row for row in rows)


@pytest.mark.parametrize("harness", ["claude-code", "codex", "opencode", "aider"])
def test_an_outage_counts_only_if_it_comes_last(harness):
    work, limit = printed(f"{harness}-answer"), printed(f"{harness}-429")
    assert ending_of(harness, limit, work).reason is None
    assert ending_of(harness, work, limit).reason == "rate-limit"


@pytest.mark.parametrize(("harness", "lines"), [("claude-code", 2), ("codex", 4)])
def test_a_time_out_during_retries_is_the_outage_that_caused_them(harness, lines):
    retrying = printed(f"{harness}-429").splitlines(keepends=True)[:lines]
    assert ending_of(harness, *retrying, exit_code=143, timed_out=True).reason == "rate-limit"


@pytest.mark.parametrize(
    ("harness", "error"),
    [
        ("claude-code", {"type": "result", "subtype": "error_max_turns", "is_error": True}),
        ("claude-code", {"type": "result", "subtype": "success", "is_error": True, "api_error_status": 400}),
        ("codex", {"type": "turn.failed", "error": {"message": "Codex ran out of room in the context window."}}),
        ("opencode", {"type": "error", "error": {"name": "APIError", "data": {"statusCode": 400}}}),
        ("aider", "litellm.ContextWindowExceededError: too long\n"),
    ],
)
def test_a_failure_of_the_arms_own_making_is_graded(harness, error):
    assert ending_of(harness, printed(f"{harness}-answer"), error, exit_code=1).reason is None


@pytest.mark.parametrize(
    ("harness", "error", "exit_code"),
    [
        ("claude-code", {"type": "result", "subtype": "success", "is_error": True, "api_error_status": 529}, 1),
        ("codex", {"type": "turn.failed", "error": {"message": "stream disconnected before completion"}}, 1),
        ("gptme", "", 77),
        ("gemini", "", 503 % 256),
        ("opencode", {"type": "error", "error": {"name": "APIError", "data": {"statusCode": 500}}}, 0),
        ("aider", "litellm.InternalServerError: broken\n", 0),
    ],
)
def test_a_failure_of_the_api_voids_a_session_that_had_begun(harness, error, exit_code):
    assert ending_of(harness, printed(f"{harness}-answer"), error, exit_code=exit_code).reason == "crash"


def test_claudes_made_up_message_is_an_outage_even_if_its_result_claims_success():
    made_up = {"type": "assistant", "message": {"model": "<synthetic>"}}
    assert ending_of("claude-code", made_up, {"type": "result", "subtype": "success"}).reason == "auth"


def test_a_limit_that_claude_only_warns_of_is_no_outage():
    warning = {"type": "rate_limit_event", "rate_limit_info": {"status": "allowed_warning", "resetsAt": 1}}
    assert ending_of("claude-code", printed("claude-code-answer"), warning).reason is None


def test_an_error_that_aiders_model_quotes_is_no_outage():
    quoting = printed("aider-answer").replace("Done.", "litellm.RateLimitError: is now caught.\nDone.")
    assert ending_of("aider", quoting).reason is None


def test_aiders_cost_is_found_when_its_line_is_wrapped():
    wrapped = "Tokens: 12k sent, 9.1k cache hit, 1.5k received. Cost: $0.12 message, $1.50 \nsession.\n"
    ending = ending_of("aider", wrapped)
    assert (ending.cost, ending.metrics["tokens"]) == (1.5, 13_500)


def test_geminis_single_document_is_read_too():
    stats = {"models": {"a": {"tokens": {"total": 5}}, "b": {"tokens": {"total": 7}}}}
    assert ending_of("gemini", json.dumps({"response": "ok", "stats": stats}, indent=2)).metrics == {"tokens": 12}
    assert ending_of("gemini", json.dumps({"error": {"code": 429}}, indent=2), exit_code=1).reason == "rate-limit"


@pytest.mark.parametrize("harness", ["claude-code", "codex"])
def test_a_plans_reset_time_is_read_from_the_real_output(harness, zone):
    zone("UTC")
    ended = facts(f"{harness}-quota")["written"][".out"]
    Path("out").write_text(printed(f"{harness}-quota"))
    os.utime("out", (ended, ended))
    assert read(PRESETS[harness], Path("out")).failure.resets == pytest.approx(ended + 3 * 3600, abs=90)


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("11:30 PM", "2026-03-02T23:31+09:00"),
        ("1:05 AM", "2026-03-03T01:06+09:00"),
        ("Mar 5th, 2026 3:00 PM", "2026-03-05T15:01+09:00"),
    ],
)
def test_codexs_reset_time_is_local(said, meant, zone):
    zone("JST-9")
    message = f"You’ve hit your usage limit. Try again at {said}."
    Path("out").write_text(json.dumps({"type": "turn.failed", "error": {"message": message}}))
    os.utime("out", (datetime.fromisoformat("2026-03-02T22:00+09:00").timestamp(),) * 2)
    assert read(PRESETS["codex"], Path("out")).failure.resets == datetime.fromisoformat(meant).timestamp()


@pytest.mark.parametrize("resets", [None, 1, 1e13, "soon"])
def test_a_missing_or_absurd_reset_time_gives_the_usual_rest(resets):
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": resets}}
    until = ending_of("claude-code", limit, exit_code=1).until
    assert datetime.fromisoformat(until).timestamp() == pytest.approx(time.time() + 900, abs=30)


@pytest.mark.parametrize("harness", HARNESSES)
def test_fields_of_the_wrong_type_and_stray_bytes_break_no_reader(harness):
    rng = random.Random(0)

    def spoiled(value):
        if rng.random() < 0.15:
            return rng.choice([None, [], [1], {}, "x", -1, 10**400, float("nan"), True])
        return {key: spoiled(item) for key, item in value.items()} if isinstance(value, dict) else value

    lines = [line for path in sorted(FIXTURES.glob("*.out")) for line in path.read_text().splitlines()]
    events = [json.dumps(spoiled(json.loads(line))) for line in lines * 2 if line.startswith('{"') and line[-1] == "}"]
    noise = "\n".join(events).encode() + b'\n\xff\x00{\n{"a":' + b"[" * 100_000 + b"\n"
    Path("out").write_bytes(noise + printed(f"{harness}-answer").encode())
    assert classify(PRESETS[harness], read(PRESETS[harness], Path("out")), SessionFacts(0, changed=True)).reason is None


def test_a_transcript_is_read_in_bounded_memory():
    with Path("out").open("w") as file:
        file.writelines(['{"text": "', *["x" * LONGEST_LINE] * 12, '"}\n{\n', *["  " + "y" * 1000 + "\n"] * 40_000])
        file.write(printed("codex-429"))
    tracemalloc.start()
    try:
        assert read(PRESETS["codex"], Path("out")).failure.cause == "rate-limit"
        assert tracemalloc.get_traced_memory()[1] < 5 * LONGEST_LINE
    finally:
        tracemalloc.stop()
