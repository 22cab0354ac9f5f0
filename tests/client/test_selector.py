import json
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import pytest

from selector import Refused, Selector
from tests.support import ARMS

A, B, C = ARMS


@pytest.fixture(params=["in memory", "on disk"])
def selector(request):
    if request.param == "in memory":
        yield Selector.in_memory({"arms": ARMS, "policy": "thompson"}, seed=0)
    else:
        with Selector.open(request.getfixturevalue("state")) as opened:
            yield opened


def test_numpy_values_and_any_collection_will_do(selector):
    context = MappingProxyType({np.str_("size"): np.int64(3), "hard": np.True_, "missing": np.nan})
    decision = selector.select(context, only=np.array(ARMS), exclude=iter([B, C]), count=np.int32(1))
    assert (decision.arm, decision.context) == (A, {"hard": "true", "size": "3"})
    selector.reward(np.str_(decision.id), np.float32(0.25), cost=np.float64(1.5))
    selector.observe(np.str_(B), {np.str_(B): np.int8(1)})
    arms = selector.status().arms
    assert (arms[A].alpha, arms[A].spend, arms[B].alpha) == (1.25, 1.5, 2)


def test_a_numpy_nan_is_refused_as_a_grade(selector):
    with pytest.raises(Refused, match="the grade nan"):
        selector.observe(A, np.float32("nan"))


def test_settings_and_seed_may_be_numpy_values_too():
    settings = {"arms": np.array(ARMS), "decay": {"rate": np.float32(0.5)}}
    first, second = (Selector.in_memory(settings, seed=seed) for seed in (np.int64(7), 7))
    assert first.status().decay.rate == 0.5
    assert first.select() == second.select()


def test_every_reply_reads_by_name_and_turns_into_json(selector):
    decision = selector.select({"category": "code"}, exclude=B)
    replies = [decision, selector.reward(decision.id, 1), selector.reset_arms(B), selector.amend(arms=ARMS, grade=0)]
    replies += [selector.status(), selector.log(), selector.explain(A), selector.explain(decision.id)]
    for reply in replies:
        assert json.loads(json.dumps(reply.to_dict(), allow_nan=False))["warnings"] == reply["warnings"]
    assert selector.status()["arms"][decision.arm]["alpha"] == 2


def test_changing_the_settings_given_or_a_reply_does_not_change_the_bandit(clock):
    settings = {"arms": list(ARMS), "limits": {A: {"only": {"category": ["code"]}}}}
    selector = Selector.in_memory(settings, clock=clock)
    decision = selector.select(id="s")
    before = json.dumps([selector.status().to_dict(), decision.to_dict()])
    for held in (settings["arms"], decision.arms, decision.probabilities, selector.status().limits[A].only):
        held.clear()
    assert json.dumps([selector.status().to_dict(), selector.select(id="s").to_dict()]) == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (ARMS, "not a mapping"),
        (None, "not a mapping"),
        ({"arms": ARMS, "aliases": {"x": "codex:gpt5.4"}}, f"did you mean '{B}'"),
        ({"arms": ARMS, "limits": {"codex:gpt5.4": {}}}, f"did you mean '{B}'"),
    ],
)
def test_bad_settings_make_no_bandit(settings, message):
    with pytest.raises(Refused, match=message):
        Selector.in_memory(settings)


def test_a_warning_is_logged_once(caplog):
    caplog.set_level("WARNING", "selector")  # which a benchmark run earlier in this process may have raised
    selector = Selector.in_memory({"arms": ARMS, "decay": "global"})
    assert selector.status().warnings == selector.status().warnings == caplog.messages
    assert len(caplog.messages) == 1


def test_threads_may_share_a_selector(selector):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: selector.reward(selector.select().id, 1), range(60)))
    assert sum(view.rewards for view in selector.status().arms.values()) == 60
