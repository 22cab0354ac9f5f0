import gzip
import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import regret, regret_peers
from benchmarks.regret_peers import DEFAULT, PLAYERS, THOMPSON, Entry, unit_grade
from benchmarks.regret_worlds import OPENHANDS, RECIPES, TERMINAL_BENCH, DataError, draw_world, read_results

HEADER = "task,category,harness,model,reward,cost,date\n"
# For each arm: how many of a category's 30 tasks it passes in `code` and in `docs`, its cost, and its date.
ARMS = {
    "a:strong": (27, 21, "4", "2026-03-01"),
    "a:writer": (9, 27, "0.5", "2026-01-01"),
    "b:weak": (3, 3, "0.1", "2026-02-01"),
    "b:poor": (6, 6, "0.1", "2026-01-15"),
    "c:fair": (12, 12, "1", "2026-01-20"),
    "c:unpriced": (15, 15, "", "2026-04-01"),
}


def write(folder, text, source=TERMINAL_BENCH):
    (folder / source).mkdir(exist_ok=True)
    (folder / source / "outcomes.csv.gz").write_bytes(gzip.compress(text.encode()))


@pytest.fixture
def data(tmp_path):
    rows = [
        f"{category}-{task},{category},{arm.replace(':', ',')},{int(task < passes)},{cost},{date}\n"
        for arm, (code, docs, cost, date) in ARMS.items()
        for category, passes in (("code", code), ("docs", docs))
        for task in range(30)
    ]
    for source in (TERMINAL_BENCH, OPENHANDS):
        write(tmp_path, HEADER + "".join(rows), source)
    return tmp_path


@pytest.fixture
def results(data):
    return read_results(data, TERMINAL_BENCH)


class Always:
    """Picks one arm, and notes what it is told."""

    def __init__(self, arm):
        self.arm, self.picks, self.told = arm, 0, []

    def pick(self, session, arms, category):
        self.picks += 1
        return self.arm

    def learn(self, session, arm, grade, cost):
        self.told.append((session, self.picks - session, grade, cost))


@pytest.fixture
def stand_in_peers(monkeypatch):
    """One peer that is there and one that is not, whichever libraries are installed."""
    players = {name: PLAYERS[name] for name in (DEFAULT, THOMPSON)}
    players["stubborn"] = Entry("numpy", lambda world, seed: Always("b:weak"))
    players["absent"] = Entry("no_such_bandit_library", None)
    for module in (regret, regret_peers):
        monkeypatch.setattr(module, "PLAYERS", players)


def test_trials_are_averaged_and_only_shared_tasks_are_kept(tmp_path):
    rows = ["t,x,h,a,1,2,2026-02-01", "t,x,h,a,0,,2026-01-01", "t,x,h,b,1,,2026-03-01", "u,x,h,a,1,9,2026-02-01"]
    write(tmp_path, HEADER + "\n".join(rows))
    results = read_results(tmp_path, TERMINAL_BENCH)
    assert (results.arms, results.dates) == (["h:a", "h:b"], ["2026-01-01", "2026-03-01"])
    np.testing.assert_equal(results.pass_rates, [[0.5, 1]])
    np.testing.assert_equal(results.costs, [[2, np.nan]])


@pytest.mark.parametrize(
    ("name", "arm", "loss"),
    [
        ("few-arms", "a:strong", 0),
        ("all-arms", "b:weak", 0.8 - 0.1),
        ("steady-judge", "b:weak", 0.35 * (0.8 - 0.1)),
        ("broken-leader", "a:strong", (0.6 - 0.2) / 3),
        ("with-costs", "a:writer", 0),
        ("with-costs", "a:strong", (0.6 - 0.05) - (0.8 - 0.4)),
    ],
)
def test_a_fixed_pick_loses_its_gap_to_the_best_arm(results, name, arm, loss):
    assert regret.play(draw_world(name, results, 90, 0), Always(arm)) == pytest.approx(90 * loss)


def test_each_category_has_its_own_best_arm(results):
    world = draw_world("by-category", results, 90, 0)
    assert 30 < world.categories.count("docs") < 60
    assert regret.play(world, Always("a:strong")) == pytest.approx(0.2 * world.categories.count("docs"))


def test_arms_join_by_date_and_count_only_once_on_offer(results):
    world = draw_world("new-arms", results, 100, 0)
    assert world.arms == sorted(ARMS, key=lambda arm: ARMS[arm][3])
    assert world.on_offer.tolist() == [5] * 75 + [6] * 25
    assert replace(world, on_offer=np.repeat([4, 5], 50)).regret([0] * 100) == pytest.approx(50 * (0.8 - 0.6))
    with pytest.raises(ValueError, match="before it was on offer"):
        regret.play(world, Always("c:unpriced"))


@pytest.mark.parametrize("name", RECIPES)
def test_grades_are_seeded_and_average_to_the_worth(results, name):
    world, again, other = (draw_world(name, results, 6000, seed) for seed in (1, 1, 2))
    assert np.array_equal(world.grades, again.grades)
    assert not np.array_equal(world.grades, other.grades)
    net = world.grades if world.costs is None else world.grades - 0.1 * world.costs
    assert net.mean(axis=0) == pytest.approx(world.worth.mean(axis=0), abs=0.025)


def test_each_grade_comes_once_and_late_with_its_cost(results):
    world, player = draw_world("with-costs", results, 200, 0), Always("a:strong")
    regret.play(world, player)
    sessions, delays, grades, costs = zip(*sorted(player.told), strict=True)
    assert sessions[:192] == tuple(range(192))
    assert set(delays) == set(range(1, 9))
    assert list(grades) == world.grades[list(sessions), world.arms.index("a:strong")].tolist()
    assert set(costs) == {4}
    assert "c:unpriced" not in world.arms


def test_costs_fold_into_a_grade_from_0_to_1():
    assert [unit_grade(0.3, None), unit_grade(1, 0), unit_grade(1, 7.5), unit_grade(0, 100)] == [0.3, 1, 0.5, 0]


@pytest.mark.parametrize("name", [name for name in PLAYERS if "River" not in name or name.endswith(" 0.1")])
def test_every_player_repeats_itself_and_beats_random_picks(results, name):
    pytest.importorskip(PLAYERS[name].package, reason="the extra `bench` is not installed")
    world = draw_world("new-arms", results, 160, 0)
    first, second = (regret.play(world, PLAYERS[name].make(world, 0)) for _ in range(2))
    assert first == second
    assert first < 0.8 * 160 * (0.8 - world.worth.mean())


def test_the_best_rival_is_chosen_for_each_world_and_seeds_stay_paired():
    regrets = {
        "one": {DEFAULT: [1, 2, 9], "x": [2, 4, 18], "y": [3, 6, 27]},
        "two": {DEFAULT: [8, 16, 80], "x": [9, 18, 90], "y": [1, 2, 10]},
    }
    comparison = regret.compare(regrets, ["x", "y"])
    assert comparison.rivals == {"one": "x", "two": "y"}
    assert comparison.ratios["one"] == pytest.approx((0.5, 0.5, 0.5))
    assert comparison.overall == pytest.approx((2, 2, 2))


def test_uncertainty_follows_the_spread_of_the_seeds():
    assert regret.compare({"one": {DEFAULT: [1, 3], "x": [2, 2]}}, ["x"]).overall == pytest.approx((1, 0.5, 1.5))
    assert regret.mean_and_error([1, 3]) == "2.0 ± 1.0"


@pytest.mark.usefixtures("stand_in_peers")
def test_the_table_and_the_json_agree_and_a_missing_peer_is_skipped(data, capsys):
    arguments = [str(data), "--seeds", "2", "--sessions", "30", "--world", "few-arms", "--world", "with-costs"]
    regret.main([*arguments, "--json"])
    report = json.loads(capsys.readouterr().out)
    regret.main(arguments)
    out, err = capsys.readouterr()
    assert report["regrets"]["few-arms"]["stubborn"] == pytest.approx([21, 21])
    assert list(report["skipped"]) == ["no_such_bandit_library"]
    assert f"| `few-arms` | {np.mean(report['regrets']['few-arms'][DEFAULT]):.1f} ± " in out
    assert f"| stubborn | 21.0 ± 0.0 | {report['ratios']['best peer']['worlds']['few-arms']['value']:.2f} (" in out
    assert "Skipping no_such_bandit_library: No module named" in err
    assert "4 of 4 after" in err


def test_the_table_needs_no_peer():
    regrets = {"one": {DEFAULT: [1, 1], THOMPSON: [4, 4]}}
    table = regret.world_table(regrets, regret.compare_all(regrets, [DEFAULT, THOMPSON]))
    assert table.splitlines()[2] == "| `one` | 1.0 ± 0.0 | 1 | 4.0 ± 0.0 | 0.25 (0.25 to 0.25) |"


@pytest.mark.parametrize(("path", "cause"), [("nowhere", "does not exist"), (OPENHANDS, "lacks a table")])
def test_a_wrong_path_gives_the_cause_and_the_fix(data, path, cause):
    with pytest.raises(SystemExit, match=f"{cause}; give the folder that holds terminal-bench-2/"):
        regret.main([str(data / path)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task,harness,model,reward\n", "lacks category, cost, date"),
        (HEADER + "t,x,h,a,yes,,", "line 2 has a bad number"),
        (HEADER + "t,x,h,a,1,-1,", "line 2 has a bad number"),
        (HEADER + "t,x,,a,1,,", "line 2 has a blank name"),
        (HEADER + "t,x,h,a,1,,\nu,x,h,b,1,,", "a task that all of them ran"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, message):
    write(tmp_path, text)
    with pytest.raises(DataError, match=message):
        read_results(tmp_path, TERMINAL_BENCH)


def test_a_cut_off_file_is_refused(data):
    path = data / OPENHANDS / "outcomes.csv.gz"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(DataError, match="cannot be read"):
        read_results(data, OPENHANDS)
