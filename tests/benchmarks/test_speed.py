from contextlib import nullcontext

import pytest

from benchmarks import speed, speed_library, speed_load
from benchmarks.speed_ledgers import History, Shelf
from benchmarks.speed_rows import Pair, Row, timed
from selector import Selector


@pytest.mark.parametrize(
    ("target", "met"),
    [({"at_most": 3}, True), ({"at_most": 2.9}, False), ({"at_least": 3}, True), ({"at_least": 3.1}, False)],
)
def test_a_row_is_judged_by_the_ratio_of_medians_taken_in_turns(tmp_path, capsys, target, met):
    # One series feeds both sides, so only strict turns give these medians.
    times = iter([50, 50] * speed.WARM_UP + [6, 2, 900, 2, 6, 1])
    row = Row("row", "that", lambda shelf: nullcontext(Pair(times.__next__, times.__next__)), **target)
    assert speed.benchmark([row], Shelf(tmp_path), repeats=3) is met
    assert "3.00" in capsys.readouterr().out


def test_a_batch_is_timed_as_one_and_reported_by_the_call():
    calls = []
    assert timed(lambda: calls.append(1), batch=4, clock=lambda: 2.5 * len(calls))() == 2500
    assert len(calls) == 4


def test_a_row_without_a_target_is_only_reported(tmp_path, monkeypatch, capsys):
    pytest.importorskip("river", reason="the extra `bench` is not installed")
    monkeypatch.setattr(speed_library, "HISTORY", 5)
    row = Row("few", "River", lambda shelf: speed_library.in_memory(shelf, "pooled", arms=4, contexts=2))
    assert speed.benchmark([row], Shelf(tmp_path), repeats=1)
    assert "few" in capsys.readouterr().out


def test_the_task_rows_time_later_rungs_too_against_selects_with_no_task(tmp_path, monkeypatch):
    monkeypatch.setattr(speed_library, "HISTORY", 5)
    rungs, select = [], Selector.select

    def noting(*arguments, **options):
        decision = select(*arguments, **options)
        rungs.append(decision.rung)
        return decision

    monkeypatch.setattr(Selector, "select", noting)
    with speed_library.task_selects(Shelf(tmp_path), arms=4, batch=20) as pair:
        rungs.clear()
        pair.reference()
        assert rungs == [None] * 20
        pair.subject()
        assert {1, 2} <= set(rungs[20:]) <= {1, 2, 3}


def test_a_ledger_is_played_once_and_measuring_leaves_it_as_it_was(tmp_path, capsys):
    shelf, history, sessions = Shelf(tmp_path), History(60, arms=4), []
    for _ in range(2):
        with shelf.copy(history) as state:
            selector = Selector.open(state)
            sessions.append(selector.status().sessions)
            history.world().play(selector)
    assert 25 <= sessions[0] == sessions[1] <= 30
    assert capsys.readouterr().err.count("playing") == 1


def test_every_call_that_the_throughput_counts_reaches_the_ledger(tmp_path, monkeypatch):
    monkeypatch.setattr(speed_load, "SESSIONS", 2)
    history = History(20)
    with Shelf(tmp_path).copy(history) as state, speed_load.daemon(state):
        before = Selector.open(state).status().sessions
        speed_load.calls_a_second(state / speed_load.layout.SOCKET, history.world())
        assert Selector.open(state).status().sessions == before + 2 * speed_load.CONNECTIONS
