import os
import subprocess
from pathlib import Path

import pytest

from tests.runner.stubs import ends, hanging
from tests.support import needs

pytestmark = needs("git")


@pytest.fixture
def checked(served, cli):
    def call(script, *checks, status=0, options=()):
        given = [word for check in checks or ["true"] for word in ("--check", check)]
        return cli("run", "--json", *given, *options, "--", "sh", "-c", script, status=status).json

    return call


def shell(script):
    return subprocess.run(script, shell=True, check=True, capture_output=True).stdout


@pytest.mark.parametrize(
    ("checks", "grade"),
    [(["test -f made"], 1), (["true", "test -f made && true"], 1), (["false", "true"], 0), (["true", "exit 3"], 0)],
)
def test_the_grade_is_1_if_every_check_passes_and_so_is_the_exit_status_0(checks, grade, checkout, checked):
    report = checked("touch made", *checks, status=1 - grade)
    assert (report["result"], report["grade"], report["passed"]) == ("graded", grade, bool(grade))


@pytest.mark.parametrize(
    "script",
    [
        "echo more >> task.md",
        "echo more >> dirty",
        "rm task.md",
        "rm dirty",
        "chmod +x task.md",
        "echo new > 'a b' && git add 'a b' && git commit -qm new",
        "rm task.md; mkdir task.md; touch task.md/inner",
        "echo '*.log' > .gitignore",
        "mkdir -p .claude/commands && touch .claude/commands/mine.md",
        "mkdir .claude; touch .claude/CLAUDE.md",
        "echo .env > .gitignore",
        "echo more >> inner/file",
        "touch ../sibling",
    ],
)
def test_these_are_changes(script, checkout, checked, monkeypatch):
    shell("echo 1 > dirty; mkdir below; git init -q inner; touch inner/file")
    monkeypatch.chdir("below" if "sibling" in script else ".")
    assert checked(script)["grade"] == 1


@pytest.mark.parametrize(
    "script",
    [
        "true",
        "touch task.md dirty",
        "cp task.md kept; echo more >> task.md; mv kept task.md",
        "git commit -qm nothing --allow-empty",
        "touch .aider.chat.history.md; printf '.aider*\\n.env\\n' >> .gitignore",
        "mkdir -p .claude .opencode x/__pycache__; touch .claude/settings.local.json .opencode/a x/__pycache__/a.pyc",
        "touch ignored",
    ],
)
def test_these_are_not(script, checkout, checked):
    shell("echo 1 > dirty; touch .env; echo ignored > .git/info/exclude")
    report = checked(script, "touch made-by-the-check", status=1)
    assert (report["grade"], report["changed"]) == (0, False)
    assert "changed nothing" in report["why"]


def test_looking_for_a_change_leaves_the_repository_as_it_was(checkout, checked):
    shell("echo more >> task.md; echo new > staged; git add staged; echo new > untracked")
    listing = "find .git -type f | sort | xargs cat"
    before = shell(listing)
    checked("touch made")
    assert shell(listing) == before


def test_our_own_files_in_the_repository_are_no_change(checkout, cli, start, monkeypatch):
    monkeypatch.setenv("SELECTOR_STATE", "state")
    cli("init", "--arm", "a")
    with Path("run.log").open("w") as log:
        assert start("run", "--check", "true", "--", "echo", "hello", stdout=log).wait(30) == 1
    assert "changed nothing" in Path("run.log").read_text()


def test_a_repository_with_no_commit_will_do(checked):
    shell("git init -q")
    assert (checked("true", status=1)["grade"], checked("touch made")["grade"]) == (0, 1)


def test_outside_git_the_checks_alone_decide_and_it_says_so(checked):
    report = checked("true")
    assert (report["grade"], "no git repository" in report["warnings"][0]) == (1, True)


def test_a_repository_that_git_cannot_read_is_refused_before_the_pick(checkout, checked, cli):
    Path(".git/index").write_text("damaged")
    assert "git cannot read" in checked("touch made", status=2)["detail"]
    assert (Path("made").exists(), cli("status", "--json").json["pending"]) == (False, 0)


@pytest.mark.parametrize(
    ("check", "cause"),
    [("not-installed -q", "no program"), ("A=1 ./task.md", "chmod +x"), (" ", "is empty"), ("echo 'a", "cannot read")],
)
def test_a_check_that_plainly_cannot_start_is_refused_before_the_pick(check, cause, checked):
    assert cause in checked("touch made", check, status=2)["detail"]
    assert not Path("made").exists()


@pytest.mark.parametrize("check", ["true && not-installed", "broken"])
def test_a_check_that_turns_out_not_to_start_is_no_grade(check, checkout, checked, program):
    program("broken", "").write_text("#!/no/such/interpreter\n")
    report = checked("touch made", check, status=1)
    assert (report["result"], report["grade"], "could not start" in report["problem"]) == ("pending", None, True)


def test_a_check_that_hangs_has_failed(checked):
    assert checked("true", hanging("child"), options=["--grader-timeout", "0.3"], status=1)["grade"] == 0
    assert ends("child")


def test_a_grader_grades_only_what_passed_the_checks(checked):
    options = ["--grader", "echo 0.7"]
    assert checked("true", "true", options=options)["grade"] == 0.7
    assert checked("true", "false", options=options, status=1)["grade"] == 0


def test_a_second_grader_draws_a_warning(served, cli):
    ran = cli("run", "--json", "--grader", "echo 0.1", "--grader", "echo 0.2", "--", "true")
    assert (ran.json["grade"], "only the last --grader" in ran.err) == (0.2, True)


def test_a_prompt_given_as_text_reaches_the_harness(served, cli):
    cli("run", "--prompt", "Réparez {id} $HOME", "--", "sh", "-c", 'cat "$0" > seen', "{prompt_file}")
    assert Path("seen").read_text() == "Réparez {id} $HOME"
    assert "keep one" in cli("run", "--prompt", "a", "--prompt-file", os.devnull, status=2).err
    assert "is empty" in cli("run", "--prompt", " ", status=2).err


def test_output_that_goes_through_tee_is_no_change(served, checkout, on_path):
    assert b"changed nothing" in shell("selector run --check true -- sh -c 'echo a; sleep 0.1' 2>&1 | tee run.log")


def test_a_folder_that_its_repository_ignores_is_like_one_outside_git(checkout, checked, monkeypatch):
    shell("mkdir scratch; echo scratch > .gitignore")
    monkeypatch.chdir("scratch")
    assert checked("touch made")["grade"] == 1
