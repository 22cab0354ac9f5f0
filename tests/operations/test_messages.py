from random import Random

import pytest

from selector import Conflict, NotFound, Refused
from selector.operations.decay import ApplyDecay
from selector.operations.grades import Observe, Reward
from selector.operations.select import Select
from selector.operations.settings import configure
from selector.service.bandit import Bandit
from selector.store.memory import MemoryLedger
from tests.bandits import A, B, bandit
from tests.support import ARMS

NAN, INF = float("nan"), float("inf")
BAD_CALLS = [
    *(("reward", {"id": "s", "grade": grade}, r"outside \[0, 1\]") for grade in (NAN, INF, 1.5, -0.1, {A: NAN})),
    *(("reward", {"id": "s", "grade": grade}, "grade") for grade in ("", "0.5", None, True, {}, [1], 10**400)),
    ("reward", {"id": "s", "grade": 85}, "percentage, send 0.85"),
    *(("reward", {"id": "s", "grade": 1, "cost": cost}, "the cost") for cost in (-1, NAN, INF)),
    ("reward", {"id": "nope", "grade": 1}, "no session has the id 'nope'"),
    ("reward", {"id": "", "grade": 1}, "session id is empty"),
    ("reward", {"id": "s", "grade": 1, "ran": ""}, "no arm is called ''"),
    ("reward", {"id": "s", "grade": 1, "ran": [A, B]}, "one arm a session"),
    ("observe", {"arms": [], "grade": 1}, "no arm was named"),
    ("observe", {"arms": 5, "grade": 1}, "got `int`"),
    ("observe", {"arms": "x" * 10**6, "grade": 1}, "no arm is called"),
    ("void", {"id": "s", "reason": "bored"}, "bored"),
    ("void", {"id": "nope", "reason": "auth"}, "no session"),
    ("select", {"id": "x" * 257}, "limit is 256"),
    ("select", {"id": "a\nb"}, "control character"),
    ("select", {"id": "\ud800"}, "invalid UTF-8"),
    ("select", {"count": 0}, "out of range"),
    ("select", {"exclude": "codx"}, "no arm, harness or pool is called"),
    ("select", {"context": {f"k{n}": n for n in range(17)}}, "limit is 16"),
    ("select", {"context": {"k": "v" * 257}}, "limit is 256"),
    ("select", {"context": {"": "v"}}, "key is empty"),
    ("select", {"context": {"k": ["v"]}}, "got `array`"),
    ("select", {"context": {"k": "a", "k ": "b"}}, "two values"),
    ("amend", {"retract": True, "apply": True}, "which sessions"),
    ("amend", {"arms": A, "grade": 1, "retract": True}, "what to do"),
    ("amend", {"harness": "codx", "retract": True}, "did you mean 'codex'"),
    ("amend", {"since": "1d", "until": "2d", "retract": True}, "span is empty"),
    ("amend", {"grades": {"s": 85}, "apply": True}, "percentage"),
    ("add_arms", {"arms": ["fine", "codex:"]}, "lacks a harness or a model"),
    ("restore_arms", {"arms": "nope"}, "no arm is called"),
    ("reset_arms", {"arms": [A, "nope"]}, "no arm is called"),
    ("alias_arm", {"alias": A, "arm": A}, "itself"),
    ("alias_arm", {"alias": "x" * 10**6, "arm": A}, "limit is 256"),
    ("limit_arm", {"arm": A}, "no context"),
    ("limit_arm", {"arm": A, "only": {"category": []}}, "no value"),
    ("set_decay", {"rate": 99}, "outside"),
    ("set_decay", {"scope": "time"}, "half-life"),
    ("apply_decay", {}, "what to decay"),
    ("apply_decay", {"all": True, "rate": 0}, "outside"),
    ("log", {"id": "nope"}, "no session"),
    ("log", {"arm": ""}, "no arm is called"),
    ("log", {"type": "grade"}, "did you mean 'graded'"),
    ("log", {"limit": 0}, "out of range"),
    ("explain", {"subject": "codex:gpt5.4"}, "did you mean"),
    ("recover", {"source": "json"}, "no files"),
]


@pytest.mark.parametrize(("method", "arguments", "cause"), BAD_CALLS)
def test_bad_input_names_its_cause_briefly_and_changes_nothing(method, arguments, cause):
    selector = bandit("per-arm")
    selector.observe(A, 1)
    selector.select(id="s", only=A)
    before = selector.status(), selector.log()
    with pytest.raises(Refused, match=cause) as refusal:
        getattr(selector, method)(**arguments)
    assert len(str(refusal.value)) < 400
    assert (selector.status(), selector.log()) == before


@pytest.fixture
def writer(clock):
    made = Bandit(MemoryLedger(), Random(0), clock)
    with made.transaction() as tx:
        configure(tx, {"arms": ARMS})
    return made


@pytest.mark.parametrize(
    "change",
    [Select(key="k"), Observe(1.0, [A], key="k"), Reward("s", 0.2, amend=True, key="k"), ApplyDecay(all=True, key="k")],
)
def test_a_repeated_request_key_returns_the_first_result_and_does_nothing(writer, change):
    first = writer.run([Observe(1.0, [A], id="s"), change])[1]
    writer.run([Reward("s", 0.6, amend=True)])
    seq = writer.view().state.seq
    assert writer.run([change]) == [first]
    assert writer.view().state.seq == seq


def test_a_key_used_for_another_request_is_a_conflict(writer):
    _, second = writer.run([Observe(1.0, [A], key="k"), Observe(0.0, [A], key="k")])
    assert isinstance(second, Conflict)


def test_a_batch_sees_its_own_sessions_and_goes_on_past_a_refusal(writer):
    results = writer.run([Select(id="s"), Reward("nope", 1.0), Reward("s", 1.0), Reward("s", 1.0)])
    assert isinstance(results[1], NotFound)
    assert [result.result for result in results[2:]] == ["graded", "unchanged"]


def test_a_failed_transaction_leaves_nothing_in_memory(writer):
    def grade_and_fail():
        with writer.transaction() as tx:
            writer.handle(tx, [Observe(1.0, [A], key="k"), Select()])
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        grade_and_fail()
    assert writer.view().state.posterior(A) == (1, 1)
    writer.run([Observe(1.0, [A], key="k")])
    assert writer.view().state.posterior(A) == (2, 1)
