"""`run --ladder`, with real git and agents that are shell scripts."""

import shlex
import time
from pathlib import Path

import pytest

from rigs.messy_folder import WRECKING
from selector.service.creation import init
from tests.runner.ladders import (
    CHECK,
    FIRST,
    LOSE,
    PINNED,
    SECOND,
    THIRD,
    WIN,
    files_only,
    picture,
    refs,
    sh,
    with_answer,
)
from tests.runner.stubs import ends, printing, replay
from tests.support import needs

pytestmark = needs("git")


def outline(result):
    return [(each["arm"], each["rung"], each["reason"] or each["grade"]) for each in result["attempts"]]


def picks(cli):
    return sum(arm["selections"] for arm in cli("status", "--json").json["arms"].values())


def test_each_attempt_starts_from_the_users_work_and_only_the_winner_remains(messy, climb):
    sees = "git status --short; cat src/a.py both notes .env .venv/bin/python"
    before = sh(sees)
    result = climb(WRECKING, f"({sees}) > ../seen; echo $SELECTOR_TASK $SELECTOR_RUNG > ../rung; {WIN}")
    assert (outline(result), result["status"], result["arm"]) == ([(FIRST, 1, 0), (SECOND, 2, 1)], "solved", SECOND)
    assert (Path("../seen").read_text(), Path("../rung").read_text()) == (before, "t 2\n")
    assert files_only(picture()) == with_answer(messy)
    assert [each["ref"] for each in result["attempts"]] == ["refs/selector/t/attempt-1", None]
    assert sh(f"git show refs/selector/t/attempt-1:answer {result['start']}:notes") == "wrong\nnotes\n"


def test_if_none_wins_the_folder_is_as_it_was_and_more_rungs_go_on(messy, climb):
    result = climb(WRECKING, LOSE, WIN, options=("--ladder", 2), status=1)
    assert (result["status"], result["solved"], len(result["attempts"]), picture()) == ("out-of-rungs", False, 2, messy)
    assert outline(climb(LOSE, LOSE, WIN, options=("--ladder", 3))) == [(THIRD, 3, 1)]
    before = refs()
    again = climb("touch again")
    assert (again["status"], again["arm"], again["attempts"], refs()) == ("solved", THIRD, [], before)


def test_it_prints_the_plans_the_dollars_and_a_command_that_resumes(repository, agents, cli, program):
    grader = program("grader", """echo '{"grade": 0.4, "cost": 0.25}'""")
    options = ("--ladder", 2, "--grader", grader, "--context", "kind=a b", "--timeout", "2m")
    ran = cli("run", *options, *agents(WIN, "exit 75", "exit 75"), status=75)
    assert ran.err.count("selector: plan: ") == 3
    assert "git show refs/selector/task-" in ran.out
    assert ran.out.splitlines()[-1].startswith("outage: ")
    assert "spent $0.25, not counting 2 attempts of unknown cost" in ran.out
    resume = shlex.split(ran.err.partition("to resume it: ")[2].splitlines()[0])
    agents(LOSE, WIN, WIN)
    program("grader", """echo '{"grade": 0.5, "cost": 1}'""")
    cli("arms", "unblock", SECOND)
    assert cli(*resume[1:]).out.splitlines()[-1] == f"solved: {SECOND} solved it on rung 2; spent $1.25"
    assert {"kind=a b", "120s"} <= set(resume)


def test_an_outage_in_mid_work_uses_no_rung_and_the_next_arm_starts_clean(repository, climb):
    cut_short = f"touch half; {printing('codex-answer')}; {replay('codex-429')}"
    winner = f"test ! -e half; {WIN}; {printing('codex-answer')}"
    result = climb(cut_short, winner, options=("--ladder", 1, "--reader", "codex"))
    assert outline(result) == [(FIRST, 1, "rate-limit"), (SECOND, 1, 1)]
    sh("git show refs/selector/t/attempt-1:half")


def test_outages_are_bounded_and_leave_the_task_open(repository, climb):
    result = climb("exit 75", "exit 75", WIN, options=("--attempts", 2), status=75)
    assert (result["status"], len(result["attempts"])) == ("outage", 2)
    assert outline(climb(WIN, WIN, WIN, options=("--only", THIRD))) == [(THIRD, 1, 1)]


def test_a_task_is_not_called_over_while_a_voided_arm_could_still_solve_it(repository, climb):
    assert climb("exit 1", status=75)["status"] == "outage"
    assert outline(climb(WIN)) == [(FIRST, 3, 1)]


def test_attempts_without_a_ladder_start_clean_too(repository, cli, program):
    cut_short = f"touch ../tried half; {printing('codex-answer')}; {replay('codex-429')}"
    program("agent", f"[ -e ../tried ] || {{ {cut_short}; }}; {WIN}; {printing('codex-answer')}")
    report = cli("run", "--json", "--attempts", 2, "--reader", "codex", "--check", CHECK, "--", "agent").json
    assert (report["grade"], report["earlier"][0]["reason"], sh("git status -s")) == (1, "rate-limit", "?? answer\n")
    [ref] = refs()
    assert f"git show refs/selector/{ref}" in report["earlier"][0]["warnings"][0]
    sh(f"git show refs/selector/{ref}:half")


def test_an_attempt_that_gets_no_grade_stops_the_run_and_does_not_block_the_task(repository, climb):
    result = climb(WIN, options=("--grader", "false"), status=1)
    assert (result["status"], outline(result), Path("answer").exists()) == (
        "ungraded",
        [(FIRST, 1, "bad-grade")],
        False,
    )
    assert outline(climb(WIN)) == [(FIRST, 1, 1)]


def test_feedback_has_the_end_of_the_failed_check_even_after_a_resume(repository, climb):
    check = f"seq 5000; printf '\\033[31mgot %s\\n' $(cat answer) >&2; {CHECK}"
    options = ("--feedback", "--check", "echo first check")
    climb(f"cat > ../first; {LOSE}", options=(*options, "--ladder", 1), check=check, status=1)
    climb(
        "",
        "cat > ../second; echo no > answer",
        f"cat > ../third; {WIN}",
        options=(*options, "--ladder", 3),
        check=check,
    )
    first, second, third = (Path("..", name).read_text() for name in ("first", "second", "third"))
    assert (first, second[:8], len(second) < 4400) == ("Do it.", "Do it.\n\n", True)
    assert ["got wrong" in second, "\n4999\n" in second, "got no" in third] == [True] * 3
    assert ["first check" in second, "\x1b" in second, "got wrong" in third] == [False] * 3


def test_outside_git_it_goes_on_only_in_place(climb):
    assert "--in-place" in climb(WIN, status=2)["detail"]
    result = climb("touch left", f"test -e left; {WIN}", options=["--in-place"])
    assert (outline(result), result["start"]) == ([(FIRST, 1, 0), (SECOND, 2, 1)], None)


def test_from_a_subfolder_that_an_attempt_deletes(messy, climb, monkeypatch):
    top = Path.cwd()
    monkeypatch.chdir("src/deep")
    result = climb("cd ../..; rm -r src notes", f"test -e b.py; {WIN}")
    assert outline(result) == [(FIRST, 1, 0), (SECOND, 2, 1)]
    assert set(picture(top)) ^ set(messy) == {"src/deep/answer"}


@pytest.mark.parametrize("place", ["state", "."])
def test_the_state_folder_the_prompt_and_the_log_may_be_in_the_repository(place, repository, agents, start, cli):
    init(Path(place).absolute(), None, {"arms": PINNED, "ladder": {"pin": PINNED}})
    arguments = agents(f"rm task.md; {LOSE}", f"grep -q 429; {WIN}")[2:]
    with Path("log").open("w") as log:
        run = start("--state", place, "run", "--task", "t", "--prompt-file", "task.md", *arguments, stdout=log)
    assert run.wait(60) == 0, run.stderr.read()
    assert Path("log").read_text().startswith(f"rung 1: {FIRST}: grade 0")
    assert len(cli("--state", place, "explain", "t", "--json").json["task"]["attempts"]) == 2
    assert sh("git show --format= --name-only refs/selector/t/attempt-1").split() == ["answer", "task.md"]


@needs("setsid")
def test_a_process_that_a_failed_attempt_left_is_ended(repository, climb):
    climb("setsid sh -c 'echo $$ > ../pid; exec sleep 300' >&- 2>&- & until [ -s ../pid ]; do sleep 0.01; done", WIN)
    assert ends("../pid")


def test_old_refs_are_pruned_with_the_transcripts_but_not_those_of_another_bandit(repository, climb, home, monkeypatch):
    climb(LOSE, WIN, task="old")
    init(home, "other", {"arms": PINNED, "ladder": {"pin": PINNED}})
    climb("touch other", task="theirs", options=("--bandit", "other"))
    climb("touch young", task="young")
    assert len(refs()) == 4
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 31 * 86_400)
    climb("touch new", task="new")
    assert refs() == ["new/start-1", "theirs/start-1"]


def test_work_that_cannot_be_saved_is_not_undone_until_it_can(repository, climb):
    blocked = f"{LOSE}; touch .git/refs/selector/t/attempt-1.lock"
    assert "resume task 't'" in climb(blocked, status=74)["detail"]
    assert Path("answer").read_text() == "wrong\n"
    result = climb(LOSE, WIN)
    assert (outline(result), sh(f"git show {result['rescued']}:answer")) == ([(SECOND, 2, 1)], "wrong\n")


def test_a_task_id_stays_text(repository, climb):
    task = "../$(touch x) 'ü'.lock"
    result = climb(LOSE, WIN, task=task)
    assert (result["task"], sh("git status -s")) == (task, "?? answer\n")
    assert task in sh(f"git show {result['attempts'][0]['ref']}")


def test_a_dry_run_shows_the_plan_and_changes_nothing(repository, agents, cli):
    files = sorted(Path().rglob("*"))
    out = cli("run", "--ladder", 2, "--dry-run", *agents(WIN)).out
    assert (out.startswith(f"plan first {FIRST}"), SECOND in out, THIRD in out) == (True, True, False)
    assert (sorted(Path().rglob("*")), picks(cli)) == (files, 0)


def test_bad_input_is_refused_before_anything_is_picked_or_saved(repository, cli, monkeypatch):
    monkeypatch.setattr("selector.runner.git.positions._LOCK_WAIT", 0.1)

    def refusal(*arguments):
        return cli("run", *arguments, "--", "touch", "ran", status=2).err

    checked = ("--check", "true")
    assert "--check or a --grader" in refusal("--ladder", 2)
    assert "20" in refusal("--ladder", 0, *checked)
    assert "is empty" in refusal("--task", "", *checked)
    assert "--task" in refusal("--ladder", 2, "--id", "s", *checked)
    assert "a prompt" in refusal("--ladder", 2, "--feedback", *checked)
    assert "--ladder" in refusal("--feedback", *checked)
    assert "keep one" in refusal("--worktree", "--in-place", *checked)
    assert "no program" in refusal("--worktree", "--check", "no-such-program")
    Path(".git/index.lock").touch()
    assert "index.lock" in refusal("--ladder", 2, *checked)
    monkeypatch.setenv("GIT_INDEX_FILE", "elsewhere")
    assert "unset it" in refusal("--ladder", 2, *checked)
    assert (picks(cli), refs(), Path("ran").exists()) == (0, [], False)


def test_an_undone_attempt_whose_grade_is_raised_later_is_pointed_to(repository, agents, climb, cli):
    [attempt] = climb(LOSE, options=("--ladder", 1), status=1)["attempts"]
    cli("reward", attempt["id"], 1, "--amend")
    assert f"not in this folder. It is kept: git show {attempt['ref']}" in cli("run", "--task", "t", *agents()).err


def test_an_attempt_that_was_picked_elsewhere_is_not_voided(repository, climb, cli):
    session = cli("select", "--json", "--task", "t").json["id"]
    assert f"selector void {session}" in climb(WIN, status=2)["detail"]
