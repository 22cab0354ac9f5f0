import pytest

from selector import NotFound, Refused
from selector.base.times import iso
from tests.bandits import DAY, A, B, C, bandit, beta_of, close, every_scope, figures
from tests.support import ARMS, Clock

START = Clock().now
BAD_DAYS = {"harness": "codex", "since": iso(START + 2 * DAY), "until": iso(START + 5 * DAY)}


def week(scope="none", codex_on_bad_days=0.0):
    clock = Clock()
    selector = bandit(scope, clock)
    for day in range(7):
        for arm in ARMS:
            grade = codex_on_bad_days if arm == B and 2 <= day < 5 else 0.5
            selector.observe(arm, grade, id=f"{arm}/{day}", context={"day": day % 2})
        clock.now += DAY
    return selector


@every_scope
def test_a_bulk_regrade_leaves_the_posteriors_of_a_sound_grader(scope):
    selector = week(scope)
    done = selector.amend(**BAD_DAYS, grade=0.8, apply=True)
    assert (done.regraded, done.sample, list(done.arms)) == (3, [f"{B}/{day}" for day in (2, 3, 4)], [B])
    assert figures(selector) == close(figures(week(scope, 0.8)))
    assert selector.amend(**BAD_DAYS, grade=0.8, apply=True).unchanged == 3


@every_scope
@pytest.mark.parametrize("change", [{"grade": 0.8}, {"retract": True}])
def test_a_preview_changes_nothing_and_shows_what_applying_does(scope, change):
    selector = week(scope)
    before = selector.status(), selector.log()
    preview = selector.amend(**BAD_DAYS, **change)
    assert (selector.status(), selector.log()) == before
    assert not preview.applied
    assert selector.amend(**BAD_DAYS, **change, apply=True).to_dict() == preview.to_dict() | {"applied": True}
    assert beta_of(selector, B) == (preview.arms[B].after.alpha, preview.arms[B].after.beta)


def test_a_bulk_retraction_takes_an_arm_and_a_time_ago():
    selector = week()
    assert selector.amend(arms=A, since="2d", retract=True, apply=True).retracted == 2
    assert [view.rewards for view in selector.status().arms.values()] == [5, 7, 7]


def test_listed_grades_regrade_retract_and_give_back():
    selector = week()
    done = selector.amend(grades={f"{A}/0": 1, f"{A}/1": None, f"{A}/2": 0.5}, apply=True)
    assert (done.regraded, done.retracted, done.unchanged, beta_of(selector, A)) == (1, 1, 1, (4.5, 3.5))
    selector.amend(grades={f"{A}/1": 1}, apply=True)
    assert beta_of(selector, A) == (5.5, 3.5)


def test_one_unknown_id_refuses_the_whole_list():
    selector = week()
    with pytest.raises(NotFound, match="nope"):
        selector.amend(grades={f"{A}/0": 1, "nope": 1}, apply=True)
    assert selector.status() == week().status()


def test_a_session_that_moved_to_another_arm_no_longer_matches():
    selector = week()
    selector.reward(f"{B}/3", 0, ran=C, amend=True)
    assert selector.amend(**BAD_DAYS, retract=True).sample == [f"{B}/2", f"{B}/4"]


def test_retracting_one_arm_of_a_session_keeps_the_grades_of_the_others():
    selector = bandit(kind="many-of")
    selector.observe([A, B], {A: 1, B: 0})
    selector.amend(arms=A, retract=True, apply=True)
    assert (beta_of(selector, A), beta_of(selector, B)) == ((1, 1), (1, 2))


@pytest.mark.parametrize("bound", ["since", "until"])
def test_an_empty_time_from_an_unset_variable_does_not_mean_all_time(bound):
    with pytest.raises(Refused, match="is empty"):
        week().amend(arms=A, retract=True, apply=True, **{bound: ""})
