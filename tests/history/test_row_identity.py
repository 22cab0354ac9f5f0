"""Which rows of an import are the same session, and which only look so."""

import pytest

from tests.support import ARMS

A, B, _ = ARMS
BY_TASK = f"id,arm,grade\nt1,{A},1\nt1,{B},0\nt2,{A},1\nt2,{B},1\n"


@pytest.fixture
def take(cli, tmp_path):
    def call(content, *options, name="past.csv", status=0):
        (tmp_path / name).write_text(content)
        return cli("import", tmp_path / name, "--json", *options, status=status).json

    return call


def rewards(cli):
    return [view["rewards"] for view in cli("status", "--json").json["arms"].values()]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (f"id,arm,grade\n1,{A},1\n", f"id,arm,grade\n1,{B},0\n"),
        (f"id,arm,grade,date\n1,{A},1,2026-01-05\n", f"id,arm,grade,date\n1,{A},0,2026-02-05\n"),
    ],
)
def test_two_files_that_each_number_their_rows_do_not_overwrite_each_other(state, cli, take, first, second):
    take(first, name="jan.csv")
    assert "another session in jan.csv" in take(second, name="feb.csv", status=2)["detail"]
    assert take(second, "--map", "task=id", name="feb.csv")["new"] == 1
    assert sum(rewards(cli)) == 2


def test_a_renamed_file_may_still_correct_a_grade_or_an_arm(state, cli, take):
    take(f"id,arm,grade,date\n1,{A},1,2026-01-05\n2,{A},1,2026-01-05\n")
    mended = f"id,arm,grade,date\n1,{B},1,2026-01-05\n2,{A},0,2026-01-05\n"
    assert (take(mended, name="mended.csv")["changed"], rewards(cli)) == (2, [1, 1, 0])


@pytest.mark.parametrize("options", [[], ["--as-prior", "5"]])
def test_ids_that_name_tasks_are_refused_before_a_bandit_is_made(home, take, options):
    refusal = take(BY_TASK, "--add-arms", *options, status=2)["detail"]
    assert "line 3: the id 't1' is graded for another arm on line 2" in refusal
    assert not home.exists()
    report = take(BY_TASK, "--add-arms", "--map", "task=id", *options)
    assert (report["repeated"], list(report["arms"])) == (0, [A, B])


def test_an_id_may_come_again_after_an_outage_or_in_another_spelling(state, cli, take):
    take(f"id,arm,grade,failure_reason\ns,{B},0,quota\ns,{A.upper()},0,\ns,{A},1,\n")
    assert rewards(cli) == [1, 0, 0]


def test_a_merge_of_two_arms_of_one_session_changes_nothing_on_the_next_import(home, cli, take):
    cli("init", "--kind", "many-of", "--arm", "x", "--arm", "y")
    take(table := "id,arm,grade\n1,x,1\n1,y,0.1\n")
    cli("arms", "alias", "y", "x")
    report = take(table)
    assert (report["known"], report["changed"]) == (1, 0)


def test_a_recovery_from_json_does_not_let_each_arms_last_session_count_again(state, cli, take):
    take(table := f"time,arm,grade\n2026-01-05T10:00:00.5Z,{A},1\n")
    (state / "ledger.db").unlink()
    cli("recover", "--from", "json")
    assert "would count twice" in take(table, status=2)["detail"]
    assert (take(table, "--snapshot", "keep")["in_snapshot"], rewards(cli)) == (1, [1, 0, 0])


def test_an_outage_is_known_however_it_is_spaced(state, take):
    rows = "".join(f"{A},0,{word}\n" for word in ("Rate limit", "rate-limit", "RateLimit", "Not run"))
    assert take(f"arm,grade,failure_reason\n{rows}")["outages"] == 4


def test_add_arms_is_not_offered_for_a_name_that_it_has_just_passed_over(state, take):
    (warning,) = take("harness,model,grade\ncodex,,1\nnew,one,1\n", "--add-arms")["warnings"]
    assert "'codex:' cannot be an arm's name" in warning
    assert "--add-arms" not in warning
