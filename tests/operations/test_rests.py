"""Rests, pools and the breaker, with rows 22 to 24 and 27 of the field failures."""

from collections import Counter
from random import Random

import pytest

from selector import Conflict, NotFound, Refused, Selector, TryLater
from selector.base.times import iso
from tests.bandits import DAY, HOUR, figures

OPUS, SONNET, CODEX, GPTME = ARMS = ["claude-code:opus", "claude-code:sonnet", "codex:gpt", "gptme:gpt"]
POOLS = {"openai": ["codex", GPTME]}


def bandit(clock, **settings):
    return Selector.in_memory({"arms": ARMS, "policy": "thompson", "decay": "none"} | settings, seed=1, clock=clock)


def available(selector):
    return {arm for arm, view in selector.status().arms.items() if not view.resting}


def fail(selector, arm, reason, **more):
    return selector.void(selector.select(only=arm).id, reason, **more)


def found(selector, check):
    return [finding for finding in selector.audit().findings if finding.check == check]


@pytest.mark.parametrize(
    ("name", "resting"), [(OPUS, {OPUS}), ("claude-code", {OPUS, SONNET}), ("openai", {CODEX, GPTME})]
)
def test_a_block_rests_an_arm_a_harness_or_a_pool_until_its_time(clock, name, resting):
    selector = bandit(clock, pools=POOLS)
    selector.block(name, "2h", reason="maintenance")
    decision = selector.select()
    assert set(decision.probabilities) == available(selector) == set(ARMS) - resting
    assert set(selector.explain(decision.id).session.left_out) == resting
    [rest] = selector.status().resting
    assert (rest.name, set(rest.arms), rest.reason, rest.until) == (name, resting, "maintenance", iso(clock.now + 7200))
    clock.now += 2 * HOUR
    assert set(selector.select().probabilities) == set(ARMS)
    assert not selector.status().resting


def test_a_later_block_never_shortens_a_pools_rest(clock):
    selector = bandit(clock, pools=POOLS)
    selector.block("openai", iso(clock.now + 5 * HOUR))
    assert iso(clock.now + 5 * HOUR) in selector.block("openai", "10m").changes[0]
    clock.now += HOUR
    assert available(selector) == {OPUS, SONNET}


def test_unblock_lifts_the_arms_within_and_says_what_still_rests(clock):
    selector = bandit(clock, pools=POOLS)
    for name in (OPUS, "claude-code", "openai"):
        selector.block(name, "1d")
    assert "with the pool openai" in selector.unblock(CODEX).warnings[0]
    selector.unblock("claude-code")
    assert available(selector) == {OPUS, SONNET}


def test_bad_blocks_are_refused(clock):
    selector = bandit(clock)
    with pytest.raises(NotFound, match="did you mean 'codex'"):
        selector.block("codx", "1h")
    with pytest.raises(Refused, match="has passed"):
        selector.block("codex", "2020-01-01")
    decision = selector.select()
    with pytest.raises(Refused, match="not a time"):
        selector.void(decision.id, "rate-limit", until="soon")
    with pytest.raises(Refused, match="arms block"):
        selector.void(decision.id, "cancelled", until="1h")
    assert (selector.status().pending, available(selector)) == (1, set(ARMS))


def test_with_nothing_available_it_says_when_something_that_fits_will_be(clock):
    selector = bandit(clock, pools=POOLS, limits={CODEX: {"only": {"k": "x"}}, GPTME: {"only": {"k": "x"}}})
    selector.block("claude-code", "3h")
    selector.block("openai", "1h")
    for context, hours in (({}, 3), ({"k": "x"}, 1)):
        with pytest.raises(TryLater, match=f"back at {iso(clock.now + hours * HOUR)}") as refusal:
            selector.select(context)
        assert refusal.value.available_at == iso(clock.now + hours * HOUR)


def test_ten_rate_limits_move_no_posterior_and_rest_the_pool_until_the_reset(clock):
    selector = bandit(clock, pools=POOLS)
    before, reset = figures(selector), iso(clock.now + HOUR)
    for decision in [selector.select(only=CODEX) for _ in range(10)]:
        assert reset in selector.void(decision.id, "rate-limit", until=reset).resting[0]
    assert (figures(selector), available(selector), selector.audit().findings) == (before, {OPUS, SONNET}, [])
    clock.now += HOUR
    assert [selector.select(only=CODEX).arm for _ in range(3)] == [CODEX] * 3


@pytest.mark.parametrize(("reason", "resting"), [("rate-limit", {OPUS}), ("auth", {OPUS, SONNET}), ("crash", {OPUS})])
def test_what_rests_depends_on_the_reason(clock, reason, resting):
    selector = bandit(clock, pools=POOLS)
    fail(selector, OPUS, reason, until="1h")
    assert available(selector) == set(ARMS) - resting


def test_a_dead_login_costs_a_few_sessions_a_night_and_the_others_carry_on(clock):
    selector, ran = bandit(clock), Counter()
    for _ in range(936):
        clock.now += 45
        decision = selector.select()
        ran[decision.harness] += 1
        if decision.harness == "claude-code":
            selector.void(decision.id, "auth")
        else:
            selector.reward(decision.id, 0.2)
    assert 4 <= ran["claude-code"] <= 3 + 7
    [finding] = found(selector, "breaker-open")
    assert finding.fix == "selector arms unblock claude-code"


def test_the_breaker_backs_off_and_lets_one_probe_through_at_a_time(clock):
    selector = bandit(clock)
    stragglers = [selector.select(only=SONNET) for _ in range(5)]
    for _ in range(3):
        assert OPUS in available(selector)
        fail(selector, OPUS, "auth")
    for decision in stragglers:
        selector.void(decision.id, "auth")
    for minutes in (5, 10, 20):
        clock.now += minutes * 60 - 1
        assert available(selector) == {CODEX, GPTME}
        clock.now += 1
        assert selector.status().resting[0].until is None
        probe = selector.select(only=OPUS)
        with pytest.raises(TryLater, match=f"probe {probe.id}"):
            selector.select(only=SONNET)
        selector.void(probe.id, "auth")
    clock.now += 40 * 60
    selector.void(selector.select(only=OPUS).id, "cancelled")
    selector.finish(selector.select(only=OPUS).id)
    assert not selector.status().resting


def test_a_probe_that_is_never_heard_of_lapses(clock):
    selector = bandit(clock, breaker={"failures": 1, "longest": "1h"})
    fail(selector, OPUS, "crash")
    clock.now += 300
    selector.select(only=OPUS)
    assert OPUS not in available(selector)
    clock.now += HOUR
    assert OPUS in available(selector)


def test_parallel_successes_do_not_reset_a_breaker_and_a_later_one_does(clock):
    selector = bandit(clock)
    for _ in range(5):
        fail(selector, OPUS, "crash")
        selector.reward(selector.select(only=OPUS).id, 0.9)
    assert OPUS in available(selector)
    for n, decision in enumerate([selector.select(only=OPUS) for _ in range(10)]):
        selector.void(decision.id, "crash") if n % 5 in (0, 2) else selector.reward(decision.id, 0.9)
    assert OPUS not in available(selector)


@pytest.mark.parametrize(("rate", "flagged"), [(0.4, True), (0.03, False)])
def test_a_finding_gives_the_rate_of_crashes(clock, rate, flagged):
    selector, rng = bandit(clock), Random(3)
    for _ in range(300):
        clock.now += 7 * HOUR
        fail(selector, OPUS, "crash") if rng.random() < rate else selector.reward(selector.select(only=OPUS).id, 0.9)
    rates = [finding.figures["rate"] for finding in found(selector, "crashing")]
    assert rates == [pytest.approx(rate, abs=0.1)] * flagged


@pytest.mark.parametrize("settings", [{"breaker": {"failures": 0}}, {"kind": "many-of"}])
def test_no_breaker_trips_when_it_is_off_or_arms_run_together(clock, settings):
    selector = bandit(clock, **settings)
    for _ in range(6):
        fail(selector, OPUS, "crash")
    assert available(selector) == set(ARMS)


def test_a_voided_id_selects_again_among_those_that_are_left(clock):
    selector = bandit(clock)
    first = selector.select(id="job-1")
    selector.finish("job-1", reason="auth", until="1h", cost=9.0)
    second = selector.select(id="job-1")
    assert (second.id, second.harness != first.harness) == ("job-1", True)
    selector.reward("job-1", 1)
    assert selector.status().arms[second.arm].cost is None


def test_a_merged_arm_keeps_its_rest_and_its_pool(clock):
    selector = bandit(clock, pools={"max": {"members": [OPUS], "sessions": 5}})
    selector.block(OPUS, "1h")
    selector.alias_arm(OPUS, SONNET)
    assert (available(selector), selector.status().pools[0].arms) == ({CODEX, GPTME}, [SONNET])


def test_an_allowance_counts_pending_sessions_gives_back_outages_and_starts_again(clock):
    resets = iso(clock.now + HOUR)
    selector = bandit(clock, pools={"max": {"members": [OPUS], "sessions": 2, "period": "5h", "resets": resets}})
    first, _ = selector.select(only=OPUS), selector.select(only=OPUS)
    with pytest.raises(TryLater, match=f"allowance is used up.*back at {resets}"):
        selector.select(only=OPUS)
    selector.void(first.id, "not-run")
    selector.observe(OPUS, 1)
    assert selector.status().pools[0].used == {"sessions": 2}
    clock.now += HOUR
    assert selector.status().pools[0].used == {"sessions": 0}


def test_tokens_count_once_and_a_silent_session_counts_as_a_usual_one(clock):
    selector = bandit(clock, pools={"max": {"members": ["claude-code"], "tokens": 3000}})
    decision = selector.select(only=OPUS)
    selector.finish(decision.id, metrics={"tokens": 1000})
    selector.reward(decision.id, 1)
    assert selector.status().pools[0].used == {"tokens": 1000}
    selector.select(only=SONNET), selector.select(only=SONNET)
    assert available(selector) == {CODEX, GPTME}


@pytest.mark.parametrize("policy", ["thompson", "pooled"])
@pytest.mark.parametrize(("allowance", "period"), [({"sessions": 30}, "6h"), ({"tokens": 120_000}, "1d")])
def test_an_allowance_is_paced_over_its_period_and_the_rest_goes_to_the_next_best(clock, policy, allowance, period):
    clock.now = clock.now // DAY * DAY
    selector = bandit(clock, policy=policy, pools={"max": {"members": [OPUS], "period": period} | allowance})
    means, rng, days = {OPUS: 0.9, SONNET: 0.2, CODEX: 0.7, GPTME: 0.2}, Random(0), []
    for _ in range(3):
        days.append([])
        for _ in range(480):
            decision = selector.select()
            assert sum(decision.probabilities.values()) == pytest.approx(1)
            selector.reward(decision.id, float(rng.random() < means[decision.arm]), metrics={"tokens": 1000})
            days[-1].append(decision.arm)
            clock.now += 180
    assert 114 <= days[-1].count(OPUS) <= 120
    assert days[-1].count(CODEX) > 320
    length = 120 if period == "6h" else 480
    assert 0.3 < sum(arm == OPUS for n, arm in enumerate(days[-1]) if n % length < length / 2) / 120 < 0.7


@pytest.mark.parametrize("expire", [False, True])
def test_a_finish_keeps_its_cost_for_the_later_grade_and_spends_it_once(clock, expire):
    selector = bandit(clock, budget={"monthly": 100}, expire_after="1h")
    selector.observe(CODEX, 1, cost=1.0)
    decision = selector.select(only=OPUS)
    assert selector.finish(decision.id, cost=2.5, metrics={"duration": 60}).result == "pending"
    assert selector.finish(decision.id, cost=2.5).result == "unchanged"
    clock.now += 2 * HOUR * expire
    for _ in range(2):
        [budget] = selector.status().budgets
        assert (budget.spent, budget.expected) == (3.5, 0)
        selector.reward(decision.id, 0.8)
    view = selector.status().arms[OPUS]
    assert (view.cost, view.metrics["duration"].mean) == (2.5, 60)


def test_a_crash_spends_its_cost_and_teaches_nothing(clock):
    selector = bandit(clock, budget={"daily": 100})
    before, decision = figures(selector), selector.select()
    assert selector.finish(decision.id, reason="crash", cost=4).result == "voided"
    assert (selector.status().budgets[0].spent, figures(selector)) == (4, before)
    with pytest.raises(Conflict, match="already voided"):
        selector.finish(decision.id)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pools": {"p": ["codx"]}}, "pools.p.members: no arm or harness is called 'codx'; did you mean 'codex'"),
        ({"pools": {"p": {"sessions": 3}}}, "has no members"),
        ({"pools": {"p": {"members": ["codex"], "period": "5h"}}}, "no allowance"),
        ({"pools": {"p": {"members": ["codex"], "sessions": -1}}}, "out of range"),
        ({"pools": {"p": {"members": ["codex"], "sessions": 1, "resets": "5h"}}}, "is a duration"),
        ({"breaker": {"backoff": "1d"}}, "above longest"),
    ],
)
def test_bad_pools_and_breakers_name_their_key(clock, settings, message):
    with pytest.raises(Refused, match=message):
        bandit(clock, **settings)


def test_a_void_says_so_if_its_time_has_passed(clock):
    selector = bandit(clock)
    assert "has passed" in fail(selector, OPUS, "rate-limit", until=iso(clock.now - HOUR)).warnings[0]
    assert not fail(selector, OPUS, "rate-limit", until="1h").warnings


def test_a_block_to_the_end_of_the_calendar_is_a_rest_like_any_other(clock):
    selector = bandit(clock)
    selector.block(OPUS, "9999-12-31T23:59:59.999999")
    with pytest.raises(TryLater, match="back at 9999-12-31T23:59:59Z"):
        selector.select(only=OPUS)
