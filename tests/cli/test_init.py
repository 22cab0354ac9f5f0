import io
import os
import shlex
import shutil
import sys
import tomllib

import pytest

from selector.discovery.defaults import OFFERS
from tests.support import REPO
from tests.terminal import Terminal

CHEAP, MIDDLE, STRONG = (f"gemini:{model}" for model in OFFERS["gemini"][0].models().values())
ARMS_ASKED, WORTH_ASKED = "Use these arms?", "in dollars?"


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch, home):
    """A machine with no keys and no logs, on which gemini is installed. Starting it would leave a file."""
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_HOME", "_CONFIG_DIR")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "gemini").write_text(f"#!/bin/sh\n: > {tmp_path}/started\n")
    (tmp_path / "gemini").chmod(0o755)
    yield tmp_path
    assert not (tmp_path / "started").exists()


def settings(home):
    return tomllib.loads((home / "selector.toml").read_text())


@pytest.fixture
def answer(cli, monkeypatch):
    """Runs `init` in this process, with these lines typed."""

    def call(lines, *options, status=0):
        monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        for stream in (sys.stdin, sys.stdout):
            monkeypatch.setattr(stream, "isatty", lambda: True, raising=False)
        return cli("init", *options, status=status)

    return call


def test_yes_writes_the_arms_and_their_credited_scores_and_the_printed_check_shows_each(cli, home):
    ran = cli("init", "--yes", "--worth", 20)
    written = settings(home)
    assert (written["arms"], written["cost_weight"]) == ([CHEAP, MIDDLE, STRONG], 0.05)
    assert written["published"] == {"openhands-swe-bench": {"gemini-3.1-pro": 0.768}}
    assert "swe-bench]\n# SWE-bench in the OpenHands Index, as of 2026-06-12" in (home / "selector.toml").read_text()
    assert (ran.err, "import --local" in ran.out) == ("", False)
    [check] = (line.partition(": selector ")[2] for line in ran.out.splitlines() if "--dry-run" in line)
    shown = cli(*shlex.split(check))
    assert [f"run  gemini -m {arm.partition(':')[2]} " in shown.out for arm in written["arms"]] == [True] * 3
    assert shown.err == ""


def test_the_real_programs_logs_give_the_arms_that_made_them(cli, home, machine):
    shutil.copytree(REPO / "tests/harnesses/fixtures/logs", machine, dirs_exist_ok=True)
    for program in ("claude", "codex", "opencode"):
        shutil.copy(machine / "gemini", machine / program)
    proposal = cli("init", "--json", status=2).json["proposal"]
    assert {each["arm"] for each in proposal["arms"] if each["origin"] == "logs"} == {
        "claude-code:claude-opus-4-7@high",
        "codex:gpt-5.4@high",
        "gemini:gemini-2.5-pro",
        "opencode:anthropic/claude-sonnet-4-5@high",
    }
    assert "gptme: left out. It has logs here" in proposal["notes"][-1]
    ran = cli("init", "--yes")
    assert (ran.err, ran.out.index(" import --local") < ran.out.index(" run --prompt")) == ("", True)
    assert settings(home)["published"]["openhands-swe-bench"]["claude-opus-4.7"] == 0.796


def test_without_a_terminal_it_only_proposes(cli, home):
    ran = cli("init", status=2)
    assert (CHEAP in ran.out, "--yes" in ran.err, home.exists()) == (True, True, False)
    proposed = cli("init", "--json", status=2).json["proposal"]
    assert list(proposed["arms"][0]) == ["arm", "origin", "sessions", "price", "scores"]
    made = cli("init", "--json", "--yes").json
    assert (made["proposal"], set(made["arms"])) == (proposed, {CHEAP, MIDDLE, STRONG})


def test_named_arms_get_no_scores(cli, home):
    cli("init", "--arm", STRONG, "--yes")
    assert list(settings(home)) == ["arms", "kind", "policy", "decay", "permissions", "keep_transcripts"]


def test_with_nothing_installed_it_names_the_other_form(cli, home, machine):
    (machine / "gemini").unlink()
    ran = cli("init", "--yes", status=2)
    assert ("no harness is on the PATH" in ran.err, "init --arm HARNESS:MODEL" in ran.err) == (True, True)
    assert not home.exists()


def test_a_key_picks_the_provider_and_is_neither_shown_nor_stored(cli, home, machine, monkeypatch):
    (machine / "gemini").rename(machine / "aider")
    monkeypatch.setenv("ANTHROPIC_API_KEY", " ")
    assert "OPENAI_API_KEY" in cli("init", "--yes", status=2).err
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hush")
    ran = cli("init", "--yes")
    assert settings(home)["arms"][0].startswith("aider:openai/")
    assert b"hush" not in b"".join([(ran.out + ran.err).encode(), *(path.read_bytes() for path in home.iterdir())])


@pytest.mark.parametrize(
    "options", [("--policy", "nope"), ("--worth", "0"), ("--kind", "many-of"), ("--bandit", "a b")]
)
def test_bad_options_are_refused_before_any_question(answer, options):
    assert answer([], *options, status=2).out == ""


def test_so_is_an_existing_bandit(answer, state):
    ran = answer([], status=2)
    assert (ran.out, "already a bandit" in ran.err) == ("", True)


def test_a_wrong_answer_is_explained_and_asked_again(answer, home):
    wrong = {
        "2": "none of the choices",
        "drop 1 9": "no arm '9'",
        "drop 1,2,3": "leave no arm",
        "add pro": "not HARNESS:MODEL",
        "add gemini:--yolo": "not HARNESS:MODEL",
        "add gemni:pro": "did you mean 'gemini'",
        "add codex:gpt-5.4": "not on the PATH",
        "add gemini:pro@high": "leave off @high",
    }
    out = answer([*wrong, f"add {CHEAP}", "Y", "lots", "-3", "0"]).out
    assert [hint for hint in (*wrong.values(), "not a number", "out of range") if hint not in out] == []
    assert (settings(home)["arms"], "cost_weight" in settings(home)) == ([CHEAP, MIDDLE, STRONG], False)


def test_the_worth_is_not_asked_if_it_was_given(answer, home):
    assert WORTH_ASKED not in answer([""], "--worth", 10).out
    assert settings(home)["cost_weight"] == 0.1


@pytest.mark.parametrize(("lines", "status"), [(["no"], 2), ([], 130), ([""], 130)])
def test_declining_or_the_end_of_input_changes_nothing(answer, home, lines, status):
    answer(lines, status=status)
    assert not home.exists()


def at_a_terminal(*exchanges):
    """Runs `init` on a pty, types each reply once its question is on the screen, and returns the exit status."""
    with Terminal("init") as terminal:
        for question, reply in exchanges:
            terminal.answer(question, reply)
        return terminal.finish()


def test_at_a_terminal_arms_are_dropped_and_added_and_the_scores_follow(home):
    replies = ("drop 3\n", "add gemini:gemini-2.5-pro\n", "\n")
    assert at_a_terminal(*((ARMS_ASKED, reply) for reply in replies), (WORTH_ASKED, "$50\n")) == 0
    written = settings(home)
    assert (set(written["arms"]), written["cost_weight"]) == ({CHEAP, MIDDLE, "gemini:gemini-2.5-pro"}, 0.02)
    assert written["published"] == {"terminal-bench-2": {"gemini-2.5-pro": 0.289}}


@pytest.mark.parametrize("key", ["\x03", pytest.param("\x04", marks=pytest.mark.long)], ids=["ctrl-c", "ctrl-d"])
def test_at_a_terminal_an_interrupt_changes_nothing(home, key):
    assert at_a_terminal((ARMS_ASKED, "\n"), (WORTH_ASKED, key)) == 130
    assert not home.exists()
