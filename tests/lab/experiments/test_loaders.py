import numpy as np
import pytest

from selector.base.errors import Refused
from selector.lab.experiments import compare, from_periods, from_sites, from_tasks, from_units

PERIODS = "period,count_c,count_t,mean_c,mean_t,variance_c,variance_t"


@pytest.fixture
def table(tmp_path):
    def write(header, rows):
        lines = (row if isinstance(row, str) else ",".join(map(str, row)) for row in rows)
        (tmp_path / "table.csv").write_text("\n".join([header, *lines]))
        return tmp_path / "table.csv"

    return write


def made(source, seed=0):
    [setting] = source.settings
    return setting(np.random.default_rng(seed)) if callable(setting) else setting


def observed(environment, units=4000):
    counts = np.full(environment.means.shape[1:3], units)
    return environment.observe(0, counts, np.random.default_rng(0)).sums / units


def test_tasks_count_alike_whatever_their_trials_and_costs_are_a_second_outcome(table):
    rows = ["t1,code,a,1,2"] * 9 + ["t2,code,a,0,4", "t3,docs,a,0.5,3", "t4,docs,a,1,1"]
    rows += ["t1,code,b,0,1", "t2,code,b,0,1", "t3,docs,b,1,1"]
    source = from_tasks(table("task,category,arm,reward,cost", rows))
    environment = made(source)
    assert source.notes == ["1 task that not every arm has tried left out."]
    assert environment.contexts == [{"category": "code"}, {"category": "docs"}]
    assert environment.worth == pytest.approx(np.array([[0.5, 3], [1 / 3, 1]]))
    assert environment.costs == pytest.approx([3, 1])
    assert observed(environment) == pytest.approx(environment.means[0], abs=0.05)


def test_a_log_with_no_tasks_or_contexts_gives_each_arms_own_grades(table):
    source = from_tasks(table("arm,reward,cost", ["a,1,", "a,0,2", "b,1,1"]))
    assert made(source).worth.tolist() == [[0.5], [1]]
    assert "No cost is known for 1 trial" in source.notes[0]


def test_running_totals_give_back_each_periods_own_figures(table):
    rng = np.random.default_rng(0)
    periods = [rng.normal([mean, mean + 1], [1, 2], (size, 2)) for mean, size in ((5, 50), (9, 20), (2, 80))]
    totals = [np.concatenate(periods[:end]) for end in (1, 2, 2, 3)]
    rows = [(day, len(each), len(each), *each.mean(axis=0), *each.var(axis=0)) for day, each in enumerate(totals)]
    source = from_periods(table(PERIODS, rows[::-1]), epochs=3, arms=2, reading="cumulative")
    assert made(source).means[:, 0, :, 0] == pytest.approx(np.array([each.mean(axis=0) for each in periods]))
    assert made(source).variances[:, 0, :, 0] == pytest.approx(np.array([each.var(axis=0) for each in periods]))
    assert source.notes == ["1 period with no new unit on one side joined to the next."]


def test_a_variance_below_zero_gives_way_to_the_running_one(table):
    source = from_periods(table(PERIODS, ["1,100,100,1,1,2,2", "2,101,200,3,1,2.5,2"]), epochs=2, reading="cumulative")
    assert made(source).variances[1, 0, :2, 0] == pytest.approx([2.5, 2])
    assert "1 period with a variance below 0" in source.notes[0]


def test_plain_differences_are_widened_by_one_normal_draw_for_each_arm(table):
    rows = [f"2026-01-0{day},{day},{day},{day},{day**2},1,{9 - day}" for day in (1, 2, 3, 4)]
    source = from_periods(table(PERIODS, rows), epochs=3, arms=500, reading="differences")
    means = made(source).means[:, 0, :, 0]
    assert means[:, :2].tolist() == [[1, 3], [1, 5], [1, 7]]
    z = (means - 1) / [[2], [4], [6]]
    assert z == pytest.approx(z[[0, 0, 0]])
    assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.12)
    assert made(source).variances[0, 0, :3, 0].tolist() == [0, 1, 1]
    assert not np.allclose(made(source, seed=1).means, made(source).means)
    assert "--reading cumulative" in from_periods(table(PERIODS, rows), epochs=3).notes[0]


@pytest.fixture
def trial(table):
    effects = {("x", 1): 5, ("x", 2): 6, ("y", 1): -3}
    rows = [(*site, n % 2, 10 + effect * (n % 2) + n % 3) for site, effect in effects.items() for n in range(600)]
    return table("study,district,treatment,profit", [*rows, "y,2,1,50", "y,,1,7"])


def test_a_site_is_worth_its_effect_in_a_bootstrap_of_its_rows(trial):
    source = from_sites(trial, site=["study", "district"], outcomes="profit", mean_cost=20)
    environment = made(source)
    assert environment.arms == ["x / 1", "x / 2", "y / 1"]
    assert source.notes[0].startswith("1 row with a blank left out")
    assert source.notes[1:] == ["1 site without both treated and control rows left out."]
    assert environment.worth[:, 0] == pytest.approx([5, 6, -3], abs=0.25)
    assert environment.worth.tolist() != made(source, seed=1).worth.tolist()
    assert environment.arm_features.tolist() == [
        [1, 0],
        [1, 0],
        [0, 1],
    ]  # districts of one name in two studies are not alike
    visits = environment.observe(0, np.array([[500, 0, 0]]), np.random.default_rng(0)).each
    assert visits.mean() == pytest.approx(environment.worth[0, 0], abs=0.03)
    assert visits.var() == pytest.approx(environment.variances[0, 0, 0, 0], rel=0.2)
    assert np.mean([made(source, seed).costs for seed in range(100)]) == pytest.approx(20, abs=2)


def test_a_site_can_be_scored_by_its_mean_outcome(trial):
    environment = made(from_sites(trial, site=["study", "district"], outcomes="profit", score="mean"))
    assert environment.worth[:, 0] == pytest.approx([13.5, 14, 9.5, 50], abs=0.4)


def test_a_linear_model_for_each_arm_gives_the_counterfactuals(table):
    rows = [
        (arm, age, town, slope * age + 3 * (town == "east") + noise, age)
        for arm, slope, ages in (("a", 1, (1, 2)), ("b", -2, (2, 3)))
        for age in ages
        for town in ("east", "west")
        for noise in (-1, 1)
    ]
    path = table("arm,age,town,weeks,cost", rows)
    environment = made(from_units(path, outcomes=["weeks", "cost"], covariates=["age", "town"], lower_is_better=True))
    expected = [(-age - east, 2 * age - east) for age in (1, 2, 3) for east in (0, 3)]
    assert environment.means[0, :, :, 0] == pytest.approx(np.array(expected))
    assert environment.weights * 8 == pytest.approx([1, 1, 2, 2, 1, 1])
    assert environment.variances[0, 0, :, 0] == pytest.approx([8 / 5] * 2)
    assert environment.worth[:, 1] == pytest.approx([2, 2])


def test_many_different_units_are_sampled_for_each_seed(table):
    source = from_units(table("arm,x,outcome", [(n % 2, n, n % 7) for n in range(2500)]), covariates="x")
    assert (len(made(source).weights), len(source.notes)) == (2000, 1)


@pytest.mark.parametrize("slip", ["NORTH", "north.", "\uff4eorth"])
def test_two_spellings_of_one_name_are_pointed_out(table, slip):
    rows = [f"{name},{name},{name},{n % 2},{n},1,1,1,1" for name in ("north", slip) for n in range(4)]
    path = table("arm,site,experiment,treatment,outcome,mean_c,mean_t,variance_c,variance_t", rows)
    for source in (from_sites(path), from_units(path), from_periods(path, epochs=2)):
        assert "spell them alike" in source.notes[0]


@pytest.mark.parametrize(
    ("load", "header", "rows", "message"),
    [
        (from_tasks, "task,arm,reward", ["1,a,1", "2,b,1"], "tried by every arm"),
        (from_periods, PERIODS, ["1,5,5,1,1,1,1"], "the longest has 1 row"),
        (from_periods, PERIODS, [], "the longest has 0 rows"),
        (from_periods, PERIODS, ["1,5,5,1,1,1,1"] * 2, "line 3: it repeats the period of line 2"),
        (from_periods, PERIODS, ["1,5,5,1,1,-1,1"], "line 2: a variance or a count is below 0"),
        (from_periods, PERIODS, [",5,5,1,1,1,1"], "line 2: it names no period"),
        (from_periods, "mean_c,mean_t", ["1,1"], "no column named 'variance_c'"),
        (lambda path: from_periods(path, reading="cumulative"), PERIODS, ["1,5,5,1,1,1,1", "2,4,4,1,1,1,1"], "fall"),
        (from_sites, "site,treatment,outcome", ["a,2,1"], "line 2: treatment '2' is neither"),
        (from_sites, "site,treatment,outcome", ["a,1,1", "b,0,1"], "has 0 sites to score"),
        (from_sites, "site,treatment,outcome", ["a,1,"], "no row of"),
        (from_units, "arm,outcome", ["a,1", "a,2", "b,1"], "'b' has 1 row, too few"),
        (from_units, "arm,outcome", ["a,1e200"], "line 2: outcome 1e.200 is over"),
        (lambda path: from_units(path, covariates="x"), "arm,outcome,x", ["a,1,1", "a,1,2", "a,1,3o"], "line 4: x"),
        (lambda path: from_units(path, covariates="outcome"), "arm,outcome", ["a,1"], "named twice"),
    ],
)
def test_a_table_that_cannot_serve_is_refused_with_its_cause(table, load, header, rows, message):
    with pytest.raises(Refused, match=message):
        load(table(header, rows))


def test_an_arm_called_none_is_not_left_out_without_the_reason(table):
    [note] = from_units(table("arm,outcome", [(arm, n) for n in range(3) for arm in ("sms", "none", "call")])).notes
    assert "first for 'arm' on line 3. The words none," in note


def test_a_series_that_is_long_enough_but_for_a_blank_says_to_fill_it_in(table):
    with pytest.raises(Refused, match="fill in the blanks"):
        from_periods(table(PERIODS, ["1,5,5,,1,1,1", "2,5,5,1,1,1,1"]), epochs=2)


def test_a_model_of_grades_says_why_it_refuses_units_that_pass_or_fail(table):
    source = from_units(table("arm,outcome", [(arm, n % 2) for n in range(4) for arm in "ab"]))
    with pytest.raises(Refused, match="draws are not held to that range"):
        compare(source, model="logistic")
