"""Which rows of an import are the same session, and which only look so."""

import pytest

from selector import Selector
from selector.client.backends import call
from selector.operations.imports import ActivatedHistory, ActivateHistory, PastSession, StagedHistory, StageHistory
from tests.support import ARMS

A, B, _ = ARMS
BY_TASK = f"id,arm,grade\nt1,{A},1\nt1,{B},0\nt2,{A},1\nt2,{B},1\n"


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
    assert (take(mended, "--amend", name="mended.csv")["changed"], rewards(cli)) == (2, [1, 1, 0])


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


@pytest.mark.parametrize(
    ("header", "first", "second", "name"),
    [
        ("task,arm,grade", f"t,{A},1", f"t,{A},0", "other.csv"),
        ("task,arm,grade", f"t,{A},1", f"t,{A},0", "april/past.csv"),
        ("arm,grade", f"{A},1", f"{A},0", "april/past.csv"),
        ("id,arm,grade,date", f"t,{A},1,2026-01-05", f"t,{A},0,2026-01-05", "other.csv"),
        ("id,arm,grade,date", f"t,{A},1,2026-01-05", f"t,{B},1,2026-01-05", "past.csv"),
        ("id,arm,grade,date", f"t,{A},1,2026-01-05", f"t,{A},1,2026-01-06", "past.csv"),
        ("id,arm,grade,time", f"t,{A},1,2026-01-05 10:00", f"t,{A},0,2026-01-05 14:00", "past.csv"),
        ("task,arm,grade,cost", f"t,{A},1,0.4", f"t,{A},0,0.7", "past.csv"),
        ("task,arm,grade,cost", f"t,{A},1,0.4", f"t,{A},1,0.7", "other.csv"),
    ],
)
def test_another_run_is_refused_until_it_is_named(state, take, sessions, header, first, second, name):
    take(f"{header}\n{first}\n")
    before = sessions()
    refusal = take(table := f"{header}\n{second}\n", name=name, status=2)["detail"]
    assert ("--run NAME" in refusal, "--amend" in refusal, sessions()) == (True, True, before)
    assert [take(table, "--run", "two", name=name)["new"] for _ in range(2)] == [1, 0]
    assert "as the run 'two'" in take(table, name=name, status=2)["detail"]
    assert sessions()[:-1] == before


@pytest.mark.parametrize("header", ["task,arm,grade", "note,arm,grade"])
def test_a_corrected_copy_amends_once(state, take, sessions, header):
    take(f"{header}\nt,{A},1\nu,{A},1\n")
    reports = [take(f"{header}\nt,{A},0\nu,{A},1\nv,{A},1\n", "--amend", name="fixed.csv") for _ in range(2)]
    assert [(each["new"], each["changed"]) for each in reports] == [(1, 1), (0, 0)]
    assert [row["grade"] for row in sessions()] == [0, 1, 1]


def test_a_moved_file_or_a_copy_with_times_of_day_is_regraded_unasked(state, take, tmp_path):
    take(f"task,arm,grade\nt,{A},1\n")
    (tmp_path / "past.csv").unlink()
    assert take(f"task,arm,grade\nt,{A},0\n", name="moved/past.csv")["changed"] == 1
    take(f"id,arm,grade,time\n1,{A},1,2026-01-05 10:00:31\n", name="log.csv")
    assert take(f"id,arm,grade,time\n1,{A},0,2026-01-05 10:00\n", name="copy.csv")["changed"] == 1


def test_a_later_row_of_an_id_regrades_it_whatever_its_time(state, take):
    take(table := f"id,arm,grade,date\n1,{A},1,2026-01-05\n")
    assert take(table + f"1,{A},0,2026-02-05\n")["changed"] == 1


def test_a_grown_copy_of_bare_rows_does_not_count_them_twice(state, take):
    take(table := f"arm,grade\n{A},1\n{B},0\n")
    assert "same rows as past.csv" in take(table + f"{A},0\n", name="grown.csv", status=2)["detail"]
    assert take(table + f"{A},0\n", "--amend", name="grown.csv")["new"] == 1


def test_a_file_read_with_other_columns_does_not_count_twice(state, take, sessions):
    take(table := f"problem,arm,grade\np,{A},1\n")
    assert "a second time" in take(table, "--map", "task=problem", status=2)["detail"]
    assert len(sessions()) == 1


def test_an_import_with_no_path_on_record_goes_by_its_name(state, take):
    backend = Selector.open(state)._backend
    staged = call(backend, StageHistory([PastSession("1", {A: 1.0})], "past.csv"), StagedHistory)
    call(backend, ActivateHistory("past.csv", staged.batch), ActivatedHistory)
    assert take(f"id,arm,grade\n1,{A},0\n")["changed"] == 1


@pytest.mark.parametrize("row", [f"1,{B},0,", f"1,{A},0,2025-01-05"])
def test_a_colliding_id_leaves_a_live_session_alone(state, cli, take, sessions, row):
    cli("select", "--id", "1", "--only", A)
    assert "began here" in take(f"id,arm,grade,date\n{row}\n", status=2)["detail"]
    take(f"id,arm,grade,date\n{row}\n", "--run", "old")
    assert [(each["id"], each["standing"]) for each in sessions()] == [("1", "pending"), ("old/1", "graded")]


def test_a_column_that_is_newly_read_does_not_undo_a_mend_by_hand(state, cli, take, sessions):
    take(table := f"id,arm,grade,tokens\n1,{A},1,500\n", "--map", "tokens=")
    cli("reward", "1", 0, "--amend")
    take(table)
    assert sessions()[0]["grade"] == 0
