import pytest

from selector.health import window
from tests.health.benches import RATES, Bench


@pytest.mark.parametrize("grades", [(0.9, 0.5, 0.1), (1, 0, 0), (1, 1, 0), (0.8, 0.8, 0.2)])
def test_arms_that_each_give_a_constant_grade_are_no_fault(monkeypatch, grades):
    monkeypatch.setattr(window, "SPAN", 100)  # so that the worse arm's grades leave the window
    bench = Bench(dict(zip(RATES, grades, strict=True))).observe(1, grade=dict(zip(RATES, grades, strict=True)).get)
    for _ in range(7):
        assert not bench.play(100, bench.rates.get).faults()


@pytest.mark.parametrize("seed", range(3))
def test_success_rates_near_two_percent_are_no_fault(seed):
    bench = Bench(dict(zip(RATES, (0.01, 0.02, 0.02), strict=True)), seed)
    for _ in range(14):
        assert not bench.play(50).faults()


def test_nothing_but_zeros_is_a_note_before_it_is_a_fault():
    bench = Bench()
    said = [[each.severity for each in bench.play(more, lambda arm: 0).findings()] for more in (99, 151, 350)]
    assert said == [[], ["note"], ["fault"]]


def test_one_trial_grade_does_not_hide_a_grader_that_always_gives_one():
    bench = Bench().observe(1, ["alpha:one"], lambda arm: 0.8)
    assert bench.observe(40, grade=lambda arm: 1).findings("saturated-rewards")


def test_a_batch_of_tasks_that_no_arm_ever_solves_is_no_fault():
    bench, hopeless = Bench(), {"grade": lambda arm: 0, "context": {"category": "hopeless"}}
    assert not bench.observe(3, **hopeless).observe(60, context={"category": "easy"}).observe(20, **hopeless).findings()


def test_fifty_parallel_starts_are_no_fault():
    bench = Bench(explore={"auto": True})
    for _ in range(4):
        decisions = [bench.selector.select() for _ in range(50)]
        bench.clock.now += 3600
        assert not bench.findings()
        for decision in decisions:
            bench.selector.reward(decision.id, bench.toss(decision.arm))


@pytest.mark.parametrize("first_day", [20, 290])
def test_a_nightly_grader_is_no_fault_from_its_first_night_on_until_it_stops(first_day):
    bench = Bench(explore={"auto": True})
    for day, sessions in enumerate((first_day, 300, 300, 300)):
        graded = []
        for number in range(1, sessions + 1):
            decision = bench.select()
            graded.append((bench.toss(decision.arm), decision.id))
            if day and number % 100 == 0:
                assert not bench.findings()
        for grade, session in sorted(graded, reverse=True):  # failures last
            bench.selector.reward(session, grade)
        assert not bench.findings()
    for _ in range(450):
        bench.select()
    assert bench.findings("missing-rewards")


def test_when_all_grades_stop_the_leader_is_not_blamed_alone():
    bench = Bench().observe(100)
    for _ in range(120):
        bench.select(only="alpha:one")
    assert [each.arm for each in bench.findings("missing-rewards")] == [None, "alpha:one"]
