import pytest

from selector.operations.messages import Changed
from tests.health.benches import Bench, left_after_fix, on_disk

A, B = "codex:gpt-5.4", "gemini:pro"
NEVER = {"limits": {B: {"never": {"repo": ["payments"]}}}}
HARM = {"metrics": {"harm": {"max": 0.05}}}


def played(sessions, settings, **sent):
    bench = Bench({A: 0.5, B: 0.5}, **settings)
    for _ in range(sessions):
        bench.selector.observe(A, bench.toss(A), **sent)
    return bench


def found(bench):
    return [(each.severity, each.arm) for each in bench.findings("inert-guard")]


@pytest.mark.parametrize(
    ("settings", "sent", "sessions", "expected"),
    [
        (NEVER, {"context": {"repo": "Payments"}}, 1, ("fault", B)),
        (NEVER, {"context": {"Repo": "payments"}}, 1, ("fault", B)),
        (NEVER, {"context": {"project": "payments"}}, 30, ("note", B)),
        (NEVER, {"context": {"repo": "web"}}, 100, ("note", B)),
        ({"limits": {B: {"only": {"category": ["docs"]}}}}, {"context": {"category": "doc"}}, 1, ("fault", B)),
        (HARM, {"metrics": {"Harm": 1}}, 1, ("fault", None)),
        (HARM, {}, 30, ("fault", None)),
        ({"metrics": {"duration": {"weight": -0.1}}}, {}, 30, ("note", None)),
        ({"budget": {"daily": 5}}, {}, 30, ("fault", None)),
        ({"ladder": {"max_cost": 5}}, {}, 30, ("fault", None)),
        ({"cost_weight": 0.05}, {}, 30, ("note", None)),
        ({"pools": {"plus": {"members": ["codex"], "tokens": 1e6}}}, {}, 30, ("fault", None)),
        ({"grade": {"review": 1}}, {}, 100, ("note", None)),
        ({"prices": {"no-such-model": 0}}, {}, 30, ("note", None)),
    ],
)
def test_a_setting_with_nothing_to_act_on_is_found_after_enough_sessions(settings, sent, sessions, expected):
    bench = played(sessions - 1, settings, **sent)
    assert found(bench) == []
    bench.selector.observe(A, 1, **sent)
    assert found(bench) == [expected]


def test_settings_that_are_served_are_not_found():
    more = {"budget": {"daily": 500}, "grade": {"tests": 1, "reverted": "veto"}, "prices": {"GPT-5.4": 0}}
    bench = Bench({A: 0.5, B: 0.5}, **NEVER, **HARM, **more)
    for number in range(120):
        decision = bench.select(context={"repo": ("web", "payments-api", "payments")[number % 3]})
        receipt = bench.selector.reward(decision.id, signals={"tests": number % 2}, cost=0.1, metrics={"harm": 0})
        assert not decision.warnings + receipt.warnings
    assert not found(bench) + bench.selector.status().warnings


def test_a_new_limit_is_given_time():
    bench = played(40, {})
    bench.selector._call("arms/limit", Changed, arm=B, never={"repo": ["payments"]})
    assert not found(bench)
    assert found(bench.observe(30, [A])) == [("note", B)]


def test_an_arm_that_never_reports_a_guardrails_metric_is_named():
    assert found(played(1, HARM, metrics={"harm": 0}).observe(30, [B])) == [("note", B)]


def test_a_spelling_that_slips_through_now_and_then_is_a_note():
    bench = played(1, NEVER, context={"repo": "payments"}).observe(1, [B], context={"repo": "PAYMENTS"})
    assert found(bench) == [("note", B)]


def test_the_fix_adds_the_spelling_to_the_limit(cli, home):
    selector = on_disk(played(1, NEVER, context={"repo": "Payments"}), home)
    assert not left_after_fix(cli, selector, "inert-guard")
    assert selector.status().limits[B].never == {"repo": ["payments", "Payments"]}
