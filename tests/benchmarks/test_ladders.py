from itertools import permutations

import numpy as np
import pytest

from benchmarks import ladders
from benchmarks.ladders_worlds import RECIPES, draw_world, read_trials
from benchmarks.regret_worlds import OPENHANDS, TERMINAL_BENCH
from selector import Selector

HEADER = "task,category,harness,model,reward,cost\n"
# For each arm: the tasks of every ten that it solves, and its cost.
ARMS = {
    "a:cheap": (range(5), "0.1"),
    "a:odd": ((7, 9), "0.3"),
    "b:fair": (range(8), "0.6"),
    "b:strong": (range(9), "4"),
    "c:unpriced": (range(10), ""),
}


@pytest.fixture
def data(tmp_path):
    """In Terminal-Bench's place, every cell has three trials, of which the first passes."""
    cells = [(f"t{task},c{task % 2},{arm.replace(':', ',')}", task, *ARMS[arm]) for task in range(30) for arm in ARMS]
    tables = {
        OPENHANDS: [f"{cell},{int(task % 10 in solves)},{cost}\n" for cell, task, solves, cost in cells],
        TERMINAL_BENCH: [f"{cell},{grade},\n" for cell, *_ in cells for grade in (1, 0, 0)],
    }
    for source, rows in tables.items():
        (tmp_path / source).mkdir()
        (tmp_path / source / "outcomes.csv").write_text(HEADER + "".join(rows))
    return tmp_path


def world_of(data, name, tasks=200):
    return draw_world(RECIPES[name], read_trials(data, RECIPES[name].source), tasks, seed=0)


def test_the_rivals_are_what_their_names_say(data):
    world = world_of(data, "worth-20")
    fixed = ladders.fixed_ladders(world)
    strongest, best_value, by_hand, _ = ([world.arms[arm] for arm in ladder] for ladder in fixed.values())
    assert (strongest, best_value, by_hand) == (["b:strong"], ["b:fair"], ["a:cheap", "a:odd", "b:strong"])
    every = [ladder for rungs in (1, 2, 3) for ladder in permutations(range(4), rungs)]
    best = max(every, key=lambda ladder: np.mean(world.tries.climb(ladder), axis=1) @ (20, -1))
    assert fixed["The best fixed ladder, in hindsight"] == best


def test_a_repeat_gets_another_trial_and_the_trials_are_shuffled(data):
    world = world_of(data, "repeats")
    assert (world.tries.fails.sum(axis=0) == 2).all()
    assert world.tries.fails[0].mean() == pytest.approx(2 / 3, abs=0.05)
    assert (world.tries.costs == 1).all()
    assert len(set(ladders.hand_set(world))) == 1


@pytest.mark.parametrize(("name", "pin"), [("worth-33", ["a:cheap", "b:fair", "a:odd"]), ("repeats", ["a:odd"] * 3)])
def test_a_pinned_selector_scores_what_its_ladder_does(data, monkeypatch, name, pin):
    in_memory, pending = Selector.in_memory, []

    def pinned(settings, seed):
        selector = in_memory(settings | {"ladder": {"pin": pin}}, seed=seed)
        reward = selector.reward

        def noting(*arguments, **options):
            pending.append(selector.status().pending)
            return reward(*arguments, **options)

        selector.reward = noting
        return selector

    monkeypatch.setattr(Selector, "in_memory", pinned)
    world = world_of(data, name, tasks=30)
    expected = np.mean(world.tries.climb(tuple(map(world.arms.index, pin))), axis=1)
    assert ladders.play_selector(world, seed=0) == pytest.approx(expected)
    assert max(pending) == ladders.IN_FLIGHT


def test_the_table_has_means_standard_errors_and_paired_differences():
    runs = [
        {ladders.SELECTOR: ladders.Score(0.8, 1.0), "rival": ladders.Score(0.7, 2.0)},
        {ladders.SELECTOR: ladders.Score(0.6, 2.0), "rival": ladders.Score(0.5, 3.0)},
    ]
    assert "| rival | 60.0 ± 10.0 | 2.50 ± 0.50 | -3.00 ± 0.00 |" in ladders.world_table(20, runs)


def test_it_prints_the_same_tables_for_the_same_seeds(data, capsys):
    def printed(*words):
        ladders.main([str(data), "--seeds", "2", "--tasks", "15", "--world", "all-arms", "--world", "repeats", *words])
        return capsys.readouterr().out

    first = printed()
    assert first.count(f"| {ladders.SELECTOR} |") == 2
    assert first == printed()
    assert first.partition("\n")[2] != printed("--first-seed", "2").partition("\n")[2]


def test_missing_data_is_named(tmp_path):
    with pytest.raises(SystemExit, match="give the folder that holds openhands-index"):
        ladders.main([str(tmp_path)])
