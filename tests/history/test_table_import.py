"""`selector import` of tables, and `selector export` of the ledger."""

import csv
import gzip
import io
import json
import signal
import subprocess
import tomllib

import pytest

from selector import Selector
from selector.history import row_import
from tests.support import ARMS, SELECTOR, shared, wait_until

A, B, C = ARMS
CLEAN = f"""\
id,time,arm,grade,cost,category
s2,2026-03-14T10:00:00Z,{A},0.25,1.5,docs
s1,2026-03-13T10:00:00Z,{A},0.75,,code
s3,2026-03-15T10:00:00Z,{B},1,0.5,code
"""


@pytest.fixture
def file(tmp_path):
    def write(content, name="past.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


def arms(cli, *where):
    keys = ("alpha", "beta", "rewards", "spend", "contexts", "last_graded")
    return {arm: {key: view[key] for key in keys} for arm, view in cli(*where, "status", "--json").json["arms"].items()}


def counts(report):
    return {key: value for key, value in report.items() if type(value) is int and value and key != "rows"}


def imported(cli, *arguments):
    return counts(cli("import", *arguments, "--json").json)


def exported(cli):
    return [json.loads(line) for line in cli("export", "--format", "jsonl").out.splitlines()]


def test_sessions_are_learned_in_time_order_and_marked(folder, cli, file):
    assert imported(cli, file(CLEAN)) == {"new": 3}
    assert arms(cli)[A]["alpha"] == pytest.approx(1 + 0.997 * 0.75 + 0.25)
    assert [(row["id"], row["source"], row["probability"]) for row in exported(cli)] == [
        (name, "imported", None) for name in ("s1", "s2", "s3")
    ]
    assert "has no probability" in cli("explain", "s1").out
    assert cli("audit").out == "Nothing found.\n"


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (gzip.compress(CLEAN.replace(",", "\t").encode()), []),
        (
            ("Sessions\r\n\r\n" + CLEAN.replace(",", ";").replace(";0.", ";0,").replace("1.5", "1,5")).encode("utf-16"),
            [],
        ),
        (CLEAN.replace("2026-03-1", "March 1").replace("T10:00:00Z", " 2026 10:00").replace(A, A.upper()), []),
        (CLEAN.replace(":opus", ",opus").replace(":gpt", ",openai/gpt").replace("arm", "Harness,MODEL"), []),
        (CLEAN.replace("0.25", "25").replace("0.75", "75%").replace(",1,", ",100,"), ["--scale", "100"]),
        (CLEAN.replace("0.5,code", "0.5,CODE"), []),
        (CLEAN.replace("grade", "Mark").replace("category", "Kind"), ["--map", "grade=mark,category=Kind"]),
        ("\n".join(map(json.dumps, csv.DictReader(io.StringIO(CLEAN)))), []),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_as_a_clean_one(state, cli, file, content, options):
    cli("--bandit", "clean", "init", *(word for arm in ARMS for word in ("--arm", arm)))
    cli("--bandit", "clean", "import", file(CLEAN))
    cli("import", file(content, "other"), *options)
    assert arms(cli) == arms(cli, "--bandit", "clean")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN + f"s4,2026-03-16,{A},7,,\n", [], "line 5: the grade '7' is outside 0 to 1; correct it"),
        (CLEAN + f"s4,2026-03-16,{A},good,,\n", [], "line 5: grade 'good' is not a number"),
        (CLEAN.replace("grade", "mark"), [], "point to it with --map"),
        (CLEAN.replace("arm", "who"), [], "nor 'harness' and 'model'"),
        (CLEAN, ["--map", "grad=x"], "did you mean 'grade'"),
        (CLEAN, ["--context-keys", "repo"], "no column named 'repo'"),
        (CLEAN, ["--scale", "0"], "scale 0 is out of range"),
        (CLEAN, ["--as-prior", "-1"], "out of range"),
        ("arm,grade\n", [], "no rows"),
        ("arm,grade\nx:y,1\n", [], "--add-arms"),
    ],
)
def test_a_bad_file_is_refused_whole_with_its_cause(state, cli, file, monkeypatch, content, options, message):
    monkeypatch.setattr(row_import, "CHUNK", 2)
    assert message in cli("import", file(content), *options, status=2).err
    assert [event["type"] for event in cli("log", "--json").json["events"]] == ["configured"]


@pytest.mark.parametrize("columns", [slice(0, None), slice(1, None), slice(2, None)], ids=["ids", "times", "neither"])
def test_a_grown_or_regraded_file_adds_only_what_is_new_or_changed(state, cli, file, columns):
    def cut(text):
        return file("".join(",".join(line.split(",")[columns]) + "\n" for line in text.splitlines()))

    later = CLEAN.replace("0.25", "0.5") + f"s4,2026-03-16T10:00:00Z,{A},1,,code\n"
    assert imported(cli, cut(CLEAN)) == {"new": 3}
    events = cli("log").out
    assert (imported(cli, cut(CLEAN)), cli("log").out) == ({"known": 3}, events)
    assert imported(cli, cut(later)) == {"new": 1, "changed": 1, "known": 2}
    assert imported(cli, cut(later)) == {"known": 4}
    cli("--bandit", "whole", "init", "--arm", A, "--arm", B)
    cli("--bandit", "whole", "import", cut(later))
    assert arms(cli)[A]["alpha"] == pytest.approx(arms(cli, "--bandit", "whole")[A]["alpha"])


def test_rows_of_one_date_that_are_sorted_by_grade_are_no_decline(state, cli, file):
    cli("import", file("date,arm,grade\n" + f"2026-03-13,{A},1\n" * 100 + f"2026-03-13,{A},0\n" * 100))
    assert cli("audit").out == "Nothing found.\n"


def test_rows_with_nothing_to_be_known_by_belong_to_their_file(state, cli, file):
    assert imported(cli, file(f"arm,grade\n{A},1\n{A},1\n", "jan.csv")) == {"new": 2}
    assert imported(cli, file(f"arm,grade\n{A},0\n", "feb.csv")) == {"new": 1}
    assert "same rows as jan.csv" in cli("import", file(f"arm,grade\n{A},1\n{A},1\n", "copy.csv"), status=2).err


def test_live_sessions_and_mends_by_hand_outlast_an_import(state, cli, file):
    cli("observe", B, 0.5, "--id", "s3")
    cli("select", "--id", "s2", "--only", A)
    table = file(CLEAN.replace("2026-03-14T10:00:00Z", exported(cli)[1]["time"]))
    assert imported(cli, table) == {"new": 1, "changed": 1, "known": 1}
    cli("reward", "s1", 0, "--amend")
    assert imported(cli, table) == {"known": 3}
    assert {row["id"]: row["grade"] for row in exported(cli)} == {"s1": 0, "s2": 0.25, "s3": 0.5}


def test_gptme_records_leave_out_outages_and_take_grades_as_they_arrive(state, cli, file):
    def records(*rows):
        usual = {"timestamp": "2026-04-20T08:00:00+00:00", "harness": "gptme", "model": "openai/gpt-5.4"}
        lines = (
            usual | {"session_id": f"r{n}", "outcome": outcome, "trajectory_grade": grade, "failure_reason": why}
            for n, (outcome, grade, why) in enumerate(rows)
        )
        return file("\n".join(map(json.dumps, lines)))

    good, timeout, limited = ("productive", 0.7, None), ("failed", 0.1, "timeout"), ("failed", 0.0, "rate_limit")
    first = records(good, timeout, limited, ("productive", None, None), ("unknown", None, None))
    assert imported(cli, first) == {"new": 2, "outages": 1, "ungraded": 2}
    second = records(good, limited, limited, good, ("unknown", None, None))
    assert imported(cli, second) == {"new": 1, "changed": 1, "known": 1, "outages": 2, "ungraded": 1}
    assert cli("status", "--json").json["arms"][C]["lifetime_mean"] == pytest.approx(0.7)


def test_a_dry_run_prints_a_mapping_that_can_be_edited_and_passed_back(state, cli, file):
    table = file('arm,grade\ncodex:azure/gpt-5.4,1\n"odd ""name""",0\nnew:one,1\n')
    printed = cli("import", table, "--dry-run").out
    assert tomllib.loads(printed) == {"codex:azure/gpt-5.4": B, 'odd "name"': "", "new:one": ""}
    assert cli("status", "--json").json["sessions"] == 0
    names = file(printed.replace('""  #', f'"{A}"  #', 1), "names.toml")
    assert imported(cli, table, "--names", names) == {"new": 2, "unknown_arm": 1}
    assert (arms(cli)[A]["rewards"], list(arms(cli))) == (1, ARMS)


def test_new_names_need_add_arms_and_retired_arms_stay_retired(folder, cli, file):
    cli("arms", "retire", A)
    table = file(CLEAN + "s4,2026-03-16,new:one,1,,\n")
    assert "1 row left out: no arm is called 'new:one'" in cli("import", table).err
    assert imported(cli, table, "--add-arms") == {"new": 1, "known": 3}
    assert tomllib.loads((folder / "selector.toml").read_text())["arms"] == [B, C, "new:one"]
    assert arms(cli)[A]["rewards"] == 2


def test_add_arms_makes_a_bandit_and_a_dry_run_does_not(home, cli, file):
    assert imported(cli, file(CLEAN), "--add-arms", "--dry-run") == {"new": 3}
    assert not home.exists()
    assert imported(cli, file(CLEAN), "--add-arms") == {"new": 3}


@pytest.fixture
def snapshot(state, cli, file):
    arm = {"alpha": 9, "beta": 3, "total_selections": 10, "total_rewards": 8, "last_updated": "2026-03-14T00:00:00Z"}
    cli("import", file(json.dumps({"arms": {A: arm | {"arm_id": A}}, "total_sessions": 10}), "state.json"))


@pytest.mark.parametrize(("choice", "rewards", "sessions"), [("replace", 2, 3), ("keep", 11, 12)])
def test_history_is_never_added_to_a_snapshot_that_holds_it(snapshot, cli, file, choice, rewards, sessions):
    assert "would count twice" in cli("import", file(CLEAN), status=2).err
    for _ in range(2):
        cli("import", file(CLEAN), "--snapshot", choice)
        assert (arms(cli)[A]["rewards"], cli("status", "--json").json["sessions"]) == (rewards, sessions)
    cli("audit")


def test_a_snapshot_that_was_built_upon_is_not_replaced(snapshot, cli, file):
    cli("observe", A, 1)
    assert "--snapshot keep" in cli("import", file(CLEAN), "--snapshot", "replace", status=2).err
    assert arms(cli)[A]["rewards"] == 11


def test_a_table_as_a_prior_is_worth_so_many_sessions_once(state, cli, file):
    cli("observe", B, 0)
    for _ in range(2):
        cli("import", file(CLEAN), "--as-prior", 10)
        shown = {arm: (view["alpha"], view["beta"], view["rewards"]) for arm, view in arms(cli).items()}
        assert shown == {A: (6, 6, 0), B: (11, 2, 1), C: (1, 1, 0)}
    cli("audit")


def test_rows_of_one_id_are_one_session_of_a_many_of_bandit(home, cli, file):
    cli("init", "--kind", "many-of", "--arm", "x", "--arm", "y")
    assert imported(cli, file("id,arm,grade\n1,x,1\n2,x,0\n1,y,0.5\n")) == {"new": 2}
    assert [(row["id"], row["arm"], row["grade"]) for row in exported(cli)] == [
        ("1", "x", 1),
        ("1", "y", 0.5),
        ("2", "x", 0),
    ]


@pytest.mark.long
def test_an_import_that_is_killed_counts_for_nothing_while_selections_went_on(state, cli, file):
    table = file("arm,grade\n" + f"{A},1\n{B},0\n" * 15_000)
    selector, process = Selector.open(state), subprocess.Popen([*SELECTOR, "import", str(table)])
    wait_until(lambda: selector.log(type="began").events, "it has begun")
    selector.reward(selector.select(only=C).id, 1)
    process.send_signal(signal.SIGKILL)
    assert (process.wait(), selector.status().sessions) == (-signal.SIGKILL, 1)
    assert imported(cli, table) == {"new": 30_000}
    assert [view["rewards"] for view in arms(cli).values()] == [15_000, 15_000, 1]


def test_the_export_has_each_decision_as_it_stands(folder, cli):
    cli("select", "--id", "a", "--only", A, "--context", "repo=x")
    cli("void", "a", "--reason", "auth")
    chance = cli("select", "--id", "a", "--exclude", A, "--json").json["probability"]
    cli("reward", "a", 0.1, "--cost", 2, "--metric", "harm=-1")
    cli("reward", "a", 0.9, "--amend")
    cli("select", "--id", "b", "--only", A)
    cli("reward", "b", 1, "--ran", B)
    rows = exported(cli)
    assert [(row["id"], row["standing"], row["grade"], row["probability"]) for row in rows] == [
        ("a", "auth", None, 1),
        ("a", "graded", 0.9, chance),
        ("b", "graded", 1, None),
    ]
    table = list(csv.DictReader(io.StringIO(cli("export", "--format", "csv").out)))
    assert [(row["context.repo"], row["metrics.harm"]) for row in table] == [("x", ""), ("", "-1.0"), ("", "")]


def test_no_exported_cell_runs_as_a_formula_and_the_table_comes_back_whole(state, cli, file):
    cli("arms", "add", "=x:+y")
    for text in ("=1+1", "@a", "+1", "-1", "'=a", 'a;=b,"c'):
        cli("observe", "=x:+y", 0.5, f"--id={text}", "--context", f"category={text}")
    out = cli("export", "--format", "csv").out
    assert not [cell for row in csv.reader(io.StringIO(out)) for cell in row if cell.startswith(tuple("=+-@"))]
    assert imported(cli, file(out)) == {"known": 6}
    cli("--bandit", "copy", "import", file(out), "--add-arms")
    assert arms(cli, "--bandit", "copy")["=x:+y"]["contexts"].keys() == arms(cli)["=x:+y"]["contexts"].keys()


@pytest.mark.long
def test_the_openhands_index_gives_each_arm_the_count_and_mean_of_its_rows(home, cli):
    path, rows = shared("data/openhands-index/outcomes.csv.gz"), {}
    with gzip.open(path, "rt") as text:
        for row in csv.DictReader(text):
            rows.setdefault(f"{row['harness']}:{row['model']}", []).append(float(row["reward"]))
    cli("import", path, "--add-arms")
    shown = {
        arm: (view["rewards"], view["lifetime_mean"]) for arm, view in cli("status", "--json").json["arms"].items()
    }
    assert shown == {arm: (len(grades), pytest.approx(sum(grades) / len(grades))) for arm, grades in rows.items()}
