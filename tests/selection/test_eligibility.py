from types import SimpleNamespace

import pytest

from selector.base.errors import NotFound
from selector.runner.attempts import runnable_arms
from tests.bandits import bandit

ARMS = ["codex:a", "codex:b", "gemini:c", "aider:d", "aider"]
SETTINGS = {"arms": ARMS, "pools": {"paid": ["codex:a", "gemini"], "old": ["codex"]}, "aliases": {"old": "gemini:c"}}


@pytest.mark.parametrize(
    ("only", "exclude", "expected"),
    [
        (["codex"], [], ["codex:a", "codex:b"]),
        (["paid"], [], ["codex:a", "gemini:c"]),
        (["codex"], ["paid"], ["codex:b"]),
        ([], ["codex", "gemini"], ["aider", "aider:d"]),
        (["aider"], [], ["aider"]),
        (["old"], [], ["gemini:c"]),
    ],
)
def test_select_and_run_take_a_harness_or_a_pool_and_an_arms_own_name_wins(only, exclude, expected):
    selector = bandit(**SETTINGS)
    assert set(selector.select(only=only or None, exclude=exclude).probabilities) == set(expected)
    commands = SimpleNamespace(settings=SimpleNamespace(harnesses={}), why_unrunnable=lambda arm, id: None)
    assert runnable_arms(None, selector.status().to_dict(), commands, only, exclude, "id") == expected


def test_a_ladder_stays_within_a_harness():
    selector = bandit(**SETTINGS)
    for _ in range(2):
        decision = selector.select(task="t", only="codex")
        assert {step.arm for step in decision.plan.steps} <= {"codex:a", "codex:b"}
        selector.reward(decision.id, 0)


def test_an_unknown_name_is_refused_with_the_nearest():
    with pytest.raises(NotFound, match="no arm, harness or pool is called 'Codex'; did you mean 'codex'"):
        bandit(**SETTINGS).select(exclude="Codex")
