"""What went wrong with launchers in the field, through the command line and real processes."""

import json
import signal
import time
from pathlib import Path

import pytest

from selector.base.times import iso
from tests.runner.stubs import claude_limited_until, ends, hanging, pid_in, printing, replay
from tests.support import ARMS, needs, wait_until

CLAUDE, CODEX, GPTME = ARMS


def test_ten_rate_limits_leave_the_posterior_alone_and_rest_the_harness_until_the_reset(served, cli, run, program):
    reset = int(time.time()) + 7200
    program("claude", claude_limited_until(reset))
    for _ in range(10):
        cli("arms", "unblock", "claude-code")
        assert run("--only", CLAUDE, grader="echo 0", status=75)["reason"] == "rate-limit"
    status = cli("status", "--json").json
    arm = status["arms"][CLAUDE]
    assert (arm["alpha"], arm["beta"], arm["ungraded"]) == (1, 1, {"rate-limit": 10})
    assert [(rest["name"], rest["until"]) for rest in status["resting"]] == [("claude-code", iso(reset))]
    assert run("--only", CLAUDE, status=75)["available_at"] == iso(reset)


def test_a_dead_login_is_launched_a_few_times_while_the_others_carry_on(served, cli, run, program):
    cli("arms", "add", "claude-code:sonnet-4-6")
    program("claude", f"echo >> launches; {replay('claude-code-401')}")
    program("codex", replay("codex-answer"))
    for _ in range(10):
        run("--exclude", CODEX, "--exclude", GPTME, status=75)
    assert Path("launches").read_text().count("\n") == 3
    assert {run("--exclude", GPTME)["arm"] for _ in range(5)} == {CODEX}
    assert [(rest["kind"], rest["name"]) for rest in cli("status", "--json").json["resting"]] == [
        ("harness", "claude-code")
    ]


@pytest.mark.long
def test_a_rested_login_gets_one_probe_at_a_time(configure, cli, run, program, start):
    configure('[breaker]\nfailures = 1\nbackoff = "1s"')
    program("claude", replay("claude-code-401"))
    run("--only", CLAUDE, status=75)
    program("claude", f"echo $$ > probe; until [ -e go ]; do sleep 0.02; done; {replay('claude-code-answer')}")
    wait_until(lambda: not cli("status", "--json").json["resting"][0]["until"], "the rest is over")
    probe = start("run", "--prompt-file", "task.md", "--only", CLAUDE, "--grader", "echo 1")
    pid_in("probe")
    assert "no arm is available" in run("--only", CLAUDE, status=75)["detail"]
    Path("go").touch()
    assert probe.wait(30) == 0
    assert run("--only", CLAUDE)["result"] == "graded"


@pytest.mark.parametrize("harness", ["claude-code", "codex", "gptme", "gemini", "opencode", "aider", "mine"])
def test_a_task_about_errors_is_graded_as_usual(harness, served, cli, run, program):
    cli("arms", "add", f"{harness}:m")
    output = printing(f"{harness}-answer") if harness != "mine" else printing("claude-code-429")
    program("agent", f"echo 'Error: 401 Unauthorized, rate limit, HTTP 429' | tee /dev/stderr; {output}")
    report = run("--only", f"{harness}:m", "--", "agent")
    assert Path(report["transcript"]).read_text().count("429") > 1
    assert (report["result"], report["grade"], report["resting"]) == ("graded", 0.8, [])


@pytest.mark.parametrize(
    ("arm", "script", "reason"),
    [
        ("aider:m", replay("aider-401"), "auth"),
        ("aider:m", replay("aider-429"), "rate-limit"),
        (CODEX, replay("codex-429", exit_code=0), "rate-limit"),
        (CODEX, "exit 0", "crash"),
    ],
    ids=["aider-401", "aider-429", "codex-429", "silence"],
)
def test_exit_0_after_an_api_failure_is_void(arm, script, reason, served, cli, run, program):
    cli("arms", "add", "aider:m")
    program(arm.partition(":")[0], script)
    report = run("--only", arm, grader="touch graded", status=75)
    assert (report["exit_code"], report["result"], report["reason"]) == (0, "voided", reason)
    assert not Path("graded").exists()


def test_a_failing_exit_after_work_is_graded(served, run, program):
    program("codex", replay("codex-answer", exit_code=1))
    report = run("--only", CODEX)
    assert (report["exit_code"], report["result"]) == (1, "graded")


@needs("git")
def test_commits_show_the_work_of_a_command_whose_output_does_not(served, checkout, run):
    assert run("--", "sh", "-c", "git commit -qm work --allow-empty; exit 1")["result"] == "graded"
    assert run("--", "sh", "-c", "exit 1", status=75)["reason"] == "crash"


def test_a_hang_on_an_empty_quota_is_timed_out_with_its_children_and_voided(served, cli, run, program):
    cli("arms", "add", "opencode:m")
    program("opencode", f"{printing('opencode-answer', 1)}; {hanging('child')}")
    report = run("--only", "opencode:m", "--timeout", "0.5", status=75)
    assert (report["timed_out"], report["reason"]) == (True, "crash")
    assert ends("child")


def test_a_time_out_after_work_is_graded(served, run, program):
    program("claude", f"{printing('claude-code-answer', 2)}; {hanging('child')}")
    report = run("--only", CLAUDE, "--timeout", "0.5", grader="sh -c 'echo 0.$SELECTOR_TIMED_OUT'")
    assert (report["result"], report["grade"], report["cost"]) == ("graded", 0.1, pytest.approx(0.0024))


# harness, what it does, its grader, further options, and how the session must stand afterwards
WAYS = {
    "success": ("claude-code", replay("claude-code-answer"), "echo 0.8", [], "graded"),
    "fails-late": ("codex", replay("codex-answer", exit_code=1), "echo 0.3", [], "graded"),
    "hangs-late": ("gptme", f"{printing('gptme-answer')}; sleep 300", "echo 0.2", ["--timeout", "3"], "graded"),
    "limit": ("claude-code", claude_limited_until(time.time() + 7200), "echo 0", [], "rate-limit"),
    "usage-limit": ("codex", replay("codex-quota"), "echo 0", [], "rate-limit"),
    "exit-75": ("gptme", replay("gptme-429"), "echo 0", [], "rate-limit"),
    "login": ("gemini", replay("gemini-401"), "echo 0", [], "auth"),
    "exit-0": ("aider", replay("aider-401"), "echo 0", [], "auth"),
    "start-up": ("codex", "echo broken >&2; exit 2", "echo 0", [], "crash"),
    "killed": ("opencode", "kill -KILL $$", "echo 0", [], "crash"),
    "hangs": ("opencode", "sleep 300", "echo 0", ["--timeout", "1"], "crash"),
    "interrupted": ("gemini", "kill -TERM $PPID; sleep 300", "echo 0", [], "cancelled"),
    "runner-killed": ("gemini", "kill -KILL $PPID", "echo 0", [], "pending"),
    "grader-fails": ("codex", replay("codex-answer"), "false", [], "pending"),
    "grader-babbles": ("codex", replay("codex-answer"), "echo fine", [], "pending"),
    "grader-hangs": ("codex", replay("codex-answer"), "sleep 300", ["--grader-timeout", "1"], "pending"),
}


@pytest.mark.long
def test_fifty_parallel_runs_that_fail_in_every_way_leave_no_decision_unaccounted_for(served, cli, program, start):
    ways = [list(WAYS)[number % len(WAYS)] for number in range(50)]
    arms = [f"{WAYS[way][0]}:{way}.{number}" for number, way in enumerate(ways)]
    own = {number: WAYS[way][0] for number, way in enumerate(ways) if way.endswith("limit")}
    for number in own:  # a limit on the account rests its harness, so each of these has one to itself
        arms[number] = f"plan-{number}:{arms[number].partition(':')[2]}"
    cli("arms", "add", *arms)
    with (served.folder / "selector.toml").open("a") as settings:
        settings.write("\n[breaker]\nfailures = 0\n")  # so that all fifty get their pick
        for number, reader in own.items():
            settings.write(f'[harnesses.plan-{number}]\ncommand = "{reader.partition("-")[0]}"\nreader = "{reader}"\n')
        settings.write("[harnesses.claude-code.models]\n")  # so that no answer is credited to the arm of that model
        settings.writelines(f'"{arm.partition(":")[2]}" = "claude-opus-4-7"\n' for arm in arms)
    cases = "".join(f"{way}) {script};;\n" for way, (_, script, *_) in WAYS.items())
    for name in ("claude", "codex", "gptme", "gemini", "opencode", "aider"):
        program(name, f"case ${{SELECTOR_MODEL%.*}} in\n{cases}esac")

    runs = [
        start("run", "--json", "--prompt-file", "task.md", "--only", arm, "--grader", WAYS[way][2], *WAYS[way][3])
        for arm, way in zip(arms, ways, strict=True)
    ]
    outputs = [process.communicate(timeout=120) for process in runs]

    status = cli("status", "--json").json
    for arm, way, process, (out, err) in zip(arms, ways, runs, outputs, strict=True):
        view = status["arms"][arm]
        standings = {"graded": view["rewards"], "pending": view["pending"], **view["ungraded"]}
        assert view["selections"] == 1, err
        assert {name: count for name, count in standings.items() if count} == {WAYS[way][4]: 1}, (arm, err)
        assert view["rewards"] or (view["alpha"], view["beta"]) == (1, 1)
        assert process.returncode == -signal.SIGKILL or json.loads(out)["id"] in err
    assert not (served.root / "outbox.d").exists()
