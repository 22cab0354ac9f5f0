import json
import subprocess
from pathlib import Path

import pytest

from selector import Refused, Selector
from tests.runner.stubs import replay
from tests.support import ARMS

CLAUDE, CODEX, GPTME = ARMS
RECORD = 'printf "%s\\n" "$@" > arguments; cat > stdin; env > environment'


def picks(cli):
    return sum(arm["selections"] for arm in cli("status", "--json").json["arms"].values())


def test_a_preset_gets_its_model_and_the_prompt_and_the_grade_is_posted_with_its_cost(folder, cli, run, program):
    program("claude", f"{RECORD}; {replay('claude-code-answer')}")
    report = run("--only", CLAUDE, "--context", "category=code")
    arguments = Path("arguments").read_text().replace("\n", " ")
    assert arguments == "-p --model opus-4-7 --output-format stream-json --verbose "
    assert Path("stdin").read_text() == Path("task.md").read_text()
    graded = cli("log", "--json", "--id", report["id"]).json["events"][-1]["details"]
    assert (graded["grades"], graded["context"]) == ({CLAUDE: 0.8}, {"category": "code"})
    assert (graded["cost"], graded["metrics"]["tokens"]) == (pytest.approx(0.00315), 1230)
    assert graded["metrics"]["duration"] > 0


def test_a_harness_gets_the_decision_but_neither_a_secret_nor_claudes_nesting_mark(state, run, program, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    monkeypatch.setenv("SELECTOR_TOKEN", "hidden")
    monkeypatch.setenv("SELECTOR_LEDGER", "")  # a URL would be used
    program("agent", RECORD)
    run("--id", "s1", "--only", CODEX, "--", "agent")
    variables = Path("environment").read_text().splitlines()
    assert {"SELECTOR_ID=s1", f"SELECTOR_ARM={CODEX}", "SELECTOR_MODEL=gpt-5.4"} <= set(variables)
    assert not [line for line in variables if line.startswith(("CLAUDECODE", "SELECTOR_TOKEN", "SELECTOR_LEDGER"))]


def test_arguments_are_filled_in_as_a_list_and_no_shell_reads_them(state, cli, run, program):
    model = "a b; touch x $(touch x) {id}"
    cli("arms", "add", f"mine:{model}")
    program("agent", RECORD)
    run("--only", f"mine:{model}", "--", "agent", "{harness}", "--model={model}", "{{id}}", "--json", "{prompt}")
    expected = ["mine", f"--model={model}", "{id}", "--json", "Mend the HTTP 429 handling.", ""]
    assert Path("arguments").read_text().splitlines() == expected
    assert (Path("stdin").read_text(), Path("x").exists()) == ("", False)


def test_settings_extend_a_preset_and_map_its_models(configure, run):
    configure('[harnesses.codex]\nargs = ["--full-auto"]\nmodels = { "gpt-5.4" = "gpt-5.4-codex" }')
    shown = run("--dry-run", "--only", CODEX)
    assert shown["command"] == ["codex", "exec", "-m", "gpt-5.4-codex", "--json", "-", "--full-auto"]


def test_a_harness_of_ones_own_can_borrow_a_reader(configure, cli, run, program):
    configure('[harnesses.boxed]\ncommand = "agent {prompt_file}"\nreader = "codex"')
    cli("arms", "add", "boxed")
    program("agent", f"{RECORD}; {replay('codex-401')}")
    assert run("--only", "boxed", status=75)["reason"] == "auth"
    assert Path("arguments").read_text() == f"{Path('task.md').absolute()}\n"


def test_a_dry_run_shows_the_command_and_records_nothing(state, cli):
    shown = cli("run", "--dry-run", "--prompt-file", "task.md", "--only", CODEX).out
    assert f"codex exec -m gpt-5.4 --json - < {Path('task.md').absolute()}" in shown
    assert (picks(cli), (state / "transcripts.d").exists()) == (0, False)


def test_arms_that_cannot_run_here_are_left_out_of_the_pick(configure, cli, program):
    configure('[harnesses.gptme]\ncommand = ["not-installed"]')
    cli("arms", "add", "unknown:m", "codex:--yolo")
    ran = cli("run", "--json", "--dry-run", "--prompt-file", "task.md")
    assert set(ran.json["probabilities"]) == {CLAUDE, CODEX}
    assert all(word in ran.err for word in ("not-installed", "[harnesses.unknown]", "taken for an option"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--prompt-file"),
        (["--prompt-file", "missing.md"], "No such file"),
        (["--prompt-file", "."], "Is a directory"),
        (["--prompt-file", "/dev/null"], "is empty"),
        (["--grader", "./missing.sh", "--", "true"], "no program './missing.sh'"),
        (["--grader", "./task.md", "--", "true"], "chmod +x"),
        (["--grader", "", "--", "true"], "the grader is empty"),
        (["--grader", "echo '1", "--", "true"], "quote"),
        (["--", "true", "{modle}"], "did you mean 'model'"),
        (["--", "true", "{prompt_file}"], "--prompt-file"),
        (["--", "not-installed"], "no program 'not-installed'"),
        (["--only", "codex:gpt-5.5", "--", "true"], "did you mean"),
        (["--timeout", "soon", "--", "true"], "not a duration"),
        (["--timeout", "0", "--", "true"], "not a duration"),
        (["--attempts", "0", "--", "true"], "--attempts"),
        (["--id", "", "--", "true"], "is empty"),
    ],
)
def test_bad_input_is_refused_before_it_costs_a_decision(arguments, cause, served, cli):
    assert cause in cli("run", *arguments, status=2).err
    assert picks(cli) == 0


def test_a_prompt_too_large_for_an_argument_is_refused_there_and_taken_on_stdin(served, cli, run):
    Path("task.md").write_text("x" * 3_000_000)
    assert "{prompt_file}" in run("--", "true", "{prompt}", status=2)["detail"]
    assert Path(run("--", "wc", "-c")["transcript"]).read_text().strip() == "3000000"
    assert picks(cli) == 1


def test_a_piped_prompt_reaches_every_attempt(served, start):
    command = ["--prompt-file", "-", "--attempts", "2", "--", "sh", "-c", "cat >> seen; exit 75"]
    start("run", *command, stdin=subprocess.PIPE).communicate("task\n", timeout=30)
    assert Path("seen").read_text() == "task\ntask\n"


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"command": ["x", "{secret-1}"]}, "no placeholder"),
        ({"command": ["x", "--key=hunter2", 3]}, "list of words"),
        ({"command": "x 'hunter2"}, "quote"),
        ({"command": []}, "is empty"),
        ({"comand": ["x"]}, "did you mean 'command'"),
        ({"reader": "claude"}, "did you mean 'claude-code'"),
        ({"models": {"gpt-5": {"4": "x"}}}, "goes in quotes"),
        (["x", "hunter2"], "not a table"),
    ],
)
def test_a_bad_harness_table_is_refused_without_showing_its_command(entry, cause):
    with pytest.raises(Refused, match=rf"harnesses\.mine.*{cause}") as refusal:
        Selector.in_memory({"arms": ARMS, "harnesses": {"mine": entry}})
    assert "hunter2" not in str(refusal.value)


def test_a_bad_command_with_no_good_settings_before_it_stops_the_run_and_names_its_line(configure, cli):
    configure('[harnesses.codex]\nargs = ["{nope}"]')
    assert ", line " in cli("run", "--prompt-file", "task.md", status=2).err


def test_the_log_shows_that_a_command_changed_and_not_the_command(configure, cli):
    cli("status")
    configure('[harnesses.codex]\ncommand = ["env", "KEY=hunter2", "codex"]\nargs = ["hunter2"]')
    cli("arms", "add", "other")
    log = json.dumps(cli("log", "--json").json)
    assert "harnesses.codex changed" in log
    assert "hunter2" not in log


def test_through_a_url_commands_come_from_this_machine_alone(served, run, tmp_path, monkeypatch):
    with (served.folder / "selector.toml").open("a") as settings:
        settings.write('\n[harnesses.codex]\ncommand = ["echo", "theirs"]\n')
    monkeypatch.setenv("SELECTOR_STATE", str(tmp_path / "here"))
    monkeypatch.setenv("SELECTOR_URL", served.daemon.url)
    monkeypatch.setenv("SELECTOR_TOKEN", served.token("agent"))
    assert run("--dry-run", "--only", CODEX)["command"][0] == "codex"
    (tmp_path / "here" / served.name).mkdir(parents=True)
    (tmp_path / "here" / served.name / "selector.toml").write_text('[harnesses.codex]\ncommand = ["echo", "ours"]')
    assert Path(run("--only", CODEX)["transcript"]).read_text() == "ours\n"


def test_an_option_is_ours_unless_it_follows_two_dashes(served, cli):
    cli("run", "touch", "ran", "--dry-run")
    assert (picks(cli), Path("ran").exists()) == (0, False)
