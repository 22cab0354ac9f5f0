import json
import os
import resource
import signal
from pathlib import Path

import pytest

from selector.runner import processes
from tests.runner.stubs import FIXTURES, ends, hanging, pid_in, printing, replay
from tests.support import ARMS, needs

CLAUDE, CODEX, GPTME = ARMS


def standing(cli, session_id):
    return cli("explain", session_id, "--json").json["session"]["standing"]


def test_output_is_shown_as_it_comes_and_kept(served, start):
    script = "echo first; echo aside >&2; until [ -e go ]; do sleep 0.02; done; printf last"
    process = start("run", "--id", "s1", "--", "sh", "-c", script)
    assert process.stdout.readline() == "first\n"
    Path("go").touch()
    out, err = process.communicate(timeout=30)
    assert out.startswith("last\ns1: pending\n")
    assert "aside\n" in err
    transcript = Path(out.partition("transcript: ")[2].splitlines()[0])
    assert (transcript.read_text(), transcript.with_suffix(".err").read_text()) == ("first\nlast", "aside\n")


def test_quiet_keeps_the_output_off_the_screen(served, cli):
    ran = cli("run", "--quiet", "--", "sh", "-c", "echo chatter; echo chatter >&2")
    assert "chatter" not in ran.out + ran.err


def test_without_a_grader_the_id_is_printed_and_the_cost_waits_for_the_grade(folder, cli, program):
    program("claude", replay("claude-code-answer"))
    fix = cli("run", "--prompt-file", "task.md", "--only", CLAUDE).out.partition("to grade it: selector ")[2]
    cli(*fix.replace("GRADE", "0.5").split())
    assert cli("status", "--json").json["arms"][CLAUDE]["cost"] == pytest.approx(0.00315)


def test_a_reader_of_the_output_that_goes_away_loses_no_grade(served, cli, start):
    reader, writer = os.pipe()
    os.close(reader)
    start("run", "--id", "s1", "--grader", "echo 1", "--", "seq", "100000", stdout=writer, stderr=writer).wait(30)
    os.close(writer)
    assert standing(cli, "s1") == "graded"


def test_a_transcript_cut_short_by_the_disk_leaves_the_session_pending(served, cli, start):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    process = start("run", "--id", "s1", "--grader", "echo 1", "--", "seq", "10000", preexec_fn=small_files)
    assert "transcript is incomplete" in process.communicate(timeout=30)[1]
    assert (process.returncode, standing(cli, "s1")) == (1, "pending")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda each: each.name)
def test_a_signal_ends_the_whole_group_and_cancels_the_session(number, served, cli, start, program):
    program("codex", f"{printing('codex-answer')}; {hanging('child')}")
    options = ["--json", "--prompt-file", "task.md", "--only", CODEX, "--grader", "echo 0", "--attempts", "3"]
    process = start("run", *options, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    pid_in("child")
    process.send_signal(number)
    report = json.loads(process.communicate(timeout=30)[0])
    assert (process.returncode, report["reason"], report["earlier"]) == (128 + number, "cancelled", [])
    assert (standing(cli, report["id"]), report["metrics"]["tokens"]) == ("voided", 1230)
    assert ends("child")


def test_a_signal_during_grading_ends_the_grader_and_leaves_the_session_pending(served, cli, start, program):
    process = start("run", "--id", "s1", "--grader", str(program("grader", hanging("child"))), "--", "true")
    pid_in("child")
    process.terminate()
    assert (process.wait(30), standing(cli, "s1")) == (143, "pending")
    assert ends("child")


@needs("setsid")
def test_a_time_out_kills_what_ignores_it_or_has_a_group_of_its_own(served, run, monkeypatch):
    monkeypatch.setattr(processes, "GRACE", 0.2)
    script = f"trap '' TERM; setsid sleep 300 & echo $! > apart; {hanging('child')}"
    assert run("--timeout", "0.5", "--", "sh", "-c", script, status=75)["exit_code"] == 137
    assert ends("child")
    assert ends("apart")


def test_what_a_harness_leaves_running_is_ended_and_not_waited_for(served, run):
    assert run("--", "sh", "-c", "sleep 300 & echo $! > child")["result"] == "graded"
    assert ends("child")


def test_a_program_that_cannot_start_is_a_crash(served, run, program):
    program("codex", "").write_text("#!/no/such/interpreter\n")
    report = run("--only", CODEX, status=75)
    assert (report["reason"], report["exit_code"]) == ("crash", None)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("true", None),
        ("echo work; exit 1", None),
        ("echo no >&2; exit 1", "crash"),
        ("exit 75", "rate-limit"),
        ("exit 77", "auth"),
    ],
)
def test_a_command_of_unknown_format_is_judged_by_its_exit_code_and_stdout(script, reason, served, run):
    assert run("--reader", "plain", "--", "sh", "-c", script, status=75 if reason else 0)["reason"] == reason


def test_after_outages_the_next_arm_is_a_decision_of_its_own(served, cli, run, program):
    program("agent", 'echo >> tries; [ "$(wc -l < tries)" -eq 3 ] || exit 75')
    report = run("--attempts", "5", "--", "agent")
    reports = [*report["earlier"], report]
    assert sorted(each["arm"] for each in reports) == ARMS
    assert [standing(cli, each["id"]) for each in reports] == ["voided", "voided", "graded"]


def test_a_given_id_is_kept_across_attempts(served, cli, run):
    run("--id", "s1", "--attempts", "2", "--", "sh", "-c", "[ -e tried ] || { touch tried; exit 75; }")
    kinds = [event["type"] for event in cli("log", "--json", "--id", "s1").json["events"]]
    assert (kinds.count("selected"), kinds[-1]) == (2, "graded")


def test_attempts_stop_when_the_arms_run_out_and_try_a_dead_login_once(served, cli, run):
    cli("arms", "add", "codex:other")
    report = run("--attempts", "9", "--", "sh", "-c", "exit 77", status=75)
    assert (len(report["earlier"]), report["warnings"]) == (2, ["no arm is left to try"])


def test_no_other_arm_is_graded_on_work_that_an_outage_cut_short(served, run):
    script = f"{printing('codex-answer')}; {replay('codex-429')}"
    report = run("--attempts", "3", "--reader", "codex", "--", "sh", "-c", script, status=75)
    assert (report["reason"], report["earlier"], report["metrics"]["tokens"]) == ("rate-limit", [], 1230)


def test_a_session_that_has_run_is_not_run_again(served, cli, run):
    picked = cli("select", "--json", "--id", "s1").json["arm"]
    assert run("--id", "s1", "--", "true", grader=None)["arm"] == picked
    assert " reward s1 GRADE" in run("--id", "s1", "--", "touch", "again", status=2)["detail"]
    cli("reward", "s1", 1)
    assert "already graded" in run("--id", "s1", "--", "touch", "again", status=2)["detail"]
    assert not Path("again").exists()


def finish(cli, arm, name, *options, exit_code=0, status=0):
    session_id = cli("select", "--json", "--only", arm).json["id"]
    arguments = ["--exit-code", exit_code, "--transcript", FIXTURES / f"{name}.out", *options]
    return cli("finish", session_id, "--json", *arguments, status=status).json


def test_finish_grades_with_the_transcripts_cost(folder, cli):
    assert finish(cli, CLAUDE, "claude-code-answer", "--grade", 0.6, "--duration", 90)["result"] == "graded"
    arm = cli("status", "--json").json["arms"][CLAUDE]
    assert (arm["alpha"], arm["spend"], arm["metrics"]["duration"]["mean"]) == pytest.approx((1.6, 0.00315, 90))


def test_finish_voids_an_outage_whatever_the_grade_and_rests_the_arm(served, cli):
    report = finish(cli, CODEX, "codex-429", "--grade", 0, exit_code=1)
    assert (report["result"], report["grade"], len(report["resting"])) == ("voided", None, 1)
    assert "was not counted" in report["warnings"][-1]


def test_finish_without_a_grade_stays_pending_and_a_repeat_counts_once(served, cli):
    report = finish(cli, CODEX, "codex-answer", "--cost", 2)
    assert report["result"] == "pending"
    cli("finish", report["id"], "--exit-code", 0, "--cost", 2)
    cli("reward", report["id"], 1)
    assert cli("status", "--json").json["arms"][CODEX]["spend"] == 2


@pytest.mark.parametrize(("grade", "result"), [(0.7, "graded"), (0, "voided")])
def test_where_no_transcript_can_tell_finish_takes_a_grade_above_zero_as_a_sign_of_work(grade, result, served, cli):
    cli("select", "--id", "s1")
    assert cli("finish", "s1", "--json", "--exit-code", 1, "--grade", grade).json["result"] == result


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["typo"], "no session has the id"),
        (["s1", "--grade", "70"], "percentage"),
        (["s1", "--transcript", "missing.log"], "cannot read the transcript"),
        (["s1", "--duration", "-1"], "out of range"),
    ],
)
def test_finish_refuses_bad_input_and_keeps_nothing(arguments, cause, state, cli):
    cli("select", "--id", "s1")
    assert cause in cli("finish", "--exit-code", 0, *arguments, status=2).err
    assert (standing(cli, "s1"), (state / "outbox.d").exists()) == ("pending", False)


def test_finish_after_the_grade_says_how_to_add_its_cost(folder, cli):
    cli("select", "--id", "s1")
    cli("reward", "s1", 0.5)
    ran = cli("finish", "s1", "--exit-code", 0, "--cost", 2)
    assert "to grade it" not in ran.out
    cli(*ran.err.partition(": selector ")[2].split())
    assert sum(arm["spend"] for arm in cli("status", "--json").json["arms"].values()) == 2
    assert not cli("finish", "s1", "--exit-code", 0, "--cost", 2).err


def test_a_closed_stdout_costs_the_session_nothing(served, cli, start):
    process = start("run", "--id", "s1", "--grader", "echo 1", "--timeout", "5", "--", "seq", "99999", **closed(1))
    assert "Traceback" not in process.communicate(timeout=30)[1]
    assert standing(cli, "s1") == "graded"


def test_a_closed_stdin_is_no_prompt(served, start):
    process = start("run", "--prompt-file", "-", "--", "cat", **closed(0))
    assert "stdin is closed" in process.communicate(timeout=30)[1]


def closed(descriptor):
    return {"preexec_fn": lambda: os.close(descriptor)}


def test_a_standing_warning_is_printed_once_in_a_run(configure, cli):
    cli("status")  # so that there are good settings to fall back on
    configure('[pools]\np = ["typo"]')
    assert cli("run", "--", "true").err.count("no arm or harness is called") == 1
