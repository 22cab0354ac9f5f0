"""The logs that the real programs wrote against the stub, read as they are and after they are changed or damaged."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from rigs.check_local_logs import described
from rigs.log_cases import DONE, PROMPT, RUNS, TASK
from selector.harnesses import PRESETS
from selector.harnesses.costs import Pricer
from selector.harnesses.local_logs import LogScan
from selector.harnesses.logs import records
from selector.runner.output import read
from tests.runner.stubs import FIXTURES

IN_FILES = [each for each in RUNS if each != "opencode"]
EVERY_SET = [("logs", each) for each in RUNS] + [("older-logs", "claude-code"), ("older-logs", "codex")]
DATABASE = "home/.local/share/opencode/opencode.db"


def use(name="logs"):
    shutil.copytree(FIXTURES / name, "home")


def served(harness):
    return json.loads(Path(f"home/served-{harness}.json").read_text())["sessions"]


def scanned(harness, env=None, **options):
    logs, scan = PRESETS[harness].logs, LogScan(env or {"HOME": "home"}, **options)
    return sorted(logs.sessions(logs.files(scan), scan), key=lambda session: session.began), scan


def found(harness, env=None, **options):
    return [described(session) for session in scanned(harness, env, **options)[0]]


def files(harness):
    return PRESETS[harness].logs.files(LogScan({"HOME": "home"}))


def log_of(harness, number=0):
    """The main log of the first session, or of its fork."""
    id = served(harness)[number]["id"]
    name = {"gptme": ("fix-the-failing-test", "fix-it-again")[number], "gemini": id[:8]}.get(harness, id)
    return next(path for path in files(harness) if name in (path.parent.name if harness == "gptme" else path.name))


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def execute(sql):
    with closing(sqlite3.connect(DATABASE)) as database, database:
        database.execute(sql)


@pytest.mark.parametrize(("name", "harness"), EVERY_SET)
def test_a_session_and_its_fork_have_what_the_stub_served_them(name, harness):
    use(name)
    pieces = []
    sessions, scan = scanned(harness, on_bytes=pieces.append)
    assert [described(each) for each in sessions] == served(harness)
    assert (scan.skipped_lines, scan.unanswered, scan.warnings) == ({}, {}, [])
    assert {each.folder for each in sessions} == {"/scratch/work"}
    times = [when for each in sessions for when in (each.began, each.ended)]
    assert times == sorted(times)  # so a fork does not begin when its history does
    assert sum(pieces) == sum(path.stat().st_size for path in files(harness))
    assert not any(text in repr(sessions) for text in (PROMPT, TASK, DONE.text, "failing"))


def test_claude_codes_cost_is_its_own_with_the_dearer_cache_writes():
    use()
    own = [line["totalCostUSD"] for line in lines_of(log_of("claude-code")) if line["type"] == "cost-state"][-1]
    assert Pricer({}, ()).cost(scanned("claude-code")[0][0].bills).dollars == pytest.approx(own)


@pytest.mark.parametrize(("name", "harness"), [each for each in EVERY_SET if each[1] != "opencode"])
def test_whichever_file_has_changed_its_session_is_whole(name, harness):
    use(name)
    later = max(time.time(), *(each.ended for each in scanned(harness)[0])) + 1e6
    for path in files(harness):
        os.utime(path, (later - 100, later - 100))
    assert found(harness, since=later) == []
    for path in files(harness):
        os.utime(path, (later, later))
        (session,) = found(harness, since=later)
        assert session in served(harness)
        os.utime(path, (later - 100, later - 100))


def test_opencode_is_read_from_a_time_and_while_it_writes():
    use()
    assert found("opencode", since=scanned("opencode")[0][1].began + 1) == served("opencode")[1:]
    with closing(sqlite3.connect(DATABASE)) as running:
        running.execute("PRAGMA journal_mode = WAL")
        running.execute("DELETE FROM message WHERE session_id = ?", (served("opencode")[1]["id"],))
        running.commit()
        running.execute("DELETE FROM message")
        assert found("opencode") == served("opencode")[:1]


@pytest.mark.parametrize(("name", "harness"), [("logs", "gptme"), ("older-logs", "claude-code")])
def test_an_original_that_is_resumed_after_a_fork_keeps_the_replies_that_they_share(name, harness):
    use(name)
    lines = lines_of(path := log_of(harness))
    reply = json.loads(json.dumps(next(x for x in reversed(lines) if "assistant" in (x.get("role"), x.get("type")))))
    reply.get("message", {})["id"] = "new"
    write(path, [*lines, reply | {"timestamp": "2040-01-01T00:00:00"}])
    first, fork = served(harness)
    first["tokens"] = [a + b for a, b in zip(first["tokens"], (400, 800, 100, 37), strict=True)]
    assert found(harness) == [first, fork]


@pytest.mark.parametrize("harness", ["claude-code", "codex", "gemini"])
def test_a_fork_is_the_same_when_its_original_is_gone_and_a_lone_subagent_is_reported(harness):
    use()
    log_of(harness).unlink()
    sessions, scan = scanned(harness)
    assert [described(each) for each in sessions] == served(harness)[1:]
    assert f"tokens of session {served(harness)[0]['id']} were left out" in scan.warnings[0]


@pytest.mark.parametrize("harness", IN_FILES)
def test_lines_that_are_not_understood_are_counted_and_change_nothing(harness):
    use()
    unknown = {"type": "novel", "role": "novel", "timestamp": "2026-01-01T00:00:00Z", "payload": {}}
    junk = [b"not json", b"[1]", b"\xff\x00", b'{"a":' * 10**5, json.dumps(unknown).encode(), b"", b'{"type": "cut']
    with log_of(harness).open("ab") as log:
        log.write(b"\n".join(junk))
    assert (found(harness), scanned(harness)[1].skipped_lines) == (served(harness), {harness: 6})


@pytest.mark.parametrize("harness", IN_FILES)
def test_a_long_line_and_half_a_character_lose_no_reply(harness):
    use()
    path = log_of(harness)
    lines = [line | {"text": "\ud83d"} for line in lines_of(path)]
    reply = next(line for line in reversed(lines) if "input" in json.dumps(line))
    reply["text"] = "x" * 5 * 2**20
    write(path, lines)
    assert (found(harness), scanned(harness)[1].skipped_lines) == (served(harness), {})


def test_a_line_over_the_limit_is_reported(monkeypatch):
    use()
    monkeypatch.setattr(records, "LONGEST_RECORD", 4000)
    write(path := log_of("codex"), [{"text": "x" * 9000}, *lines_of(path)])
    sessions, scan = scanned("codex")
    assert (described(sessions[0]), scan.skipped_lines, len(scan.warnings)) == (served("codex")[0], {"codex": 1}, 1)


@pytest.mark.parametrize("count", ["-1", '"many"', "1e999", "[]"])
def test_a_count_that_is_no_count_is_skipped(count):
    use()
    path = log_of("claude-code", 1)
    path.write_text(path.read_text().replace('"input_tokens":400', f'"input_tokens":{count}'))
    sessions, scan = scanned("claude-code")
    assert (len(sessions), scan.unanswered, bool(scan.skipped_lines)) == (1, {"claude-code": 1}, True)


@pytest.mark.parametrize("harness", RUNS)
def test_no_logs_are_no_sessions_and_a_file_that_cannot_be_read_is_a_warning(harness):
    assert scanned(harness)[0] == scanned(harness)[1].warnings == []
    use()
    paths, scan = files(harness), LogScan({"HOME": "home"})
    shutil.rmtree("home")
    assert list(PRESETS[harness].logs.sessions(paths, scan)) == []
    assert len(scan.warnings) == len(paths)


@pytest.mark.parametrize(
    ("harness", "name", "value"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", "home/.claude"),
        ("codex", "CODEX_HOME", "home/.codex"),
        ("gemini", "GEMINI_CLI_HOME", "home"),
        ("opencode", "XDG_DATA_HOME", "home/.local/share"),
        ("opencode", "OPENCODE_DB", DATABASE),
        ("gptme", "XDG_DATA_HOME", "home/.local/share"),
        ("gptme", "GPTME_LOGS_HOME", "home/.local/share/gptme/logs"),
    ],
)
def test_a_variable_moves_the_logs(harness, name, value):
    use()
    assert found(harness, {"HOME": "elsewhere", name: str(Path(value).absolute())}) == served(harness)


def test_gptme_on_macos(monkeypatch):
    use()
    Path("home/Library").mkdir()
    Path("home/.local/share").rename("home/Library/Application Support")
    monkeypatch.setattr("sys.platform", "darwin")
    assert found("gptme") == served("gptme")


def test_claude_codes_own_words_are_no_answer_and_a_reply_has_its_largest_usage():
    def said(model, output):
        message = {"id": "m", "model": model, "usage": {"input_tokens": 5, "output_tokens": output}}
        return {"type": "assistant", "timestamp": "2026-01-01T00:00:00Z", "message": message, "sessionId": "b"}

    write(Path("home/.claude/projects/p/a.jsonl"), [said("<synthetic>", 0)])
    write(Path("home/.claude/projects/p/b.jsonl"), [said("big", 1), said("big", 90), said("big", 2)])
    helper = [said("small", 1) | {"message": said("small", 1)["message"] | {"id": id}} for id in "xyz"]
    write(Path("home/.claude/projects/p/agent-1.jsonl"), helper)
    assert found("claude-code") == [{"id": "b", "model": "big", "effort": "", "tokens": [20, 0, 0, 93]}]
    assert scanned("claude-code")[1].unanswered == {"claude-code": 1}


def test_an_archived_codex_log_counts_once_and_a_compressed_one_is_reported():
    use()
    Path("home/.codex/archived_sessions").mkdir()
    shutil.copy(log_of("codex"), "home/.codex/archived_sessions")
    shutil.move(log_of("codex", 1), "home/.codex/archived_sessions")
    Path("home/.codex/sessions/rollout-1.jsonl.zst").touch()
    assert found("codex") == served("codex")
    assert "1 compressed log" in scanned("codex")[1].warnings[0]


def test_codexs_running_totals_alone_give_the_same_tokens_for_each_model():
    def bills():  # the two kinds of line are written a moment apart
        return [[bill._replace(at=pytest.approx(bill.at, abs=1)) for bill in s.bills] for s in scanned("codex")[0]]

    use()
    recorded = [each.bills for each in scanned("codex")[0]]
    for path in files("codex"):
        write(path, [line for line in lines_of(path) if line["type"] != "token_usage_record"])
    assert bills() == recorded
    assert [list(bill.usage) for bill in recorded[0]] == [["gpt-5.4"], ["gpt-5.4-mini"]]


def test_a_codex_fork_with_no_turn_ids_and_totals_that_restart():
    def line(second, kind, **payload):
        return {"timestamp": f"2026-01-01T00:00:{second:02}Z", "type": kind, "payload": payload}

    def count(second, *counts):
        total, last = ({"input_tokens": each, "output_tokens": 0} for each in counts)
        return line(
            second, "event_msg", type="token_count", info={"total_token_usage": total, "last_token_usage": last}
        )

    opening = [line(0, "session_meta", id="b", forked_from_id="a"), line(0, "turn_context", model="m", effort="ultra")]
    counts = [count(0, 500, 500), count(5, 500, 500), count(9, 530, 30), count(20, 7, 7), count(21, 9, 2)]
    write(Path("home/.codex/sessions/rollout-b.jsonl"), opening + counts)
    assert found("codex") == [{"id": "b", "model": "m", "effort": "", "tokens": [39, 0, 0, 0]}]


def test_an_older_gemini_chat_is_read_and_counts_once_when_it_is_converted():
    use()
    header, *rest = lines_of(path := log_of("gemini"))
    path.with_suffix(".json").write_text(json.dumps(header | {"messages": [x for x in rest if "id" in x]}, indent=2))
    assert found("gemini") == served("gemini")
    path.unlink()
    assert found("gemini") == served("gemini")


def test_opencodes_cost_of_nothing_is_no_price_and_a_damaged_database_is_a_warning():
    use()
    execute("UPDATE message SET data = json_set(data, '$.cost', 0)")
    execute("UPDATE message SET data = '{' WHERE rowid = 1")
    sessions, scan = scanned("opencode")
    assert ({bill.cost for each in sessions for bill in each.bills}, scan.skipped_lines) == ({None}, {"opencode": 1})
    Path(DATABASE).write_text("not a database, though it is long enough to have the header of one" * 9)
    assert "not a database" in scanned("opencode")[1].warnings[0]


def test_gptmes_times_are_local(monkeypatch):
    use()
    logged = datetime.fromisoformat(lines_of(log_of("gptme"))[0]["timestamp"]).replace(tzinfo=UTC).timestamp()
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        began = scanned("gptme")[0][0].began
    time.tzset()
    assert began == pytest.approx(logged - 9 * 3600, abs=1)


def test_a_reply_that_gptme_undid_still_counts():
    use()
    lines = lines_of(path := log_of("gptme", 1))
    write(path.parent / "branches/main-undo-0.jsonl", lines)
    write(path, lines[:-2])
    assert found("gptme") == served("gptme")


@pytest.mark.parametrize(
    ("harness", "key"),
    [("claude-code", "session_id"), ("codex", "thread_id"), ("gemini", "session_id"), ("opencode", "sessionID")],
)
def test_a_harnesss_output_names_its_session(harness, key):
    transcript = FIXTURES / f"{harness}-edit.out"
    assert read(PRESETS[harness], transcript, env={"HOME": "home"}).session == lines_of(transcript)[0][key]


def test_gptmes_output_leads_to_its_session():
    use()
    os.utime(path := log_of("gptme", 1), (4e9, 4e9))
    write(Path("out"), [{"type": "message"} | lines_of(path)[-1]])
    assert read(PRESETS["gptme"], Path("out"), env={"HOME": "home"}).session == served("gptme")[1]["id"]
    assert read(PRESETS["gptme"], Path("out"), env={"HOME": "elsewhere"}).session == ""
