from tests.bandits import A, B, C
from tests.health.benches import Bench
from tests.policies.worlds import TRUTH, coins, judge, play, teach, usual


def test_it_is_learning_while_there_are_few_grades():
    plateau = Bench().play(20).selector.plateau()
    assert plateau.state == "learning"
    assert "too early" in plateau.evidence


def test_it_is_learning_while_grades_rise():
    plateau = Bench().observe(20).observe(100, ["gamma:three"]).observe(80, ["alpha:one"]).selector.plateau()
    assert plateau.state == "learning"
    assert "improving" in plateau.evidence


def test_it_is_learning_while_the_leader_is_in_doubt():
    plateau = Bench().observe(20, grade=lambda arm: 0.5).selector.plateau()
    assert (plateau.state, plateau.targets) == ("learning", [])
    assert "short of" in plateau.evidence


def test_it_has_converged_once_the_rest_had_a_fair_trial():
    plateau = Bench().observe(30).play(400).selector.plateau()
    assert (plateau.state, plateau.leader, plateau.targets) == ("converged", "alpha:one", [])


def test_it_is_on_a_plateau_until_a_neglected_arm_was_tried():
    bench = Bench().observe(150, ["alpha:one", "beta:two"])
    plateau = bench.selector.plateau()
    assert (plateau.state, plateau.targets) == ("plateau", ["gamma:three"])
    assert bench.observe(15).selector.plateau().state == "converged"


def test_it_is_declining_when_the_leader_falls():
    bench = Bench().play(400)
    bench.rates["alpha:one"] = 0.1
    plateau = bench.play(100).selector.plateau()
    assert plateau.state == "declining"
    assert "alpha:one fell" in plateau.evidence


def test_the_leader_is_the_best_once_cost_is_weighed_in():
    selector = usual(cost_weight=0.01)
    play(selector, coins(TRUTH), 400, cost={A: 50, B: 1, C: 1}.get)
    assert (selector.plateau().leader, selector.plateau().state) == (B, "converged")


def test_a_steady_judges_one_zero_leaves_a_rival_untested():
    selector = usual(explore={"auto": False})
    selector.observe(A, 0)
    teach(selector, judge({B: 0.7, C: 0.6}, 0.02), [B, C], 150)
    assert (selector.plateau().state, selector.plateau().targets) == ("plateau", [A])


def test_it_has_not_converged_until_each_arm_was_tried_in_each_busy_context():
    selector, easy, hard = usual(arms=[A, B]), judge({A: 0.7, B: 0.9}), judge({A: 0.6, B: 0.3})
    for _ in range(100):
        teach(selector, easy, [A, B], 1, context={"category": "easy"})
        teach(selector, hard, [B], 1, context={"category": "hard"})
    plateau = selector.plateau()
    assert (plateau.state, plateau.targets) == ("plateau", [A])
    assert "where category=hard" in plateau.needs[0].detail
    for _ in range(250):
        play(selector, easy, 1, {"category": "easy"})
        play(selector, hard, 1, {"category": "hard"})
    plateau = selector.plateau()
    assert plateau.state == "converged"
    assert f"{A} leads overall, and {B} where category=easy" in plateau.evidence


def test_an_arm_that_never_got_a_grade_has_not_had_a_fair_trial():
    selector = usual(breaker={"failures": 0})
    for _ in range(8):
        selector.void(selector.select(only=[C]).id, "crash")
    teach(selector, judge({A: 0.95, B: 0.4}), [A, B], 150)
    assert (selector.plateau().state, f"{C} bring no grades" in selector.plateau().evidence) == ("learning", True)


def test_a_busy_context_in_doubt_rules_out_convergence_under_one_leader():
    selector = usual(arms=[A, B])
    for number in range(60):
        teach(selector, coins({A: 0.9, B: 0.3}, number), [A, B], 3, context={"kind": "x"})
        selector.observe(A, float(number % 5 < 3), context={"kind": "y"})
        if number % 4 == 0:
            selector.observe(B, float(number % 5 < 3), context={"kind": "y"})
    plateau = selector.plateau()
    assert (plateau.state, "where kind=y" in plateau.evidence) == ("learning", True)
