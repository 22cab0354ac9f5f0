import csv
import tomllib
from itertools import product
from random import Random

import numpy as np
import pytest

from selector import Refused, Selector, lab
from selector.lab.ladders import report as report_module

HEADER = ("task", "arm", "grade", "cost")


@pytest.fixture
def write(tmp_path):
    def table(rows, header=HEADER):
        with (tmp_path / "results.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *rows])
        return tmp_path / "results.csv"

    return table


@pytest.fixture
def run(write):
    return lambda rows, **options: lab.ladder(lab.Log.read(write(rows)), **options)


def made_up(arms=4, tasks=30, trials=1, seed=0):
    """Later arms are stronger and cost more, and a failure costs more than a pass."""
    rng, rows = Random(seed), []
    for task in range(tasks):
        ease = rng.uniform(-0.3, 0.3)
        for arm, _ in product(range(arms), range(trials)):
            passed = rng.random() < 0.3 + 0.5 * arm / arms + ease
            rows.append((f"t{task:03}", f"arm{arm}", int(passed), rng.uniform(0.1, 0.4) * (1 + arm) * (2 - passed)))
    return rows


def plain(tasks=40, cheap="cheap"):
    """The cheap arm solves every other task, and the strong arm nine in ten, among them all of those."""
    rows = [(f"t{n:03}", cheap, int(n % 2 == 0), 0.1) for n in range(tasks)]
    return rows + [(f"t{n:03}", "strong", int(n % 10 != 9), 2.0) for n in range(tasks)]


def played_out(ladder, cells):
    """Play the ladder on one task with every choice of distinct trials, and return the mean solved and spent."""
    results = []
    for trials in product(*(range(len(cells[arm])) for arm in ladder)):
        if len(set(zip(ladder, trials, strict=True))) == len(ladder):
            attempts = [cells[arm][trial] for arm, trial in zip(ladder, trials, strict=True)]
            made = next((n for n, (grade, _) in enumerate(attempts, 1) if grade), len(attempts))
            results.append((attempts[made - 1][0], sum(cost for _, cost in attempts[:made])))
    return np.mean(results, axis=0) if results else None


@pytest.mark.parametrize(("arms", "trials"), [(5, 1), (3, 2), (2, 3), (1, 3)])
def test_every_figure_agrees_with_playing_out_every_ladder(run, arms, trials):
    rows, tasks = made_up(arms, 20, trials), {}
    for task, arm, grade, cost in rows:
        tasks.setdefault(task, {}).setdefault(arm, []).append((grade, cost))
    every = [each for length in (1, 2, 3) for each in product(sorted(tasks["t000"]), repeat=length)]
    played = {
        each: np.array([played_out(each, cells) for cells in tasks.values()])
        for each in every
        if max(map(each.count, each)) <= trials
    }
    folds = np.random.default_rng(7).permutation(len(tasks)) % 5

    def best(worth, among):
        return max(played, key=lambda each: (round(played[each][among].mean(axis=0) @ (worth, -1), 9), -len(each)))

    report = run(rows, worth=8, seed=7)
    chosen = [row for row in report.results if row["worth"]]
    assert len(chosen) > 1
    for row in chosen:
        by_fold = [best(row["worth"], folds != fold) for fold in range(5)]
        held_out = [played[by_fold[fold]][task] for task, fold in enumerate(folds)]
        assert tuple(row["arms"]) == best(row["worth"], folds >= 0)
        assert (row["solved"], row["cost"]) == pytest.approx(np.mean(held_out, axis=0))
        assert (row["in_sample_solved"], row["in_sample_cost"]) == pytest.approx(played[tuple(row["arms"])].mean(0))
        assert row["folds_agreeing"] == by_fold.count(tuple(row["arms"]))
    for row in report.details["single_arms"]:
        assert (row["solved"], row["cost"]) == pytest.approx(played[tuple(row["arms"])].mean(axis=0))


def test_a_plain_case_by_hand(run):
    report = run(plain())
    found = report.details
    assert found["match"]["arms"] == found["best"]["arms"] == ["cheap", "strong"]
    assert (found["best"]["solved"], found["best"]["cost"], found["gain"]) == pytest.approx((0.9, 1.1, 0.9))
    assert found["best"]["solved_interval"] == pytest.approx((0.7695, 0.9604), abs=1e-4)
    assert "To match it for 45% less: try cheap, then strong." in report.summary
    assert any("replayed from independent runs" in line for line in report.summary)
    assert run(plain(), worth=1).details["best"]["arms"] == ["cheap"]
    assert run(plain(), rungs=1).details["match"] is None
    assert any("costs more than" in line for line in run(plain(), worth=0.05).summary)


def test_luck_among_equal_arms_does_not_survive_the_held_out_tasks(run):
    rng = Random(0)
    rows = [(task, f"arm{arm}", int(rng.random() < 0.2), 1) for task in range(60) for arm in range(60)]
    best = run(rows).details["best"]
    assert best["in_sample_solved"] > 0.68
    assert best["solved_interval"][0] < 1 - 0.8**3 < best["solved_interval"][1]


def test_the_seed_decides_the_folds_and_the_order_of_rows_does_not(run):
    rows = made_up()
    assert run(rows).to_dict() == run(rows[::-1]).to_dict()
    assert run(rows).results != run(rows, seed=1).results


def test_a_narrow_search_says_so_and_loses_little(run, monkeypatch):
    rows = made_up(arms=30, tasks=100)
    whole = run(rows)
    monkeypatch.setattr(report_module, "search_width", lambda arms, tasks: 200)
    narrow = run(rows)
    assert (whole.details["exhaustive"], narrow.details["exhaustive"]) == (True, False)
    assert any("too many ladders" in warning for warning in narrow.warnings)
    nets = [
        20 * each.details["best"]["in_sample_solved"] - each.details["best"]["in_sample_cost"]
        for each in (whole, narrow)
    ]
    assert nets[0] - 0.2 < nets[1] <= nets[0]


def says(report, text):
    return any(text in warning for warning in report.warnings)


def test_arms_and_tasks_with_many_gaps_are_left_out(run):
    report = run([*plain(), ("t000", "rare", 1, 0.01), ("extra", "cheap", 0, 9), ("", "cheap", 0, 9)])
    assert report.results == run(plain()).results
    assert says(report, "missing too many tasks: rare")
    assert says(report, "1 of 41 tasks left out")
    assert says(report, "1 session with no task")


def test_a_rare_gap_is_estimated_and_is_not_a_failure(run):
    rows = [(task, f"arm{arm:02}", task % 2, 1 + task % 2) for task in range(30) for arm in range(25)]
    report = run([row for row in rows if row[:2] not in ((1, "arm00"), (2, "arm01"))])
    assert says(report, "2 of 750 pairs")
    for row in report.details["single_arms"]:
        assert (row["solved"], row["cost"]) == pytest.approx((0.5, 1.5))


def test_a_missing_cost_follows_the_size_of_its_task(run):
    rows = [(task, arm, task % 2, price * (1 + task)) for task in range(20) for arm, price in (("a", 1), ("b", 3))]
    gappy = [(*row[:3], "") if row[1] == "b" and row[0] > 15 else row for row in rows]
    report = run(gappy + [(task, "unpriced", 1, "") for task in range(20)])
    assert [row["cost"] for row in report.details["single_arms"]] == pytest.approx([10.5, 31.5], rel=1e-3)
    assert says(report, "missing for 4 sessions, of b")
    assert says(report, "half of the sessions: unpriced")


def test_a_cost_of_zero_is_free(run, tmp_path):
    report = run([(*row[:3], 0) if row[1] == "cheap" else row for row in plain()])
    assert report.details["best"]["cost"] == pytest.approx(1.0)
    assert says(report, "The cost is 0 for 40 sessions, of cheap")
    report.save_plot(tmp_path / "free.png")


@pytest.mark.parametrize("cost", ["", 0])
def test_without_costs_attempts_are_counted(run, cost):
    rows = [
        (task, arm, int(task % 4 in solves), cost) for task in range(40) for arm, solves in (("a", (0,)), ("b", (1, 2)))
    ]
    report = run(rows)
    assert (report.details["unit"], report.details["settings"]) == ("attempts", 'ladder = { pin = ["b", "a"] }')
    assert (report.details["best"]["solved"], report.details["best"]["cost"]) == pytest.approx((0.75, 1.5))
    assert says(report, "attempts are counted")
    assert "$" not in "".join(report.summary)


def test_one_arm_is_tried_again_only_with_another_trial(run):
    once = [(task, "only", task % 2, 1) for task in range(20)]
    assert says(run(once), "With one arm, that leaves no ladder")
    twice = run(once + [(task, "only", 1 - task % 2, 1) for task in range(1, 20)])
    assert (twice.details["best"]["arms"], twice.details["best"]["solved"]) == (["only", "only"], pytest.approx(0.95))
    assert says(twice, "run out (1 of 20)")


def test_the_grade_that_solves_a_task_can_be_set(run):
    rows = [(task, arm, grade * (0.6 if arm == "cheap" else 1), cost) for task, arm, grade, cost in plain()]
    assert run(rows, solved=0.6).details["best"]["arms"] == ["cheap", "strong"]
    strict = run(rows, solved=0.7)
    assert tomllib.loads(strict.details["settings"])["ladder"] == {"pin": ["strong"], "solved": 0.7}
    assert says(strict, "0.7 or more counts as solved")


@pytest.mark.parametrize(
    ("rows", "words", "message"),
    [
        (plain(9), (), "there are 9 tasks"),
        ([(task, f"arm{task % 3}", 1, 1) for task in range(30)], (), "share 0 of 30 tasks"),
        ([("", *row[1:]) for row in plain()], (), "--map task=COLUMN"),
        ([(*row[:2], 0.2, 1) for row in plain()], (), "lower --solved"),
        ([(*row[:3], 1 if row[0] == "t000" else "") for row in plain()], (), "no arm has a cost on half"),
        (plain(), ("--rungs", 0), "--rungs 0"),
        (plain(), ("--solved", 7), "--solved 7"),
        (plain(), ("--worth", 0), "--worth 0"),
        (plain(), ("--seed", -1), "--seed -1"),
        (plain(), ("--plot", "plot.pdf"), "end in .png"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause(cli, write, rows, words, message):
    assert message in cli("lab", "ladder", write(rows), *words, status=2).err


def test_the_command_leads_with_the_answer_and_keeps_names_as_text(cli, write, tmp_path):
    name = '=$\\frac{"[red]é$'
    rows = [(task, arm, 10 * grade, cost) for task, arm, grade, cost in plain(cheap=name)]
    words = ("lab", "ladder", write(rows, ("problem", "arm", "grade", "cost")), "--map", "task=problem", "--scale", 10)
    text = cli(*words, "--worth", 10, "--plot", tmp_path / "new/ladders.png").out
    assert text.index(f"worth $10: try {name}, then strong.") < text.index("──") < text.index(f"{name} > strong")
    pasted = tomllib.loads("\n".join(line for line in text.splitlines() if line.startswith(("  ladder", "  cost_"))))
    assert pasted == {"ladder": {"pin": [name, "strong"]}, "cost_weight": 0.1}
    assert list(Selector.in_memory({"arms": [name, "strong"], **pasted}).select(task="t").probabilities) == [name]
    assert (tmp_path / "new/ladders.png").read_bytes().startswith(b"\x89PNG")
    body = cli(*words, "--json").json
    assert list(body) == [
        *("title", "tasks", "arms", "rungs", "solved_grade", "worth", "unit", "folds", "seed", "exhaustive", "best"),
        *("match", "strongest", "best_arm", "gain", "gain_interval", "settings", "single_arms", "results", "summary"),
        "warnings",
    ]
    assert all(list(row) == list(body["best"]) for row in body["results"])


def test_a_report_without_a_plot_says_so(tmp_path):
    with pytest.raises(Refused, match="no plot"):
        lab.Report("bare", []).save_plot(tmp_path / "plot.png")
