import json
from pathlib import Path

import pytest

from selector import Refused
from selector.runner.grader import parse
from tests.runner.stubs import ends, hanging, replay
from tests.support import ARMS, REPO, needs

CODEX = ARMS[1]


@pytest.mark.parametrize(
    "output",
    [
        "0.5",
        ".5\r\n",
        "5e-1\n\n",
        "ran 12 tests\n0.5\n",
        '{\n "grade": 0.5,\n "why": "so so"\n}\n',
        'x\n{"grade": 0.5}',
    ],
)
def test_a_grade_is_a_number_or_json(output):
    assert parse(output).grade == 0.5


@pytest.mark.parametrize(
    "output",
    [
        *("", "good", "0,5", "7", "-0.1", "nan", "inf", "true", "null", "[1]", "0.5\ndone", "0_1", '"1"'),
        *('{"score": 1}', '{"grade": null}', '{"grade": true}', '{"grade": 1, "void": "crash"}', '{"void": "why"}'),
        *('{"grade": 1, "cost": -1}', '{"grade": 1, "metrics": {"cost": 1}}', '{"grade": 1, "metrics": {"a": NaN}}'),
    ],
)
def test_anything_else_is_no_grade(output):
    with pytest.raises(Refused):
        parse(output)


def test_the_grader_gets_the_decision_the_exit_status_and_the_transcript(served, run, program):
    program("codex", replay("codex-answer", exit_code=3))
    grader = program(
        "my grader", 'cat > told; echo "$SELECTOR_ID $SELECTOR_EXIT_CODE $SELECTOR_TRANSCRIPT" > set; echo 1'
    )
    report = run("--only", CODEX, grader=str(grader))
    told = json.loads(Path("told").read_text())
    assert (told["decision"]["arm"], told["exit_code"], told["transcript"]) == (CODEX, 3, report["transcript"])
    assert Path("set").read_text().split() == [report["id"], "3", report["transcript"]]


def test_the_grader_may_add_a_cost_and_metrics(served, cli, run):
    report = run("--", "true", grader="""echo '{"grade": 1, "cost": 2.5, "metrics": {"tests": 12}}'""")
    arm = cli("status", "--json").json["arms"][report["arm"]]
    assert (arm["spend"], set(arm["metrics"])) == (2.5, {"duration", "tests"})


def test_the_grader_may_void_the_session(served, run):
    report = run("--", "true", grader="""echo '{"void": "rate-limit"}'""", status=75)
    assert (report["result"], len(report["resting"])) == ("voided", 1)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo 1; exit 3", "exited with 3"),
        ("echo 85", "percentage"),
        ("", "printed nothing"),
        (hanging("child"), "ended after"),
    ],
)
def test_a_failing_grader_leaves_the_session_pending(script, cause, served, cli, run, program):
    limit = ["--grader-timeout", "0.5"] if "sleep" in script else []
    report = run(*limit, "--", "true", grader=str(program("grader", script)), status=1)
    assert cause in report["problem"]
    arm = cli("status", "--json").json["arms"][report["arm"]]
    assert (arm["pending"], arm["alpha"], arm["beta"]) == (1, 1, 1)
    assert not limit or ends("child")


@pytest.mark.parametrize(("tests", "grade"), [("echo 3 passed", 1), ("false", 0), ("not-installed", None)])
def test_the_example_grader_of_tests(tests, grade, served, run):
    grader = f"'{REPO}/scripts/grade-tests.sh' {tests}"
    assert run("--", "true", grader=grader, status=int(grade is None))["grade"] == grade


@needs("git")
@pytest.mark.parametrize(
    ("work", "grade"),
    [
        ("true", 0),
        ("touch a", 0.3),
        ("git commit -qm a --allow-empty; exit 1", 0.7),
        ("git commit -qm a --allow-empty", 1),
    ],
)
def test_the_example_grader_of_commits(work, grade, served, checkout, run):
    assert run("--", "sh", "-c", work, grader=str(REPO / "scripts/grade-commits.sh"))["grade"] == grade


def test_the_example_grader_of_commits_gives_no_grade_outside_a_checkout(served, run):
    assert run("--", "true", grader=str(REPO / "scripts/grade-commits.sh"), status=1)["result"] == "pending"
