import pytest

from selector import Conflict, Refused, TryLater
from tests.bandits import DAY, A, B, C, bandit
from tests.support import ARMS


def test_a_decision_names_its_arm_its_chance_and_its_reason():
    decision = bandit(arms=["gptme:ollama/qwen3:32b", "plain"]).select({"category": "code"}, exclude="plain")
    assert (decision.harness, decision.model, decision.probability) == ("gptme", "ollama/qwen3:32b", 1)
    assert (decision.context, decision.reason) == ({"category": "code"}, "the only eligible arm")
    assert "33.3% among 3 arms" in bandit().select().reason


def test_asking_again_with_an_id_gives_the_same_decision_and_counts_once(clock):
    selector = bandit(clock=clock)
    first = selector.select(id="night")
    assert selector.select(id="night", exclude=first.arm) == first
    clock.now += 2 * DAY
    assert selector.select(id="night") == first
    selector.reward("night", 1)
    assert selector.select(id="night") == first
    assert sum(view.selections for view in selector.status().arms.values()) == 1


def test_the_id_of_a_voided_session_gets_a_new_decision():
    selector = bandit()
    selector.select(id="night", only=A)
    selector.void("night", "rate-limit")
    assert selector.select(id="night", only=B).arm == B
    assert list(selector.reward("night", 1).arms) == [B]
    assert selector.status().arms[A].ungraded == {"rate-limit": 1}


def test_the_id_of_an_observed_session_cannot_be_selected():
    selector = bandit()
    selector.observe(A, 1, id="seen")
    with pytest.raises(Conflict, match="another id"):
        selector.select(id="seen")


def test_only_and_exclude_narrow_the_vector():
    selector = bandit()
    assert selector.select(only=[A, C]).probabilities == pytest.approx({A: 0.5, C: 0.5})
    assert selector.select(only=[A, C], exclude=C).probabilities == {A: 1}
    with pytest.raises(TryLater, match="leaves out every arm"):
        selector.select(exclude=ARMS)


def test_a_count_picks_different_arms_and_no_more_than_there_are():
    selector = bandit(kind="many-of")
    decision = selector.select(count=2)
    assert len(set(decision.arms)) == 2
    assert decision.probabilities == pytest.approx(dict.fromkeys(ARMS, 2 / 3))
    assert sorted(selector.select(count=5).arms) == ARMS


def test_a_one_of_bandit_refuses_a_count():
    with pytest.raises(Refused, match="many-of"):
        bandit().select(count=2)
