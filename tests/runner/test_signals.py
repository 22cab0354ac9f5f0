"""Checks and graders that give signals."""

import pytest

from tests.support import needs

pytestmark = needs("git")


@pytest.fixture
def signalled(configure, checkout, cli):
    configure('[grade]\ntests = 0.6\nlint = 0.2\nreview = 0.2\nreverted = "veto"')

    def call(*options, script="touch made", status=0):
        return cli("run", "--json", *options, "--", "sh", "-c", script, status=status).json

    return call


def test_every_named_check_runs_and_is_weighed(signalled):
    report = signalled("--check", "lint: false", "--check", "true", "--check", "tests: test -f made", status=1)
    assert (report["grade"], report["signals"], report["passed"]) == (0.75, {"lint": 0, "tests": 1}, False)


@pytest.mark.parametrize(("gate", "script"), [("false", "touch made"), ("true", "true")])
def test_a_failed_plain_check_or_no_change_means_0(signalled, gate, script):
    assert signalled("--check", "tests: true", "--check", gate, script=script, status=1)["grade"] == 0


def test_a_grader_adds_its_signals_to_those_of_the_checks(signalled):
    report = signalled("--check", "tests: true", "--grader", """echo '{"signals": {"review": 0.5}}'""")
    assert (report["grade"], report["signals"]) == (0.875, {"review": 0.5, "tests": 1})


@pytest.mark.parametrize("name", ["test", "reverted"])
def test_a_check_with_no_weight_is_refused_before_the_pick(signalled, cli, name):
    assert "under [grade]" in signalled("--check", f"{name}: true", status=2)["detail"]
    assert cli("status", "--json").json["pending"] == 0


def test_a_ladder_goes_by_the_weighed_grade_and_its_task_takes_later_signals(signalled, cli):
    result = signalled("--task", "t", "--check", 'tests: test "$SELECTOR_RUNG" = 2', "--check", "lint: true")
    assert [each["grade"] for each in result["attempts"]] == [0.25, 1]
    assert cli("reward", "t", "--signal", "reverted=1", "--json").json["id"] == result["attempts"][1]["id"]
