"""Logs with few of the fields that today's programs write, so that only the counts show what is a copy."""

import sqlite3
from contextlib import closing
from json import dumps
from pathlib import Path

import pytest

from selector.harnesses import PRESETS
from selector.runner.interactive import sessions_since
from tests.harnesses.test_local_logs import DATABASE, scanned, write


def at(second):
    return f"2026-01-01T00:{second // 60:02}:{second % 60:02}Z"


def tokens(harness):
    sessions, scan = scanned(harness)
    assert (scan.skipped_lines, scan.warnings) == ({}, [])
    return [sum(bill.tokens for bill in each.bills) for each in sessions]


def said(second, id, output, sent=1000, **more):
    message = {"id": id, "model": "m", "usage": {"input_tokens": sent, "output_tokens": output}}
    return {"type": "assistant", "timestamp": at(second), "message": message, **more}


def claude_log(name, *lines):
    write(Path(f"home/.claude/projects/p/{name}.jsonl"), lines)


def test_claude_codes_reply_counts_once_at_its_largest_whatever_the_time_of_its_copy():
    claude_log("a", said(0, "one", 1), said(5, "two", 20))
    claude_log("a/subagents/helper", said(9, "three", 300))
    claude_log("b", said(100, "one", 50), said(101, "two", 20), said(200, "four", 7))
    claude_log("c", said(300, "one", 2, sent=10))  # a proxy's, with an id that it repeats
    assert tokens("claude-code") == [3370, 1007, 12]


def rollout(id, start, totals, metas=(), gap=3, **meta):
    def line(second, kind, **payload):
        return {"timestamp": at(second), "type": kind, "payload": payload}

    lines = [line(start, "session_meta", id=id, **meta), *(line(start, "session_meta", id=each) for each in metas)]
    lines.append(line(start, "turn_context", model="m"))
    for number, total in enumerate(totals, 1):
        info = {"total_token_usage": {"input_tokens": total, "output_tokens": 0}}
        lines.append(line(start + gap * number, "event_msg", type="token_count", info=info))
    write(Path(f"home/.codex/sessions/rollout-{start}.jsonl"), lines)


@pytest.mark.parametrize("gap", [0, 3])
@pytest.mark.parametrize(
    ("totals", "marks", "expected"),
    [
        ([100, 250, 280], {"forked_from_id": "a"}, [250, 30]),
        ([100, 130], {"forked_from_id": "a"}, [250, 30]),
        ([280], {"forked_from_id": "a"}, [250, 30]),
        ([100, 250, 280], {"metas": ["a"]}, [250, 30]),
        ([100, 250, 280], {"parent_thread_id": "a"}, [280]),
        ([40, 100], {"parent_thread_id": "a"}, [350]),
        ([100, 250], {}, [250, 250]),
    ],
)
def test_codexs_replayed_counters_are_known_by_the_parents_log(gap, totals, marks, expected):
    rollout("a", 0, [100, 250])
    rollout("b", 60, totals, gap=gap, **marks)
    assert tokens("codex") == expected


def test_replies_in_one_second_all_count():
    chat = [{"type": "gemini", "timestamp": at(0), "model": "m", "tokens": {"input": n, "output": 1}} for n in (10, 20)]
    write(Path("home/.gemini/tmp/p/chats/session-1.jsonl"), [{"sessionId": "a"}, *chat])
    reply = {"role": "assistant", "timestamp": at(0)[:-1], "metadata": {"model": "m", "usage": {"input_tokens": 5}}}
    for name in "ab":
        write(Path(f"home/.local/share/gptme/logs/{name}/conversation.jsonl"), [reply, reply])
    assert (tokens("gemini"), tokens("gptme")) == ([32], [10, 10])


@pytest.mark.parametrize("others", ["", "CREATE TABLE session (id, title)"])
@pytest.mark.parametrize("column", ["time_created", "other"])
def test_opencodes_messages_are_enough(others, column):
    Path(DATABASE).parent.mkdir(parents=True)
    reply = {"role": "assistant", "modelID": "m", "path": {"cwd": "/src"}, "tokens": {"input": 10, "output": 1}}
    with closing(sqlite3.connect(DATABASE)) as database, database:
        database.executescript(f"CREATE TABLE message (id, session_id, {column}, data); {others}")
        for id, session in enumerate("aab", 1):
            row = id, session, 1000 * id, dumps(reply | {"time": {"created": 1000 * id}})
            database.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
    assert tokens("opencode") == [22, 11]
    assert scanned("opencode")[0][0][1:7] == ("a", "m", "", 1, 2, "/src")


def test_a_conversation_in_a_folder_above_is_no_part_of_an_interactive_session():
    def found():
        return [each.id for each in sessions_since(PRESETS["claude-code"], {"HOME": "home"}, 0)]

    claude_log("above", said(0, "one", 1, cwd=str(Path.cwd().parent)))
    assert found() == ["above"]
    claude_log("here", said(0, "two", 1, cwd=str(Path.cwd())))
    assert found() == ["here"]
