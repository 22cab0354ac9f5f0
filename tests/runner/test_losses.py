"""What `run` must not lose, or do twice."""

import json
import logging
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from selector import Selector
from tests.runner.stubs import ends, hanging, is_gone, pid_in, printing, replay
from tests.runner.test_outbox import FINISH, unreachable
from tests.support import ARMS, wait_until

CLAUDE, CODEX, GPTME = ARMS


def row(cli):
    return json.loads(cli("export", "--format", "jsonl").out.splitlines()[0])


@pytest.mark.parametrize("option", ["--grader", "--check"])
def test_a_kill_during_grading_keeps_the_cost_and_the_session_is_not_run_again(option, state, cli, start, program):
    program("claude", f"echo >> runs; {replay('claude-code-answer')}")
    run = ["run", "--id", "s1", "--only", CLAUDE, "--prompt", "task", option]
    process = start(*run, str(program("slow", hanging("child"))))
    pid_in("child")
    assert row(cli)["cost"] is None  # it is only held
    process.kill()
    process.wait()
    assert (row(cli)["standing"], row(cli)["cost"]) == ("pending", pytest.approx(0.00315))
    assert "waits for its grade" in cli(*run, "true", status=2).err
    assert (Path("runs").read_text(), ends("child")) == ("\n", True)


def test_a_kill_during_the_session_ends_the_harness_and_keeps_what_it_had_spent(state, cli, start, program):
    program("opencode", f"{printing('opencode-answer')}; {hanging('child')}")
    cli("arms", "add", "opencode:m")
    process = start("run", "--id", "s1", "--only", "opencode:m", "--prompt", "task")
    wait_until(lambda: list(state.glob("outbox.d/*.json")), "the cost so far is on disk")
    process.kill()
    process.wait()
    assert ends("child")
    assert (row(cli)["standing"], row(cli)["cost"]) == ("cancelled", pytest.approx(0.00189))
    cli("run", "--id", "s1", "--", "true")


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_second_run_of_one_id_is_refused_while_the_first_lives(elsewhere, served, cli, start, monkeypatch):
    process = start("run", "--id", "s1", "--", "sh", "-c", hanging("child"))
    pid_in("child")
    if elsewhere:
        for name, value in {"STATE": "here", "URL": served.daemon.url, "TOKEN": served.token("agent")}.items():
            monkeypatch.setenv(f"SELECTOR_{name}", value)
    said = cli("run", "--id", "s1", "--", "touch", "again", status=2).err
    assert (("from elsewhere" if elsewhere else "is running now") in said, Path("again").exists()) == (True, False)
    process.kill()
    process.wait()
    if elsewhere:
        cli(*said.partition("died: selector ")[2].split())
    cli("run", "--id", "s1", "--", "touch", "again")
    assert Path("again").exists()


@pytest.mark.parametrize("prompt", ["---\ntitle: a\n---\n", "- a bullet", "--help"])
def test_a_prompt_is_never_read_as_an_option(prompt, served, cli, program):
    program("agent", 'for last; do :; done; printf %s "$last" > seen')
    for words, seen in ((["{prompt}"], f"\n{prompt}"), (["--", "{prompt}"], prompt), (["-m={prompt}"], f"-m={prompt}")):
        cli("run", "--prompt", prompt, "--", "agent", *words)
        assert Path("seen").read_text() == seen


def test_nor_is_an_id(served, cli):
    assert "taken for an option" in cli("run", "--id", "-x", "--", "echo", "{id}", status=2).err


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_a_preset_gets_its_prompt_as_utf8(served, run, program, encoding):
    Path("task.md").write_text("Réparez-le.\n", encoding)
    program("codex", f"cat > seen; {replay('codex-answer')}")
    run("--only", CODEX)
    assert Path("seen").read_bytes() == "Réparez-le.\n".encode()


@pytest.mark.parametrize(
    "slip", ["cost_weight = 0,05", 'permissions = "edti"', 'harneses.codex.args = ["x"]', 'harnesses.a.args = ["{no}"]']
)
def test_after_a_slip_in_the_settings_run_and_finish_go_by_the_last_good_ones(slip, state, configure, cli, run):
    good = (state / "selector.toml").read_text()
    configure('[harnesses.codex]\ncommand = ["echo", "last good"]')
    cli("select", "--id", "s1")
    (state / "selector.toml").write_text(f"{slip}\n{good}")
    ran = cli("run", "--only", CODEX)
    assert (ran.out.startswith("last good"), ", line 1" in ran.err) == (True, True)
    assert cli("finish", "s1", "--json", "--exit-code", 0, "--grade", 1).json["result"] == "graded"


def test_a_transcript_from_before_the_pick_draws_a_warning(served, cli):
    def warns(text, age):
        Path("out").write_text(text)
        os.utime("out", (time.time() - age,) * 2)
        session = cli("select", "--json", "--only", GPTME).json["id"]
        return "before this session" in cli("finish", session, "--exit-code", 0, "--transcript", "out").err

    said = {"type": "message", "role": "assistant"}
    assert not warns(json.dumps(said), 0)
    assert warns(json.dumps(said), 3600)
    assert warns(json.dumps(said | {"timestamp": "2026-01-01T00:00:00"}), 0)


def test_old_transcripts_are_pruned_only_where_the_settings_say_so(state, cli, run, settle):
    cli("--bandit", "other", "init", "--arm", "a")
    old, recent = (Path(run("--", "true")["transcript"]) for _ in range(2))
    others = Path(run("--bandit", "other", "--", "true")["transcript"])
    (note := old.with_name("mine.out")).touch()
    for path in (old, old.with_suffix(".err"), others, others.with_suffix(".err"), note):
        os.utime(path, (time.time() - 3 * 86400,) * 2)
    run("--", "true")
    assert old.exists()
    settle('keep_transcripts = "2d"')
    run("--", "true")
    kept = [path.exists() for path in (old, old.with_suffix(".err"), recent, others, note)]
    assert kept == [False, False, True, True, True]


def test_the_python_client_delivers_the_outbox(state, cli, caplog):
    with Selector.open(state) as selector, caplog.at_level(logging.WARNING, "selector"):
        selector.select(id="s1", only=CLAUDE)
        with unreachable(state):
            cli("finish", "s1", *FINISH, "--grade", 0.5, "--timeout", 0)
        assert selector.status().arms[CLAUDE].alpha == 1.5
    assert ("delivered the kept ending" in caplog.text, (state / "outbox.d").exists()) == (True, False)


def test_also_to_a_url(served, cli, monkeypatch):
    monkeypatch.setenv("SELECTOR_STATE", "here")
    monkeypatch.setenv("SELECTOR_TOKEN", served.token("agent"))
    selector = Selector.connect(served.daemon.url, bandit=served.name)
    selector.select(id="s1", only=CLAUDE)
    Path("here/outbox.d").mkdir(parents=True)
    entry = {"url": served.daemon.url, "bandit": served.name, "request": {"id": "s1", "grade": 0.5, "key": "k"}}
    Path("here/outbox.d/k.json").write_text(json.dumps(entry))
    assert selector.status().arms[CLAUDE].alpha == 1.5


def test_a_kill_at_the_moment_that_a_program_starts_still_ends_it():
    script = """
import os, subprocess
from selector.runner.processes import supervise

def die_once_it_has_started(process):
    if "sleep" in process.args:
        print(process.pid, flush=True)
        os.kill(os.getpid(), 9)
    return process

subprocess.Popen.__enter__ = die_once_it_has_started
supervise(["sleep", "300"], os.environ, None, (print, print), None, [])
"""
    pid = int(subprocess.run([sys.executable, "-c", script], capture_output=True).stdout)
    assert wait_until(lambda: is_gone(pid), "the program has ended")
