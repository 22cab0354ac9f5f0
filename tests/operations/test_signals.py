"""Grades that arrive in parts."""

from itertools import permutations

import pytest

from selector import Conflict, NotFound, Refused
from tests.bandits import A, B, bandit, beta_of, close, every_scope, figures
from tests.tasks import fail

WEIGHTS = {"tests": 0.5, "review": 0.2, "merged": 0.3, "reverted": "veto"}


def picked(scope="none", **settings):
    selector = bandit(scope, grade=WEIGHTS, **settings)
    selector.select(id="s", only=A)
    return selector


def test_the_grade_is_the_weighted_mean_of_the_signals_so_far():
    selector = picked()
    receipts = [selector.reward("s", signals=each) for each in ({"tests": 1}, {"review": 0.5}, {"merged": 0})]
    assert [each.result for each in receipts] == ["graded", "amended", "amended"]
    assert [each.grade for each in receipts] == pytest.approx([1, 6 / 7, 0.6])
    assert (beta_of(selector, A), selector.status().sessions) == (close((1.6, 1.4)), 1)


@every_scope
@pytest.mark.parametrize(
    ("parts", "grade"),
    [
        ([{"signals": {"tests": 1}}, {"signals": {"review": 0.5}}, {"signals": {"reverted": 0}}], 6 / 7),
        ([{"signals": {"tests": 1}, "cost": 2}, {"signals": {"merged": 1}}, {"signals": {"reverted": 1}}], 0),
        ([{"grade": 1}, {"signals": {"review": 0}}, {"signals": {"reverted": 0}}], 0.8),
    ],
)
def test_neither_order_nor_repeats_matter(scope, parts, grade):
    results = []
    for order in permutations(parts):
        selector = picked(scope)
        for part in order:
            selector.reward("s", **part)
        assert {selector.reward("s", **part).result for part in order} == {"unchanged"}
        assert selector.status().arms[A].lifetime_mean == pytest.approx(grade)
        results.append(figures(selector) | {"spend": selector.status().arms[A].spend})
    assert all(each == close(results[0]) for each in results)


def test_a_veto_that_did_not_strike_is_no_grade():
    selector = picked()
    assert (selector.reward("s", signals={"reverted": 0}).result, selector.status().pending) == ("pending", 1)
    with pytest.raises(Refused, match="no grade yet"):
        selector.reward("s", signals={"reverted": 0}, cost=1)


def test_a_signal_is_only_changed_by_an_amendment():
    selector = picked()
    selector.reward("s", signals={"tests": 1, "reverted": 1})
    with pytest.raises(Conflict, match="selector reward s --signal reverted=0 --amend"):
        selector.reward("s", signals={"reverted": 0})
    assert selector.reward("s", signals={"reverted": 0}, amend=True).grade == 1


def test_an_amended_plain_grade_replaces_the_signals():
    selector = picked()
    selector.reward("s", signals={"tests": 1, "review": 1, "merged": 1})
    assert "replaces the session's signals" in selector.reward("s", 0.2, amend=True).warnings[0]
    assert selector.reward("s", signals={"merged": 0}).grade == pytest.approx(0.14)


def test_a_voided_session_takes_a_signal_only_as_an_amendment():
    selector = picked()
    selector.void("s", "crash")
    with pytest.raises(Conflict, match="already voided"):
        selector.reward("s", signals={"tests": 1})
    assert selector.reward("s", signals={"tests": 1}, amend=True).result == "graded"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"signals": {"reveiw": 1}}, "review"),
        ({"signals": {"tests": 5}}, "outside"),
        ({"signals": {"tests": float("nan")}}, "outside|number"),
        ({"signals": {"a b": 1}}, "cannot name a signal"),
        ({}, "no grade was given"),
    ],
)
def test_a_bad_signal_changes_nothing(call, message):
    selector = picked()
    with pytest.raises(Refused, match=message):
        selector.reward("s", **call)
    assert len(selector.explain("s").session.events) == 1


@pytest.mark.parametrize("weight", [-1, True, "0.5", "Veto", [1]])
def test_a_bad_weight_is_refused(weight):
    with pytest.raises(Refused, match=r"grade\.tests: .* is no weight"):
        bandit(grade={"tests": weight})


def test_finish_keeps_a_signal_that_has_no_weight_yet():
    selector = picked()
    receipt = selector.finish("s", signals={"lint": 0, "tests": 1}, cost=2)
    assert (receipt.grade, receipt.signals, "no signal 'lint'" in receipt.warnings[0]) == (
        1,
        {"lint": 0, "tests": 1},
        True,
    )
    assert selector.status().arms[A].spend == 2


def test_a_tasks_id_reaches_its_winner_even_once_that_is_taken_back():
    selector = bandit(grade=WEIGHTS)
    fail(selector, only=A)
    with pytest.raises(NotFound, match="no winning attempt"):
        selector.reward("t", signals={"merged": 1})
    selector.reward((winner := selector.select(task="t", only=B)).id, signals={"tests": 1})
    with pytest.raises(NotFound, match="only with a signal"):
        selector.reward("t", 1)
    receipts = [selector.reward("t", signals=each) for each in ({"reverted": 1}, {"merged": 1})]
    assert [(each.id, each.grade) for each in receipts] == [(winner.id, 0)] * 2
    assert selector.select(task="t").rung == 3


def test_later_signals_do_not_blind_the_detection_of_a_drop():
    selector = bandit("none", grade=WEIGHTS)
    for n in range(120):
        passed = float(n % 10 > 0 and n < 100)
        selector.reward(selector.select(id=f"s{n}", only=A).id, signals={"tests": passed})
        selector.reward(f"s{n}", signals={"review": passed})
    assert [change.arm for change in selector.status().changes] == [A]


def test_signals_on_the_command_line(state, cli):
    with (state / "selector.toml").open("a") as file:
        file.write('\n[grade]\ntests = 0.5\nreview = 0.5\nreverted = "veto"\n')
    cli("select", "--id", "s")
    assert "no grade was given" in cli("reward", "s", status=2).err
    assert (
        "grade 0.75, from review=0.5, tests=1" in cli("reward", "s", "--signal", "tests=1", "--signal", "review=.5").out
    )
    assert "counted once" in cli("reward", "s", "--signal", "tests=1").out
    assert '"signals.review":0.5' in cli("export", "--format", "jsonl").out
    assert cli("audit", "--json").json["findings"] == []


def test_a_veto_that_is_delivered_again_does_not_strike_the_next_winner():
    selector = bandit(grade=WEIGHTS)
    selector.reward(selector.select(task="t", id="first").id, signals={"reverted": 1})
    selector.reward("first", signals={"tests": 1})
    assert selector.reward("t", signals={"reverted": 1}).result == "unchanged"
    selector.reward(selector.select(task="t", id="second").id, signals={"tests": 1})
    with pytest.raises(Conflict, match="give that session's id: second"):
        selector.reward("t", signals={"reverted": 1})
    assert selector.reward("t", signals={"merged": 1}).grade == 1


def test_a_report_or_a_correction_of_the_cost_keeps_the_signals():
    selector = picked()
    selector.reward("s", signals={"tests": 1})
    selector.finish("s", cost=3)
    assert selector.status().arms[A].spend == 3
    selector.reward("s", 1, cost=2, amend=True)
    assert (selector.reward("s", signals={"merged": 0}).grade, selector.status().arms[A].spend) == (0.625, 2)


def test_an_observation_may_be_repeated_after_a_signal():
    selector = bandit(grade=WEIGHTS)
    selector.observe(A, 1, id="s"), selector.reward("s", signals={"review": 0})
    assert selector.observe(A, 1, id="s").result == "unchanged"


def test_importing_a_session_again_keeps_its_veto(state, cli, tmp_path):
    with (state / "selector.toml").open("a") as file:
        file.write('\n[grade]\nreverted = "veto"\n')
    for cost in ("", "2"):
        (tmp_path / "rows.csv").write_text(f"id,arm,grade,cost\ns,{A},1,{cost}\n")
        cli("import", tmp_path / "rows.csv")
        assert cost or cli("reward", "s", "--signal", "reverted=1")
    view = cli("status", "--json").json["arms"][A]
    assert (view["lifetime_mean"], view["spend"]) == (0, 2)
