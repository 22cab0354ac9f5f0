import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

from tests.harnesses.readings import as_text, claude_ends, claude_says, ending_of, printed
from tests.runner.stubs import FIXTURES, replay
from tests.support import ARMS, REPO, needs

CLAUDE, CODEX, GPTME = ARMS
UNBOUNDED = re.compile("bypass|yolo|danger|--auto ")


@pytest.fixture
def line(cli):
    def show(arm):
        shown = cli("run", "--json", "--dry-run", "--prompt", "task", "--only", arm).json
        return " ".join([*(f"{name}={value}" for name, value in shown["env"].items()), *shown["command"], ""])

    return show


def test_init_writes_edit_and_says_so(home, cli):
    said = cli("init", "--arm", CODEX).out
    written = tomllib.loads((home / "selector.toml").read_text())
    assert (written["permissions"], written["keep_transcripts"]) == ("edit", "30d")
    assert 'permissions = "edit"' in said
    assert "gptme has no limit" in said


def test_a_bandit_of_an_earlier_release_gains_nothing(home, cli, line):
    shutil.copytree(REPO / "tests/fixtures/format-1", home)
    cli("arms", "add", CODEX, CLAUDE)
    assert line(CODEX) == "codex exec -m gpt-5.4 --json - "
    assert line(CLAUDE) == "claude -p --model opus-4-7 --output-format stream-json --verbose "
    assert not re.search("permissions|keep_transcripts", (home / "selector.toml").read_text())


@pytest.mark.parametrize(
    ("harness", "edit", "full"),
    [
        ("claude-code", "--permission-mode acceptEdits", "bypassPermissions"),
        ("codex", "-s workspace-write", "--dangerously-bypass"),
        ("gemini", "--skip-trust --approval-mode auto_edit", "yolo"),
        ("opencode", '"bash":"deny"', "--auto"),
        ("gptme", "GPTME_SANDBOX=bwrap", ""),
        ("aider", "--no-suggest-shell-commands", ""),
    ],
)
def test_each_harness_gets_its_own_mode(harness, edit, full, state, cli, line, settle):
    cli("arms", "add", arm := f"{harness}:m")
    settle('permissions = "edit"')
    assert (edit in line(arm), UNBOUNDED.search(line(arm))) == (True, None)
    (state / "selector.toml").write_text((state / "selector.toml").read_text().replace('"edit"', '"full"'))
    assert (edit in line(arm), full in line(arm)) == (False, True)


def test_a_mode_of_the_users_own_is_not_overruled(settle, configure, line):
    settle('permissions = "edit"')
    configure('[harnesses.codex]\nargs = ["--sandbox=read-only"]')
    assert line(CODEX) == "codex exec -m gpt-5.4 --json - --skip-git-repo-check --sandbox=read-only "
    configure('[harnesses.gptme]\nargs = ["--tools", "shell"]')
    assert line(GPTME) == "GPTME_SANDBOX=bwrap gptme -n -m gpt-5.4 --output-format json --tools shell "


def test_a_daemons_permissions_do_not_reach_another_machine(served, line, tmp_path, monkeypatch):
    path = served.folder / "selector.toml"
    path.write_text(f'permissions = "full"\n{path.read_text()}')
    for name, value in {"STATE": tmp_path / "here", "URL": served.daemon.url, "TOKEN": served.token("agent")}.items():
        monkeypatch.setenv(f"SELECTOR_{name}", str(value))
    assert not UNBOUNDED.search(line(CODEX))


@pytest.mark.parametrize("in_git", [False, pytest.param(True, marks=needs("git"))])
def test_a_denied_session_is_void_unless_it_changed_something(in_git, served, cli, run, program, request):
    if in_git:
        request.getfixturevalue("checkout")
    program("claude", replay("claude-code-denied"))
    report = run("--only", CLAUDE, grader="echo 0", status=1)
    assert (report["reason"], report["cost"] > 0) == ("denied", True)
    assert 'permissions = "edit"' in report["warnings"][0]
    program("claude", f"touch made; {replay('claude-code-denied')}")
    assert run("--only", CLAUDE)["grade"] == 0.8
    program("claude", replay("claude-code-answer"))
    for _ in range(3):
        run("--only", CLAUDE)
    (finding,) = [each for each in cli("audit", "--json").json["findings"] if each["check"] == "denied-tools"]
    assert (finding["harness"], finding["figures"]) == ("claude-code", {"rate": 0.25, "sessions": 4})
    cli(*shlex.split(finding["fix"])[1:])


def test_a_harness_that_is_always_denied_rests_until_its_permissions_change(state, cli, run, program, settle):
    program("claude", replay("claude-code-denied"))
    assert [bool(run("--only", CLAUDE, status=1)["resting"]) for _ in range(3)] == [False, False, True]
    settle('permissions = "edit"')
    assert cli("status", "--json").json["resting"] == []


def test_after_a_denial_another_harness_may_try(served, run, program):
    program("agent", f"[ -e ../tried ] && exit; touch ../tried; cat {FIXTURES}/claude-code-denied.out")
    report = run("--attempts", "2", "--reader", "claude-code", "--", "agent")
    assert [each["reason"] for each in (*report["earlier"], report)] == ["denied", None]


@needs("git")
def test_a_harness_that_was_offered_no_way_to_write_does_not_fail_a_check(served, checkout, cli, run, program):
    cli("arms", "add", "gemini:gemini-2.5-pro")
    program("gemini", replay("gemini-answer"))
    assert run("--only", "gemini:gemini-2.5-pro", "--check", "true", status=1)["reason"] == "denied"
    report = run("--only", "gemini:gemini-2.5-pro")  # a grader may want no change
    assert (report["grade"], "no way to write" in report["warnings"][0]) == (0.8, True)


def test_gemini_in_a_folder_that_it_does_not_trust_is_denied():
    assert ending_of("gemini", exit_code=55).reason == "denied"


@pytest.mark.parametrize("harness", ["claude-code", "codex", "gemini", "opencode", "gptme"])
def test_without_a_look_at_the_folder_the_transcript_tells_of_an_edit(harness):
    failed = {"type": "command_execution", "status": "failed", "aggregated_output": "a: Read-only file system"}
    denial = as_text({"type": "item.completed", "item": failed}) if harness == "codex" else printed(f"{harness}-denied")
    patch = as_text({"type": "item.completed", "item": {"type": "file_change", "status": "completed"}})
    assert ending_of(harness, denial).reason == "denied"
    assert ending_of(harness, denial, printed(f"{harness}-edit"), patch).reason is None


def test_finish_takes_a_grade_above_zero_as_a_sign_of_change(served, cli):
    Path("out").write_text(as_text(claude_says("opus-4-7"), claude_ends(permission_denials=[{"tool_name": "Bash"}])))
    for grade, result in ((0, "voided"), (0.5, "graded")):
        session = cli("select", "--json", "--only", CLAUDE).json["id"]
        ran = cli("finish", session, "--json", "--exit-code", 0, "--transcript", "out", "--grade", grade)
        assert ran.json["result"] == result


def test_an_edit_that_the_bandit_refuses_grants_nothing(cli, settle, line):
    cli("status")
    settle('permissions = "full"\ncost_weight = -5')
    assert not UNBOUNDED.search(line(CODEX))
