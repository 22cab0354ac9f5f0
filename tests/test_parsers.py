"""Whatever the project's own parsers are fed, they give a result or a refusal, and never another error.

Under $FUZZ_EXAMPLES, each runs that many cases.
"""

import gzip
import json
import os
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from selector import Refused, Selector, TryLater
from selector.base.times import parse_deadline, parse_duration, parse_moment
from selector.config.schedule import next_due
from selector.history import gptme_format
from selector.lab import Log
from selector.store import bandit_json, settings_file

fuzzed = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", "100")), suppress_health_check=list(HealthCheck))

CSV = """id,time,arm,grade,cost,category,probability
s1,2026-03-14T10:00:00Z,h:a,0.25,1.5,"a,b",0.5
s2,3/14/26,h:b,72%,,x,1
"""
JSONL = '{"session_id": "a", "timestamp": 1770000000, "harness": "h", "model": "m", "grade": 0.5, "tokens": 3}\n' * 2
ARM = {
    "arm_id": "h:a",
    "alpha": 2.5,
    "beta": 1,
    "total_selections": 3,
    "total_rewards": 2,
    "last_updated": "2026-04-28",
}
STATE = {"arms": {"h:a": ARM}, "total_sessions": 3, "created": "", "contextual_arms": {"h:a": {'["x", null]': ARM}}}
SETTINGS = {
    "arms": ["h:a", "g:b"],
    "policy": "pooled",
    "decay": {"scope": "time", "half_life": "30d"},
    "expire_after": "1h",
    "cost_weight": 0.1,
    "budget": {"daily": 5},
    "metrics": {"harm": {"weight": -1, "max": 0.5}},
    "aliases": {"x": "h:a"},
    "limits": {"h:a": {"never": {"k": ["v"]}}},
    "explore": {"auto": True, "min_evidence": 3, "share": 0.2, "stale_after": "1d"},
    "audit": {"schedule": "0 6 * * 1-5", "command": "notify x"},
    "pools": {"p": {"members": ["h"], "sessions": 3, "tokens": 9, "period": "5h", "resets": "2026-01-01"}},
    "breaker": {"failures": 1, "backoff": "1m"},
    "harnesses": {"h": {"command": ["run", "{model}"], "models": {"a": "b"}}},
}
ODD = [
    "",
    "0",
    "-1",
    "1e999",
    "nan",
    "9" * 400,
    "0001-01-01",
    "9999-12-31T23:59:59-12:00",
    "0.000000001s",
    "\0",
    '"',
    "\n",
]
odd_text = st.sampled_from(ODD) | st.text(max_size=6) | st.text("0123456789-+:.,/*TZ dhmsw", max_size=24)
odd_value = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from([10**400, 5e-324]) | st.floats() | odd_text,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(odd_text, inner, max_size=2),
    max_leaves=3,
)


@st.composite
def damaged(draw, whole):
    data = bytearray(whole)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        data[at : at + draw(st.integers(0, 12))] = draw(st.binary(max_size=3) | odd_text.map(str.encode))
    return bytes(data)


@st.composite
def altered(draw, value):
    """With one part, at any depth, swapped for something odd."""
    if isinstance(value, dict | list) and draw(st.integers(0, 7)):
        key, copy = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))), value.copy()
        copy[key] = draw(altered(value[key]))
        return copy
    return draw(odd_value)


@fuzzed
@given(
    st.one_of(map(damaged, (CSV.encode(), JSONL.encode(), CSV.encode("utf-16"), gzip.compress(CSV.encode(), mtime=0))))
)
def test_tables(tmp_path, content):
    (tmp_path / "table").write_bytes(content)
    with suppress(Refused):
        assert all(0 <= reward <= 1 for reward in Log.read(tmp_path / "table").rewards)


@fuzzed
@given(damaged(json.dumps(STATE).encode()) | altered(STATE).map(lambda state: json.dumps(state).encode()))
def test_state_files(tmp_path, content):
    (tmp_path / "state.json").write_bytes(content)
    with suppress(Refused):
        assert gptme_format.render(gptme_format.read(tmp_path / "state.json").snapshot)["arms"] is not None
    with pytest.raises(bandit_json.Unsound):
        bandit_json.read(tmp_path / "state.json")


@fuzzed
@given(damaged(settings_file.render(SETTINGS)) | altered(SETTINGS))
def test_settings_that_are_accepted_also_work(tmp_path, written):
    with suppress(Refused, TryLater):
        selector = Selector.in_memory(settings_file.parse(tmp_path, written) if isinstance(written, bytes) else written)
        selector.reward(selector.select().id, 1, cost=1, metrics={"tokens": 2, "harm": 1})
        selector.void(selector.select().id, "crash")
        assert json.dumps(selector.status().to_dict(), allow_nan=False)


@fuzzed
@given(odd_text)
def test_times_and_schedules(text):
    for parse in (lambda text, now: parse_duration(text), parse_moment, parse_deadline, next_due):
        with suppress(Refused):
            assert isinstance(parse(text, 1.8e9), float)
