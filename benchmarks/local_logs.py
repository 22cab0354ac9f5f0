"""Measure how fast, and in how much memory, a gigabyte of each harness's logs is read. Prints Markdown.

    .venv/bin/python -m benchmarks.local_logs [--megabytes N ...]

The reference is `json.loads` of each line, or for opencode of each message. The logs are generated, with a reply for
each 6 kB or so, and every scan's tokens are checked against them.
"""

import argparse
import json
import multiprocessing
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from typing import Any

from rigs.processes import positive, scratch
from selector.harnesses import PRESETS
from selector.harnesses.local_logs import LogScan

Json = dict[str, Any]

REPLIES = 300  # in a session
USAGE = {"input_tokens": 1000, "output_tokens": 100}
TOKENS = sum(USAGE.values())
CODE = 'def area(shape):\n    return shape["width"] * shape["height"]  # in m²\n' * 2000


def turns(session: int) -> Iterator[tuple[int, float, str, str]]:
    """Yield the number and time of each reply, its text, and the output of the tool that it calls."""
    rng = Random(session)
    for turn in range(REPLIES):
        number = session * REPLIES + turn
        at = 1.75e9 + 10 * number + 0.25  # as in real logs: gptme's whole seconds are not searched for copies
        yield number, at, CODE[: rng.randrange(800)], CODE[: int(rng.expovariate(1 / 4000))]


def iso(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat()


def claude_lines(session: int) -> Iterator[Json]:
    """As the versions that do not mark copies write them, which is the case that takes the most memory."""
    for number, at, text, output in turns(session):
        line = {"sessionId": f"s{session}", "cwd": "/work", "timestamp": iso(at), "uuid": f"{number:036}"}
        message = {"id": f"msg_{number}", "model": "claude-opus-4-7", "usage": USAGE, "content": [{"text": text}]}
        yield from [line | {"type": "assistant", "message": message}] * 2
        yield line | {"type": "user", "message": {"role": "user", "content": [{"content": output}]}}


def codex_lines(session: int) -> Iterator[Json]:
    for turn, (_, at, text, output) in enumerate(turns(session), 1):
        counters = {"total_token_usage": {name: turn * count for name, count in USAGE.items()}}
        opening: list[tuple[str, Json]] = [("session_meta", {"id": f"s{session}"}), ("turn_context", {"model": "m"})]
        for kind, payload in [
            *opening * (turn == 1),
            ("response_item", {"type": "function_call", "arguments": text}),
            ("response_item", {"type": "function_call_output", "output": output}),
            ("event_msg", {"type": "token_count", "info": counters | {"last_token_usage": USAGE}}),
        ]:
            yield {"timestamp": iso(at), "type": kind, "payload": payload}


def gemini_lines(session: int) -> Iterator[Json]:
    yield {"sessionId": f"s{session}", "startTime": iso(1.75e9)}
    for number, at, text, output in turns(session):
        line = {"id": f"m{number}", "timestamp": iso(at)}
        yield line | {"type": "gemini", "content": text, "model": "m", "tokens": {"input": 1000, "output": 100}}
        yield line | {"type": "user", "content": [{"functionResponse": {"output": output}}]}
        yield {"$set": {"lastUpdated": iso(at)}}


def gptme_lines(session: int) -> Iterator[Json]:
    for _, at, text, output in turns(session):
        metadata = {"model": "openai/gpt-5.4", "usage": USAGE, "cost": 0.01}
        yield {"role": "assistant", "content": text, "timestamp": iso(at), "metadata": metadata}
        yield {"role": "system", "content": output, "timestamp": iso(at)}


LAYOUTS: dict[str, tuple[str, Callable[[int], Iterator[Json]]]] = {
    "claude-code": ("work/s{}.jsonl", claude_lines),
    "codex": ("sessions/2026/01/01/rollout-s{}.jsonl", codex_lines),
    "gemini": ("work/chats/session-s{}.jsonl", gemini_lines),
    "gptme": ("s{}/conversation.jsonl", gptme_lines),
}


def write_files(harness: str, folder: Path, size: int) -> int:
    """Write sessions until they come to `size` bytes, and return their number."""
    (pattern, lines), sessions = LAYOUTS[harness], 0
    while size > 0:
        (path := folder / pattern.format(sessions)).parent.mkdir(parents=True, exist_ok=True)
        size -= path.write_text("".join(f"{json.dumps(line)}\n" for line in lines(sessions)))
        sessions += 1
    return sessions


def write_database(folder: Path, size: int) -> int:
    folder.mkdir(parents=True)
    reply = {"role": "assistant", "providerID": "p", "modelID": "m", "tokens": {"input": 1000, "output": 100}}
    with closing(sqlite3.connect(path := folder / "opencode.db")) as database:
        database.executescript("""
            CREATE TABLE session (id, parent_id, directory, time_created, time_updated);
            CREATE TABLE message (id, session_id, time_created, time_updated, data);
            CREATE INDEX by_session ON message (session_id, time_created, id);
            CREATE TABLE part (data);
        """)
        sessions = 0
        while path.stat().st_size < size:
            with database:
                database.execute("INSERT INTO session VALUES (?, NULL, '/work', 0, 0)", (f"s{sessions}",))
                for number, at, text, output in turns(sessions):
                    row = f"m{number}", f"s{sessions}", at * 1000, at * 1000, json.dumps(reply)
                    database.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", row)
                    database.execute("INSERT INTO part VALUES (?)", (text + output,))
            sessions += 1
    return sessions


def peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def parse_plainly(path: Path) -> None:
    if path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            for (data,) in database.execute("SELECT data FROM message"):
                json.loads(data)
    else:
        with path.open("rb") as file:
            for line in file:
                json.loads(line)


def measure(harness: str, env: dict[str, str], sessions: int) -> str:
    """Run in a new process, so that the peak memory is the scan's."""
    logs, before, start = PRESETS[harness].logs, peak_megabytes(), time.process_time()
    assert logs
    files = logs.files(scan := LogScan(env))
    tokens = sum(bill.tokens for session in logs.sessions(files, scan) for bill in session.bills)
    seconds, peak, start = time.process_time() - start, peak_megabytes(), time.process_time()
    if tokens != sessions * REPLIES * TOKENS or scan.skipped_lines:
        raise ValueError(f"{harness}: {tokens} tokens for {sessions} sessions, with {scan.skipped_lines} skipped")
    for path in files:
        parse_plainly(path)
    ratio = seconds / (time.process_time() - start)
    return f"{sessions * REPLIES:,} | {seconds:.1f} s | {ratio:.2f} | {peak:.0f} MB | {peak - before:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=positive, nargs="+", default=[1000], metavar="N", help="[1000]")
    sizes = parser.parse_args().megabytes
    print("| Harness | MB | Replies | CPU time | Against `json.loads` | Peak memory | Of which the scan |")
    print("|---|---|---|---|---|---|---|")
    for harness, preset in PRESETS.items():
        for megabytes in sizes if preset.logs else ():
            with scratch() as home, multiprocessing.get_context("spawn").Pool(1) as pool:
                assert preset.logs
                folder, size = preset.logs.home(env := {"HOME": str(home)}), megabytes * 10**6
                sessions = write_files(harness, folder, size) if harness in LAYOUTS else write_database(folder, size)
                print(f"| {harness} | {megabytes:,} | {pool.apply(measure, (harness, env, sessions))} |", flush=True)


if __name__ == "__main__":
    main()
