"""Tables with placeholders, totals, bad cells, a missing harness, or the grade in another column."""

import json

import pytest

from tests.support import ARMS

A, B, C = ARMS


def said(report):
    return "\n".join(report["warnings"])


def test_placeholders_become_no_arms(home, take):
    words = ["<synthetic>", "Unknown", "n/a", "null", "-", "?", "TBD", "Multiple", "#N/A", "#REF!", "(blank)", ""]
    rows = "".join(f"{word},m,0\nh,{word},0\n" for word in words)
    report = take(f"harness,model,grade\nh,m,1\nh,openai/unknown,0\n{rows}", "--add-arms")
    assert (list(report["arms"]), report["placeholders"]) == (["h:m"], 25)
    assert "'h:<synthetic>'" in said(report)


def test_totals_are_left_out_wherever_their_label_is(home, take):
    totals = [",,Average,0.5", ",,a:x Total,12", "Subtotal,,a:x,1", ",Mean,a:x,1", ",,**Sum:**,#DIV/0!", ",,Max,1"]
    table = "\n".join(["No,date,arm,grade", "1,2026-01-05,a:x,1", *totals, "Grand Total,,,37"])
    report = take(table, "--add-arms")
    assert (report["new"], report["totals"], list(report["arms"])) == (1, 7, ["a:x"])
    assert "'a:x Total'" in said(report)


def test_an_arm_or_a_task_may_be_named_like_a_total(home, cli, take):
    cli("init", "--arm", "mean", "--arm", "other")
    assert take("task,arm,grade\nsum,mean,1\ncount,other,0\n")["new"] == 2


def test_durations_and_tokens_are_read_as_people_write_them(state, take, sessions):
    cells = ["0:05:10,12000", "5m 10s,12k", 'PT5M10S,"12,000"', "310,12000", "0,0", "5:10,many", "-3,-1"]
    report = take("arm,grade,duration,tokens\n" + "".join(f"{A},1,{each}\n" for each in cells))
    figures = [(row.get("metrics.duration"), row.get("metrics.tokens")) for row in sessions()]
    assert figures == [(310, 12000)] * 4 + [(None, None)] * 3
    assert "line 7: duration '5:10' could be hours and minutes" in said(report)
    assert "'tokens' is 0 in 1 row" in said(report)


def test_a_columns_name_gives_the_unit_of_a_duration(state, take, sessions):
    take(f"arm,grade,Time (min)\n{A},1,2\n", "--map", "duration=Time (min)")
    assert sessions()[0]["metrics.duration"] == 120


def test_a_bad_optional_cell_is_left_out_and_its_column_can_be_dropped(state, take, sessions):
    table = f"id;arm;grade;cost;date\n1;{A};1;1.250;2096-01-05\n2;{A};1;-2;soon\n3;{A};1;3;2026-01-05\n"
    assert take(table, "--map", "cost=,time=", "--dry-run")["warnings"] == []
    warnings = said(take(table))
    assert all(part in warnings for part in ("write 1.25 or 1250", "--map cost=", "2 cells of 'date'"))
    assert [(row["id"], row["cost"]) for row in sessions()] == [("3", 3), ("1", None), ("2", None)]


def test_a_date_and_a_time_of_day_are_joined(state, take, sessions):
    times = ["09:30", "9:31 PM", "23:00+01:00", "36000", ""]
    take("Date,Time,arm,grade\n" + "".join(f"2026-03-0{day},{time},{A},1\n" for day, time in enumerate(times, 1)))
    assert [row["time"][8:16] for row in sessions()] == ["01T09:30", "02T21:31", "03T22:00", "04T00:00", "05T00:00"]


def test_outages_are_known_in_any_spelling_and_other_reasons_are_named(state, take):
    words = ["rate_limited", "RateLimitError", "429", "quota exceeded", "auth_error", "crashed", "timeout", "gremlins"]
    report = take("arm,grade,failure_reason\n" + "".join(f"{A},0,{word}\n" for word in words) + f"{A},rate limited,\n")
    assert (report["outages"], report["new"]) == (7, 2)
    assert "so their grades count: 'gremlins' (1)." in said(report)


@pytest.mark.parametrize(
    ("table", "options", "advice"),
    [
        (f"arm,grade,outcome\n{A},,productive\n", [], "pass --map grade=outcome"),
        (f"arm,outcome,exit_code\n{A},noop,0\n", [], "point to it with --map grade=outcome"),
        (f"arm,score,My mark\n{A},1,1\n" + f"{A},,0.5\n" * 9, [], "pass --map 'grade=My mark', or for only the 1"),
        (f"arm,grade,outcome\n{A},1,unknown\n", [], "pass --map outcome="),
        (f"arm,grade\n{A},\n", [], "'grade' is empty"),
        ("harness,model,grade\n,m,1\n", [], "--map harness==NAME"),
        ("harness,grade\ncodex,1\n", [], "--map model==NAME"),
        ("LLM,grade\nm,1\n", [], "point to it with --map model=LLM"),
        (f"arm,mark\n{A},1\n", ["--map", "grade=marc"], "no column named 'marc'; did you mean 'mark'?"),
        (f"arm,grade\n{A},7\n{A},85\n", [], "--scale 100 "),
        (f"arm,grade,date\n{A},1,01/02/2026\n", [], "pass --map time="),
        ("model,grade\ngpt-5.4,1\n", [], f"could be {B} or {C}. Give it with --map harness==NAME"),
    ],
)
def test_a_refusal_names_the_fix_that_fits(state, take, table, options, advice):
    assert advice in take(table, *options, status=2)["detail"]


def test_rows_that_say_why_they_have_no_grade_are_no_error(state, take):
    assert "nothing was learned" in said(take(f"arm,grade,failure_reason\n{A},0,quota\n{A},unknown,\n"))


def test_a_model_goes_to_the_one_arm_that_has_it(state, take):
    report = take("model,grade\nanthropic/claude-opus-4-7,1\n")
    assert list(report["arms"]) == [A]
    assert f"to {A}" in said(report)
    assert list(take("model,grade\ngpt-5.4,1\n", "--map", "harness==codex", name="b.csv")["names"].values()) == [B]


def test_a_harness_given_afterwards_moves_the_sessions(home, take, sessions):
    table = "model,grade\nbig,1\n"
    assert "only a model's name: big" in said(take(table, "--add-arms"))
    take(table, "--add-arms", "--map", "harness==codex,category==docs")
    assert [(row["arm"], row["context.category"]) for row in sessions()] == [("codex:big", "docs")]


def test_useful_columns_that_were_not_read_are_named_once(state, take, sessions):
    table = f"arm,grade,Price,repo,notes\n{A},1,2,api,hm\n"
    (warning,) = take(table)["warnings"]
    assert warning.endswith("'Price' (--map cost=Price), 'repo' (--map context.repo=repo)")
    assert "not read" not in said(take(table, "--map", "cost=Price,context.repo=repo"))
    assert [(row["cost"], row["context.repo"]) for row in sessions()] == [(2, "api")]


@pytest.mark.parametrize(("name", "kind"), [("codex:gpt-5.4", "one-of"), ("git", "many-of")])
def test_an_older_state_file_goes_by_its_arms_names_and_says_so(home, cli, take, tmp_path, name, kind):
    arm = {"lesson_path": name, "alpha": 1.5, "beta": 1.5, "total_selections": 200, "total_rewards": 100}
    assert f"taken as {kind}" in said(take(json.dumps({"arms": {name: arm}}), name="state.json"))
    assert cli("status", "--json").json["kind"] == kind
    warning = cli("audit", tmp_path / "state.json", status=int(kind == "one-of")).err
    assert f"{'not' if kind == 'one-of' else 'also'} find 1 problem (forgotten-evidence on {name})" in warning


def test_totals_in_other_words_become_no_arms(home, take):
    report = take("arm,grade\nh:m,1\nAll runs,1\nΣ,1\nMittelwert,1\nGesamtergebnis,1\n合计,1\n", "--add-arms")
    assert (list(report["arms"]), report["totals"]) == (["h:m"], 5)


def test_words_for_no_grade_do_not_hide_the_column_that_has_one(state, take):
    table = f"arm,score,result\n{A},pending,pass\n{A},unknown,fail\n{A},TBD,fail\n"
    assert "--map grade=result" in take(table, status=2)["detail"]


def test_terminal_benchs_results_are_not_taken_for_swe_benchs(state, take, sessions):
    ends = [(True, "unset"), (False, "agent_timeout"), (False, "agent_installation_failed")]
    trials = [{"task_id": mode, "is_resolved": resolved, "failure_mode": mode} for resolved, mode in ends]
    run = json.dumps({"results": trials, "resolved_ids": ["unset"], "unresolved_ids": ["a", "b"], "accuracy": 0.33})
    assert "--map grade=is_resolved" in take(run, name="results.json", status=2)["detail"]
    options = "--map", f"grade=is_resolved,arm=={A}"
    assert "--map failure=failure_mode" in said(take(run, *options, "--dry-run", name="results.json"))
    report = take(run, *options, "--map", "failure=failure_mode", name="results.json")
    assert (report["outages"], report["warnings"], [row["grade"] for row in sessions()]) == (1, [], [1, 0])


def test_inspects_letters_are_grades(state, take, sessions):
    samples = [{"id": id, "scores": {"match": {"value": letter}}} for id, letter in enumerate("CPIN")]
    log = json.dumps({"samples": samples})
    assert "--map grade=scores.match.value" in take(log, name="log.json", status=2)["detail"]
    assert "C is 1" in said(take(log, "--map", f"grade=scores.match.value,arm=={A}", name="log.json"))
    assert [row["grade"] for row in sessions()] == [1, 0.5, 0, 0]


def test_promptfoos_errors_are_outages(state, take):
    results = [{"provider": {"id": A}, "score": float(not code), "failureReason": code} for code in range(3)]
    output = json.dumps({"results": {"results": results}})
    assert "--map model=provider.id" in take(output, name="out.json", status=2)["detail"]
    report = take(output, "--map", "model=provider.id", name="out.json")
    assert (report["new"], report["outages"], "no known outage" in said(report)) == (2, 1, False)
