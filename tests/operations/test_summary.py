"""The owner's questions, each on a bandit whose answer is known."""

from random import Random

import pytest

from selector import NotFound, Refused, Selector
from selector.operations.summary.handlers import summary_since
from tests.bandits import DAY
from tests.hooks import NOTE_CALLS, calls, misconfigure
from tests.support import ARMS, ask, wait_until
from tests.tasks import Skill, World, fail, ladder_bandit

WEEK = 7 * DAY
PAIR = {"cheap": Skill(0.6, 0.2), "strong": Skill(0.8, 3.0)}


def week(selector, clock, skills, sessions=200, seed=0, request=lambda n: {}):
    """Run a week of single picks. A skill is an arm's rate and cost, or a function of the context that gives them."""
    rng = Random(seed)
    for n in range(sessions):
        clock.now += WEEK / sessions / 2
        decision = selector.select(**request(n))
        skill = skills[decision.arm]
        rate, cost = skill(decision.context) if callable(skill) else skill
        selector.reward(decision.id, float(rng.random() < rate), cost=cost)
        clock.now += WEEK / sessions / 2


def said(summary, topic):
    return " ".join(line.text for line in summary.lines if line.topic == topic)


def changes_in(summary, what):
    return {change.arm: change for change in summary.changes if change.what == what}


def test_a_new_bandit_says_that_there_is_nothing_yet():
    summary = ladder_bandit().summary()
    assert "In the last 7 days: no sessions." in said(summary, "work")
    assert "cannot tell" in said(summary, "saved")
    assert (summary.saving.dollars, summary.period.per_solved, summary.changes) == (None, None, [])


def test_tasks_and_dollars_are_counted_beside_the_period_before(clock):
    selector = ladder_bandit(clock=clock, pools={"plan": {"members": ["middling"], "prepaid": True}})
    selector.observe("cheap", 1, cost=50)
    clock.now += 2 * WEEK
    selector.observe("cheap", 1, cost=2, id="amended"), selector.observe("cheap", 1, cost=2)
    clock.now += WEEK + DAY
    selector.reward("amended", 0, amend=True)
    fail(selector, "won", cost=1, only="cheap")
    selector.finish(selector.select(task="won", only="cheap").id, reason="cancelled", cost=0.5)
    selector.finish(selector.select(task="won", only="strong").id, 1, cost=3, estimated=True)
    fail(selector, "lost", cost=1.5, only="middling")
    fail(selector, "under way", cost=0.25, only="cheap"), selector.select(task="under way")
    selector.observe("cheap", 1)
    selector.void(selector.select().id, "cancelled")
    summary = selector.summary()
    now, before = summary.period, summary.before
    assert (now.sessions, now.tasks, now.solved, now.priced, now.per_solved) == (8, 3, 2, 2, 6)
    assert now.dollars.to_dict() == {"total": 6.25, "estimated": 3, "prepaid": 1.5, "unknown": 1}
    assert (before.tasks, before.solved, before.dollars.total, before.per_solved) == (2, 1, 4, 4)
    assert "$6.25 ($3.00 of it estimated, $1.50 of it prepaid, plus 1 session of unknown cost)" in said(summary, "work")


def test_traffic_moving_to_an_arm_with_no_cost_is_no_fall_in_spending(clock):
    selector, skills = ladder_bandit(PAIR, clock=clock), {"strong": (0.8, 3.0), "cheap": (0.8, None)}
    week(selector, clock, skills, 50, request=lambda n: {"only": "strong"})
    week(selector, clock, skills, 50, request=lambda n: {"only": "cheap" if n % 10 else "strong"})
    summary = selector.summary(against="strong")
    assert "The dollars cannot be compared: 90% of sessions reported no cost, and 0% before" in said(summary, "work")
    assert summary.period.per_solved >= 3
    assert summary.saving.dollars is None
    assert "cannot tell the dollars" in said(summary, "saved")


def test_the_saving_of_a_ladder_is_within_its_interval(clock):
    selector = ladder_bandit(PAIR, clock=clock, ladder={"rungs": 2})
    runs = World(PAIR).run(selector, 300)
    saving, solved, spent = selector.summary().saving, sum(run[1] for run in runs), sum(run[2] for run in runs)
    assert (saving.against, saving.tasks) == ("strong", 300)
    assert saving.dollars.interval[0] <= 300 * 3 - spent <= saving.dollars.interval[1]
    assert 0 < saving.dollars.interval[0] > 0.7 * saving.dollars.interval[1]
    assert saving.solved.interval[0] <= solved - 300 * 0.8 <= saving.solved.interval[1]
    assert "more spent" in said(selector.summary(against="cheap"), "saved")


def test_always_using_an_arm_saves_exactly_nothing_against_it(clock):
    selector = ladder_bandit(PAIR, clock=clock)
    week(selector, clock, PAIR, 40, request=lambda n: {"only": "strong"})
    saving = selector.summary().saving
    assert saving.dollars.interval == saving.solved.interval == (0, 0)
    [line] = [each for each in selector.summary(against="cheap").lines if each.topic == "saved"]
    assert ("cannot tell" in line.text, line.command.startswith("selector explore cheap --sessions")) == (True, True)


def test_a_leader_that_fell_and_lost_its_traffic_is_named_with_the_cause(clock):
    selector, rng = ladder_bandit(["leader", "second"], clock=clock, cost_weight=0), Random(0)
    for n in range(1200):
        clock.now += 2 * WEEK / 1201
        decision = selector.select()
        mean = 0.72 if decision.arm == "second" else 0.78 if n < 650 else 0.66
        selector.reward(decision.id, min(rng.gauss(mean, 0.1), 1))
    summary = selector.summary()
    [fall], traffic = changes_in(summary, "grade").values(), changes_in(summary, "traffic")
    assert (fall.arm, fall.before, fall.after) == (
        "leader",
        pytest.approx(0.78, abs=0.02),
        pytest.approx(0.66, abs=0.04),
    )
    assert traffic["leader"].cause.startswith("its grades fell from 0.7")
    assert traffic["second"].cause == "it took traffic from leader"


@pytest.mark.parametrize(("later_rate", "expected"), [(0.5, []), (0.8, ["better"]), (0.25, ["worse"])])
def test_grades_are_compared_on_like_tasks(clock, later_rate, expected):
    selector = ladder_bandit(["a"], clock=clock, policy="thompson", cost_weight=0)
    for seed, (rate, hard_share) in enumerate([(0.5, 2), (later_rate, 8)]):
        skills = {"a": lambda context, rate=rate: (rate + (-0.2 if context["kind"] == "hard" else 0.2), None)}
        week(
            selector,
            clock,
            skills,
            300,
            seed,
            lambda n, share=hard_share: {"context": {"kind": "hard" if n % 10 < share else "easy"}},
        )
    found = changes_in(selector.summary(), "grade").values()
    assert ["better" if each.after > each.before else "worse" for each in found] == expected


@pytest.mark.parametrize(
    ("act", "arm", "cause"),
    [
        (lambda selector: selector.retire_arms("good"), "good", "it was retired"),
        (lambda selector: selector.block("good", "30d"), "good", "it was resting"),
        (lambda selector: selector.add_arms("new"), "new", "it is new since"),
        (lambda selector: selector.explore("poor", 60), "poor", "it was forced"),
    ],
)
def test_a_move_of_traffic_has_its_cause(clock, act, arm, cause):
    selector, skills = (
        ladder_bandit(["good", "poor"], clock=clock),
        {"good": (0.7, 1), "poor": (0.2, 1), "new": (1, 0.1)},
    )
    week(selector, clock, skills, 120)
    act(selector)
    week(selector, clock, skills, 120, seed=1)
    assert changes_in(selector.summary(), "traffic")[arm].cause.startswith(cause)


def test_a_change_of_mix_is_the_cause_where_arms_keep_their_contexts(clock):
    limits = {"cheap": {"only": {"kind": "docs"}}, "strong": {"never": {"kind": "docs"}}}
    selector = ladder_bandit(PAIR, clock=clock, limits=limits)
    for share in (2, 8):
        week(
            selector,
            clock,
            PAIR,
            60,
            request=lambda n, share=share: {"context": {"kind": "docs" if n % 10 < share else "code"}},
        )
    assert changes_in(selector.summary(), "traffic")["cheap"].cause == "the mix of contexts changed"


def test_advice_names_what_to_retire_and_what_to_try(clock):
    skills = {"cheap": (0.5, 0.1), "strong": (0.9, 1.0), "dud": (0.2, 2.0)}
    selector = ladder_bandit(skills, clock=clock)
    week(selector, clock, skills, 90, request=lambda n: {"only": list(skills)[n % 3]})
    week(selector, clock, skills, 60)
    selector.add_arms("new")
    advice = {each.arm: each.command for each in selector.summary().advice}
    assert advice == {"dud": "selector arms retire dud", "new": "selector explore new --sessions 10"}
    selector.limit_arm("strong", never={"repo": ["a"]}), selector.limit_arm("cheap", never={"repo": ["a"]})
    assert [each.action for each in selector.summary().advice] == ["trial"]


def test_a_limit_on_events_shortens_the_period_and_says_so(clock):
    selector = ladder_bandit(PAIR, clock=clock)
    week(selector, clock, PAIR, 70)
    summary = summary_since(selector._backend.bandit.view(), clock.now - WEEK, None, 80)
    assert (summary.period.sessions, summary.before.sessions) == (20, pytest.approx(20, abs=1))
    assert "covers only" in summary.warnings[0]


@pytest.mark.parametrize(
    ("call", "error"), [({"since": "2999-01-01"}, Refused), ({"since": "soon"}, Refused), ({"against": "x"}, NotFound)]
)
def test_a_bad_request_is_refused(call, error):
    with pytest.raises(error):
        ladder_bandit().summary(**call)


def test_every_face_gives_the_same_summary(served, cli):
    with Selector.open(served.root, bandit=served.name) as selector:
        selector.observe(ARMS[0], 1, cost=2)
        lines = [line.text for line in selector.summary("1d").lines]
    assert [
        line["text"] for line in ask(served.root, "GET", f"/v1/summary?since=1d&bandit={served.name}").json["lines"]
    ] == lines
    out = " ".join(cli("summary", "--since", "1d").out.split())
    assert all(line in out for line in lines)
    assert f"--bandit {served.name} explore " in out


def test_the_hooks_get_a_summary_on_schedule_or_on_request(served, cli):
    assert "no hook is set" in cli("summary", "--record").err
    cli("observe", ARMS[0], 1, "--cost", 2)
    misconfigure(served.folder, schedule="off", summary="1s", command=NOTE_CALLS)
    first, *_ = wait_until(lambda: calls(served.folder), "the hook gets a summary")
    misconfigure(served.folder, schedule="off")
    assert (first["event"], first["summary"]["period"]["solved"]) == ("summary", 1)
    assert "1 of 1 task solved" in first["text"]
    assert first["summary"]["advice"][0]["command"].startswith(f"selector --state {served.root} --bandit {served.name}")


def test_a_fall_in_the_period_before_is_the_cause_of_a_later_move(clock):
    selector = ladder_bandit(["leader", "second"], clock=clock, policy="thompson", cost_weight=0)
    for seed, rate in enumerate([0.9, 0.5, 0.5]):
        week(selector, clock, {"leader": (rate, 1), "second": (0.7, 1)}, 150, seed)
    summary = selector.summary()
    assert changes_in(summary, "grade") == {}
    assert changes_in(summary, "traffic")["leader"].cause.startswith("its grades fell from 0.")


def test_money_spent_on_voids_counts_against_the_saving(clock):
    selector = ladder_bandit(PAIR, clock=clock)
    week(selector, clock, PAIR, 30, request=lambda n: {"only": "strong"})
    for arm in PAIR:
        selector.finish(selector.select(only=arm).id, reason="not-run", cost=10)
    selector.finish(selector.select().id)
    summary = selector.summary("8d")
    assert (summary.saving.dollars.value, summary.period.dollars.unknown) == (-10, 1)


def test_a_task_that_began_earlier_counts_when_it_ends(clock):
    selector = ladder_bandit(clock=clock)
    fail(selector, cost=1)
    clock.now += 8 * DAY
    selector.reward(selector.select(task="t").id, 1, cost=9)
    now, before = selector.summary().period, selector.summary().before
    assert (now.solved, now.dollars.total, now.per_solved, before.tasks, before.dollars.total) == (1, 9, 10, 0, 1)
