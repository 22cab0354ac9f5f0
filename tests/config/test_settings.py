import pytest
from msgspec.structs import replace

from selector.config.decay import Decay
from selector.config.fields import BadSetting
from selector.config.settings import resolve as resolve_with
from selector.policies import POLICIES

ARMS = {"arms": ["a", "b"]}


def resolve(written, before=None):
    return resolve_with(written, POLICIES, before)


@pytest.mark.parametrize(
    ("written", "decay"),
    [
        ({}, Decay("per-arm", 0.997)),
        ({"policy": "thompson"}, Decay("per-arm", 0.99)),
        ({"policy": "top-two"}, Decay("per-arm", 1.0)),
        ({"kind": "many-of"}, Decay("global", 0.99)),
        ({"decay": "none"}, Decay("none")),
        ({"decay": {"rate": 1}}, Decay("per-arm", 1.0)),
        ({"decay": {"half_life": "30d"}}, Decay("time", half_life="30d")),
    ],
)
def test_decay_defaults_by_kind_and_by_what_is_given(written, decay):
    assert resolve(ARMS | written).decay == decay


@pytest.mark.parametrize(
    ("written", "path", "message"),
    [
        ({"polcy": "thompson"}, "polcy", "did you mean 'policy'"),
        ({"policy": "thomson"}, "policy", "did you mean 'thompson'"),
        ({"kind": ["one-of"]}, "kind", "unknown"),
        ({"arms": []}, "arms", "at least one"),
        ({"arms": "a"}, "arms", "expected array"),
        ({"arms": ["a", "a"]}, "arms", "twice"),
        ({"arms": ["a "]}, "arms", "space"),
        ({"arms": [str(n) for n in range(5001)]}, "arms", "limit is 5,000"),
        ({"decay": 0.99}, "decay", "not a table"),
        ({"decay": {"scope": "per_arm"}}, "decay.scope", "did you mean 'per-arm'"),
        ({"decay": {"halflife": "3d"}}, "decay.halflife", "did you mean 'half_life'"),
        ({"decay": {"rate": "0.99"}}, "decay.rate", "quotes"),
        ({"decay": {"rate": float("nan")}}, "decay.rate", "outside"),
        ({"decay": {"scope": "none", "rate": 0.9}}, "decay.rate", "no meaning"),
        ({"decay": {"scope": "time"}}, "decay", "needs a half-life"),
        ({"decay": {"half_life": 30}}, "decay.half_life", "not a duration"),
        ({"expire_after": "0s"}, "expire_after", "not a duration"),
        ({"aliases": {"a": "b"}}, "aliases.a", "listed under arms"),
        ({"aliases": {"x": "y", "y": "a"}}, "aliases.x", "an alias itself"),
        ({"limits": {"a": {"onyl": {}}}}, "limits.a.onyl", "did you mean 'only'"),
        ({"limits": {"a": {"only": {"k": []}}}}, "limits.a.only.k", "no value"),
        ({"limits": {"a": {"never": {"": "v"}}}}, "limits.a.never.", "key is empty"),
    ],
)
def test_a_bad_setting_is_refused_by_its_key(written, path, message):
    with pytest.raises(BadSetting, match=message) as refusal:
        resolve(ARMS | written)
    assert ".".join(refusal.value.path) == path


def test_the_kind_cannot_change():
    with pytest.raises(BadSetting, match="cannot change"):
        resolve(ARMS | {"kind": "many-of"}, (ARMS, resolve(ARMS)))


def test_a_key_left_out_keeps_the_default_that_the_bandit_was_made_with():
    old = replace(resolve(ARMS), decay=Decay("per-arm", 0.5), expire_after="1h")
    assert resolve({"arms": ["c"], "expire_after": "2h"}, (ARMS, old)) == replace(old, arms=["c"], expire_after="2h")
