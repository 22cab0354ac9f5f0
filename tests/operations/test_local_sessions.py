"""Sessions from the harnesses' own logs, on the ledger's side: what they teach, and that each counts once."""

from collections import Counter

import pytest

from selector import Conflict, NotFound, Refused
from selector.client.backends import call
from selector.operations.endings import Receipt
from selector.operations.finish import Finish
from selector.operations.launched import FindLaunched, Launched, LogStart
from selector.operations.local_sessions import ImportedUngraded, ImportUngraded, UngradedSession
from selector.operations.ungraded import GetUngraded, Ungraded
from tests.bandits import DAY, HOUR, bandit, figures

OPUS, LOW, HIGH = "claude-code:claude-opus-4-7", "codex:gpt-5.4@low", "codex:gpt-5.4@high"


@pytest.fixture
def selector(clock):
    return bandit(clock=clock, arms=[OPUS, LOW, HIGH], cost_weight=0.05)


@pytest.fixture
def log(selector, clock):
    def send(session_id, arm, cost=1.0, tokens=100.0, ago=HOUR, preview=False, **more):
        session = UngradedSession(session_id, arm, clock.now - ago, cost=cost, metrics={"tokens": tokens}, **more)
        return call(selector._backend, ImportUngraded([session], preview), ImportedUngraded)

    return send


def waiting(selector, **fields):
    return call(selector._backend, GetUngraded(**fields), Ungraded)


def test_an_ungraded_session_moves_no_posterior_spends_no_budget_and_raises_no_alarm(clock):
    selector = bandit(clock=clock, arms=[OPUS, LOW], budget={"daily": 5})
    before = figures(selector)
    sessions = [UngradedSession(f"s{n}", OPUS, clock.now - n, cost=3.0) for n in range(200)]
    assert call(selector._backend, ImportUngraded(sessions), ImportedUngraded).new == 200
    status = selector.status()
    assert (status.arms[OPUS].cost, status.arms[OPUS].logged, status.arms[OPUS].pending) == (3.0, 200, 0)
    assert (status.budgets[0].spent, status.sessions, figures(selector)) == (0, 0, before)
    clock.now += 10 * DAY
    selector.reward(selector.select().id, 1.0, cost=1.0)
    assert selector.audit().findings == []


@pytest.mark.parametrize(("expensive", "cheap"), [(LOW, HIGH), (HIGH, LOW)])
def test_logged_costs_steer_the_first_picks(selector, log, expensive, cheap):
    for n in range(10):
        log(f"a{n}", expensive, cost=30.0)
        log(f"b{n}", cheap, cost=0.5)
    chances = selector.select(only=[LOW, HIGH]).probabilities
    assert chances[cheap] > 0.9


def test_long_sessions_by_hand_do_not_make_an_arm_look_expensive_beside_short_picked_ones(selector, log):
    for n in range(50):
        log(f"a{n}", LOW, cost=20.0)
        log(f"b{n}", HIGH, cost=40.0)
    for _ in range(5):
        selector.observe(HIGH, 0.5, cost=1.0)
    step = selector.select(task="t", only=[LOW]).plan.steps[0]
    assert 0.3 < step.cost < 0.8


def test_a_repeat_adds_nothing_and_a_log_that_has_grown_replaces_its_figures(selector, log):
    assert log("s", LOW, preview=True).new == log("s", LOW).new == log("s", LOW).known == 1
    assert log("s", LOW, cost=3.0, tokens=300).changed == 1
    assert log("s", LOW, cost=0.5, tokens=50).known == 1  # part of its log was deleted
    period = selector.summary().period
    assert (period.sessions, period.dollars.total, selector.status().arms[LOW].cost) == (1, 3.0, 3.0)


def test_a_rating_brings_the_logs_time_repository_and_cost_and_follows_a_log_that_grows(selector, log):
    log("s", LOW, context={"repo": "api"}, ago=2 * DAY)
    log("own", LOW, ago=3 * DAY)
    assert [each.id for each in waiting(selector).sessions] == ["s", "own"]
    selector.reward("s", 1.0)
    selector.reward("own", 0.0, cost=7.0)
    log("s", LOW, cost=2.0, tokens=200)
    log("own", LOW, cost=2.0, tokens=200)
    view = selector.status().arms[LOW]
    assert (view.alpha, view.beta, view.spend, list(view.contexts)) == (2, 2, 9.0, ["repo=api"])
    assert (selector.summary(since="1d").period.sessions, selector.summary().period.sessions) == (0, 2)
    assert waiting(selector).total == 0


@pytest.mark.parametrize(
    ("logged", "arm"),
    [
        ("claude-code:claude-opus-4-7-20260416@high", OPUS),
        ("codex:gpt-5.4@low", LOW),
        ("codex:gpt-5.4@medium", None),
        ("codex:gpt-5.4", None),
        ("codex:gpt-5.4-mini@low", None),
        ("opencode:anthropic/claude-opus-4-7", None),
    ],
)
def test_a_log_goes_to_the_arm_with_its_harness_model_and_effort(log, logged, arm):
    assert log("s", logged).names == {logged: arm}


def test_a_family_takes_its_models_and_auto_takes_none(clock):
    selector = bandit(clock=clock, arms=["claude-code:opus", "gemini:auto"])
    sessions = [UngradedSession(name, name, 1.0) for name in (OPUS, "gemini:gemini-3-pro")]
    names = call(selector._backend, ImportUngraded(sessions), ImportedUngraded).names
    assert list(names.values()) == ["claude-code:opus", None]


def test_a_model_with_no_arm_is_in_the_summary_and_can_be_graded_once_it_has_one(selector, log):
    haiku = "claude-code:claude-haiku-4-5"
    log("s", haiku, cost=3.0, context={"repo": "api"})
    log("t", LOW, cost=1.0, context={"repo": "web"})
    selector.observe(LOW, 1.0, cost=2.0, context={"repo": "web"})
    selector.void("t", "cancelled")
    summary = selector.summary()
    assert [(each.name, each.dollars) for each in summary.spending] == [(haiku, 3), (LOW, 3), ("api", 3), ("web", 3)]
    assert (summary.period.per_solved, summary.period.unrated, summary.period.unrated_dollars) == (2.0, 2, 4.0)
    assert (waiting(selector).without_arm, waiting(selector).sessions) == ({haiku: 1}, [])
    with pytest.raises(NotFound, match=f"arms add {haiku}"):
        selector.reward("s", 1.0)
    selector.add_arms(haiku)
    assert selector.reward("s", 1.0).result == "graded"


def test_a_logged_id_cannot_be_picked_and_a_picked_one_is_not_overwritten(selector, log):
    log("s", LOW)
    with pytest.raises(Conflict, match="another id"):
        selector.select(id="s")
    selector.select(id="live")
    assert log("live", LOW).known == 1


def test_bad_figures_are_refused(log):
    for bad in ({"cost": -1.0}, {"tokens": 1e16}, {"ago": 1e12}):
        with pytest.raises(Refused):
            log("s", LOW, **bad)


def test_a_pick_claims_the_log_that_it_named_or_else_the_first_of_its_model_that_began_while_it_ran(selector, clock):
    start = clock.now
    named, unnamed = selector.select(only=[OPUS]), selector.select(only=[LOW])
    clock.now += 60
    call(selector._backend, Finish(named.id, grade=1.0, logs=["named"]), Receipt)
    selector.reward(unnamed.id, 1.0)
    clock.now += HOUR
    selector.select(only=[HIGH])  # still running
    logs = [
        LogStart("named", OPUS, start + 30),
        LogStart("beside the named", OPUS, start + 1),
        LogStart("before", LOW, start - 30),
        LogStart("another model", "codex:gpt-5.4-mini", start + 1),
        LogStart("first", LOW, start + 2),
        LogStart("second", LOW, start + 3),
        LogStart("after", LOW, start + 90),
        LogStart("running", HIGH, clock.now + 1),
    ]
    found = call(selector._backend, FindLaunched(logs), Launched)
    assert (found.by_id, Counter(found.by_time)) == (["named"], Counter(["first", "running"]))
