"""Passes that are taken back later."""

from tests.tasks import fitted, ladder_bandit


def with_passes(count=40):
    selector = ladder_bandit()
    for arm in ("cheap", "strong"):
        for n in range(count):
            selector.reward(selector.select(task=f"{arm}-{n}", id=f"{arm}-{n}", only=arm).id, float(n % 4 > 0))
    return selector


def weak_checks(selector):
    return [finding for finding in selector.audit().findings if finding.check == "weak-check"]


def test_an_arm_whose_passes_are_often_taken_back_is_named_until_they_are_restored():
    selector, taken_back = with_passes(), [f"cheap-{n}" for n in (1, 2, 3, 5, 6, 7)]
    for session in [*taken_back, "strong-1"]:
        selector.reward(session, 0, amend=True)
    selector.reward("cheap-1", 0, cost=1, amend=True)
    [finding] = weak_checks(selector)
    assert (finding.arm, finding.figures) == ("cheap", {"taken_back": 6, "passes": 30, "rate": 0.2})
    assert fitted(selector)["leak"] > 0.15
    selector.amend(grades=dict.fromkeys(taken_back, 1.0), apply=True)
    assert weak_checks(selector) == []


def test_a_few_among_many_are_no_finding():
    selector = with_passes(120)
    selector.amend(grades={f"cheap-{4 * n + 1}": 0.0 for n in range(6)}, apply=True)
    assert weak_checks(selector) == []


def test_regrading_a_whole_arm_says_nothing_of_the_check():
    selector = with_passes()
    selector.amend(arms="cheap", grade=0.0, apply=True)
    assert weak_checks(selector) == []
