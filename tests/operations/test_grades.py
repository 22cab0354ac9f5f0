import pytest

from selector import Conflict, Refused
from tests.bandits import DAY, HOUR, RULES, A, B, C, bandit, beta_of, close, every_scope, figures
from tests.support import Clock


def test_grades_come_in_any_order():
    selector = bandit("per-arm")
    first, second = selector.select(only=A), selector.select(only=A)
    selector.reward(second.id, 1)
    selector.reward(first.id, 0)
    assert beta_of(selector, A) == close((1.9, 2))
    assert selector.status().pending == 0


def test_a_session_expires_without_counting_and_a_later_grade_still_counts(clock):
    selector = bandit(clock=clock, expire_after="2h")
    decision = selector.select(only=A)
    clock.now += 2 * HOUR - 1
    assert selector.status().arms[A].pending == 1
    clock.now += 1
    view = selector.status().arms[A]
    assert (view.pending, view.ungraded, view.alpha, view.beta) == (0, {"expired": 1}, 1, 1)
    selector.reward(decision.id, 0.75)
    view = selector.status().arms[A]
    assert (view.rewards, view.ungraded, view.alpha, view.beta) == (1, {}, 1.75, 1.25)


@every_scope
def test_a_void_is_counted_and_moves_no_posterior(scope):
    selector = bandit(scope)
    selector.observe(A, 1)
    before, decision = figures(selector), selector.select(only=A)
    assert [selector.void(decision.id, "auth").result for _ in range(2)] == ["voided", "unchanged"]
    assert figures(selector) == before
    assert selector.status().arms[A].ungraded == {"auth": 1}


def test_changing_an_ending_needs_amend():
    selector = bandit()
    selector.select(id="s", only=A)
    selector.void("s", "crash")
    for contradict in (lambda: selector.reward("s", 1), lambda: selector.void("s", "auth")):
        with pytest.raises(Conflict, match=r"already voided \(crash\).*--amend"):
            contradict()
    selector.reward("s", 1, amend=True)
    assert (beta_of(selector, A), selector.status().arms[A].ungraded) == ((2, 1), {})
    with pytest.raises(Conflict, match=r"already graded.*--amend"):
        selector.void("s", "crash")


def test_a_conflict_shows_the_cost_and_context_on_the_record():
    selector = bandit()
    selector.observe(A, 1, id="s", cost=1.5, context={"category": "code"})
    assert selector.reward("s", 1).result == "unchanged"
    with pytest.raises(Conflict, match=r"cost \$1.5; context category=code"):
        selector.reward("s", 1, cost=2)
    selector.reward("s", 1, cost=2, amend=True)
    selector.observe(A, 1)
    view = selector.status().arms[A]
    assert (view.spend, view.uncosted) == (2, 1)


def test_a_context_corrected_at_reward_time_is_the_one_that_learns():
    selector = bandit()
    selector.select({"category": "code", "repo": "x", "size": "s"}, id="s", only=A)
    selector.reward("s", 1, context={"category": "docs", "size": ""})
    assert list(selector.status().arms[A].contexts) == ["category=docs,repo=x"]


def test_corrections_cannot_grow_a_context_past_its_limit():
    selector = bandit()
    selector.select({f"k{n}": "v" for n in range(16)}, id="s")
    with pytest.raises(Refused, match="17 keys"):
        selector.reward("s", 1, context={"more": "v"})


def test_many_arms_take_one_grade_or_one_each():
    selector = bandit(kind="many-of")
    selector.reward(selector.select(only=[A, B], count=2).id, 0.75)
    selector.select(id="s", only=[A, B], count=2)
    with pytest.raises(Refused, match="grade each of those"):
        selector.reward("s", {A: 1})
    selector.reward("s", {A: 1, B: 0})
    assert [beta_of(selector, arm) for arm in (A, B, C)] == [(2.75, 1.25), (1.75, 2.25), (1, 1)]


def busy(selector, clock):
    for n in range(9):
        clock.now += 5 * HOUR
        selector.observe(list(selector.status().arms)[n % 2], n / 9, context={"category": "code"})


def change_rules(selector, clock):
    for rule in RULES.values():
        selector.set_decay(**rule)
        busy(selector, clock)


MEANWHILE = {
    "nothing": lambda selector, clock: None,
    "a reset": lambda selector, clock: selector.reset_arms(A),
    "decay by hand": lambda selector, clock: selector.apply_decay(all=True, rate=0.6),
    "a merge away": lambda selector, clock: (selector.reset_arms(B), selector.alias_arm(A, B)),
    "a merge in": lambda selector, clock: selector.alias_arm(B, A),
    "a reset and a merge": lambda selector, clock: (selector.reset_arms(A), selector.alias_arm(A, C)),
    "two merges": lambda selector, clock: (selector.add_arms("d"), selector.alias_arm(A, B), selector.alias_arm(B, C)),
    "changes of rule": change_rules,
}


def history(scope, meanwhile="nothing", **reward):
    """A bandit whose session "s" was graded late, in the middle of other traffic."""
    clock = Clock()
    selector = bandit(scope, clock)
    busy(selector, clock)
    selector.select({"category": "code"}, id="s", only=A)
    clock.now += 2 * DAY
    selector.reward("s", **reward)
    busy(selector, clock)
    MEANWHILE[meanwhile](selector, clock)
    busy(selector, clock)
    return selector


@every_scope
@pytest.mark.parametrize("meanwhile", MEANWHILE)
def test_amend_leaves_the_posterior_that_the_right_grade_would_have(scope, meanwhile):
    amended = history(scope, meanwhile, grade=0.1)
    assert amended.reward("s", 0.9, context={"category": "docs"}, amend=True).result == "amended"
    assert figures(amended) == close(figures(history(scope, meanwhile, grade=0.9, context={"category": "docs"})))


@every_scope
@pytest.mark.parametrize("meanwhile", MEANWHILE)
def test_a_grade_taken_back_leaves_no_trace_of_its_value_and_can_be_given_again(scope, meanwhile):
    low, high = history(scope, meanwhile, grade=0), history(scope, meanwhile, grade=1)
    right = figures(high)
    assert [each.void("s", "crash", amend=True).result for each in (low, high)] == ["retracted"] * 2
    assert figures(low) == close(figures(high))
    low.reward("s", 1, amend=True)
    assert figures(low) == close(right)


@every_scope
def test_taking_a_grade_back_removes_its_surviving_weight(scope):
    selector = history(scope, grade=0.75)
    weight = {"per-arm": 0.9**10, "global": 0.95**18, "time": 0.5 ** ((48 + 90) / 48), "none": 1}[scope]
    assert selector.explain("s").session.weights == close({A: weight})
    (alpha, beta), rewards = beta_of(selector, A), selector.status().arms[A].rewards
    selector.void("s", "crash", amend=True)
    assert beta_of(selector, A) == close((alpha - 0.75 * weight, beta - 0.25 * weight))
    assert selector.status().arms[A].rewards == rewards - 1


@pytest.mark.parametrize("scope", ["global", "time", "none"])
def test_a_grade_moved_to_another_arm_keeps_its_age(scope):
    amended = history(scope, grade=0.9)
    amended.reward("s", 0.9, ran=B, amend=True)
    assert figures(amended) == close(figures(history(scope, grade=0.9, ran=B)))


def test_under_per_arm_decay_a_grade_moved_to_another_arm_is_its_newest():
    amended, observed = history("per-arm", grade=0.9), history("per-arm", grade=0.9)
    amended.reward("s", 0.9, ran=B, amend=True)
    observed.void("s", "not-run", amend=True)
    observed.observe(B, 0.9, context={"category": "code"})
    assert figures(amended) == close(figures(observed))


def test_amend_reaches_both_grades_of_arms_that_ran_together_and_were_merged():
    selector = bandit(kind="many-of")
    selector.observe([A, B, C], {A: 0.25, B: 0.75, C: 0}, id="s")
    selector.alias_arm(A, B)
    assert selector.explain("s").session.weights == {B: 2, C: 1}
    selector.amend(arms=C, grade=1, apply=True)
    assert beta_of(selector, B) == (2, 2)
    selector.reward("s", {B: 0.75, C: 1}, amend=True)
    assert beta_of(selector, B) == (2.5, 1.5)
