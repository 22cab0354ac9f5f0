from tests.bandits import A, B, C
from tests.policies.worlds import TRUTH, coins, play, probabilities, teach, usual
from tests.support import ARMS


def test_half_the_picks_go_to_the_closest_challenger():
    selector = usual(policy="top-two")
    teach(selector, coins(TRUTH), ARMS, 200)
    shares = probabilities(selector)
    assert 0.45 < shares[A] < 0.55
    assert shares[B] > 0.4 > 0.1 > shares[C] > 0


def search(seed, truth, most):
    selector, grade = usual(seed, policy="top-two"), coins(truth, seed)
    for _ in range(most // 25):
        play(selector, grade, 25)
        if (plateau := selector.plateau()).state == "converged":
            return plateau
    return None


def test_the_search_stops_on_the_best_arm():
    for seed in range(8):
        plateau = search(seed, TRUTH, 1000)
        assert (plateau.leader, "may stop" in plateau.evidence) == (A, True)


def test_the_search_does_not_stop_on_a_few_grades_or_soon_among_equal_arms():
    selector = usual(policy="top-two")
    teach(selector, {A: 1.0, B: 0.0, C: 0.0}.get, ARMS, 2)
    assert selector.plateau().state == "learning"
    assert search(0, dict.fromkeys(ARMS, 0.5), 200) is None
