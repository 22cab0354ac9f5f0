"""A clock that is a year ahead for a while."""

import time
from contextlib import closing, contextmanager

import pytest

from selector import Refused, Selector, TryLater
from selector.service.creation import init
from selector.store.sqlite import SqliteLedger
from tests.bandits import DAY, RULES, A, B, close, every_scope
from tests.support import ARMS

YEAR = 365 * DAY


@pytest.fixture
def ahead(monkeypatch):
    real, offsets = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(offsets))

    @contextmanager
    def by(seconds):
        offsets.append(seconds)
        yield
        offsets.clear()

    return by


def events(root):
    with closing(SqliteLedger(root / "ledger.db", read_only=True)) as ledger:
        return list(ledger.events())


@pytest.mark.parametrize(
    "line",
    [
        *("status", "log", "explain s", "audit", "plateau", "summary", "rate", "arms", "export --format csv"),
        *("rebuild", "amend --harness codex --grade 0", "run --dry-run -- true", "report -o -", "backup copy"),
    ],
)
def test_a_read_or_a_preview_writes_nothing(cli, state, ahead, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("select", "--id", "s")
    before = events(state)
    with ahead(YEAR):
        cli(*line.split())
    assert events(state) == before


def test_a_read_shows_an_overdue_session_as_expired_and_takes_in_an_edit_at_the_ledgers_own_time(cli, state, ahead):
    cli("select", "--id", "s")
    with (state / "selector.toml").open("a") as file:
        file.write("[budget]\ndaily = 10\n")
    with ahead(YEAR):
        assert cli("status", "--json").json["pending"] == 0
        assert cli("explain", "s", "--json").json["session"]["standing"] == "expired"
    status = cli("status", "--json").json
    assert (status["pending"], status["budgets"][0]["limit"], status["warnings"]) == (1, 10, [])


@every_scope
def test_after_writes_the_audit_names_the_way_back_which_keeps_every_grade(cli, home, ahead, scope):
    def history(name, jump):
        init(home, name, {"arms": ARMS, "decay": RULES[scope], "budget": {"daily": 10}})
        selector = Selector.open(home, bandit=name)
        selector.observe(A, 0.9, cost=1)
        selector.select(id="early", only=A)
        with ahead(jump):
            selector.select(id="late", only=B)
            selector.reward("late", 0.2, cost=10)
            selector.block(A, "2h")
            selector.rebuild(apply=True)
        selector.reward("early", 0.7, cost=1)
        selector.reward("late", 0.4, amend=True)
        return selector

    right = history("right", 0)
    with history("wrong", YEAR) as wrong:  # it keeps its state in memory meanwhile
        with ahead(3 * DAY), pytest.raises(TryLater, match="recover --from clock"):
            wrong.select()
        finding = wrong.audit().findings[0]
        assert (finding.check, finding.fix) == ("clock-ahead", "selector recover --from clock")
        assert "1 session expired" in cli("--bandit", "wrong", "recover", "--from", "clock").out
        for each in (right, wrong):
            each.reward("late", 0.5, amend=True)
        for arm, view in wrong.status().arms.items():
            expected = right.status().arms[arm]
            assert (view.alpha, view.beta, view.spend) == pytest.approx(
                (expected.alpha, expected.beta, expected.spend), 1e-4
            )
        assert (wrong.status().warnings, wrong.audit().findings) == (right.status().warnings, right.audit().findings)
        assert wrong.summary().period.dollars.total == close(12)
        with ahead(3 * DAY):
            assert wrong.select(only=A).arm == A
    assert len(list((home / "wrong").glob("ledger.db.replaced-*"))) == 1


def test_a_bandit_that_was_made_in_the_future_comes_back_to_now(cli, state, ahead):
    with ahead(YEAR):
        cli("observe", A, 1)
    cli("recover", "--from", "clock")
    assert max(event.at for event in events(state)) <= time.time()
    assert "nothing to recover" in cli("recover", "--from", "clock").err


def test_a_clock_that_is_plainly_behind_is_not_trusted(state, ahead):
    Selector.open(state).observe(A, 1)
    before = events(state)
    with ahead(-50 * YEAR), pytest.raises(Refused, match="cannot be right"):
        Selector.open(state).recover("clock")
    assert events(state) == before


@pytest.mark.parametrize(
    ("begins", "first", "then"), [("ahead", "time", "time"), ("before", "none", "time"), ("before", "time", "none")]
)
def test_grades_keep_their_weight_whenever_the_bandit_and_its_time_decay_began(
    cli, home, ahead, tmp_path, begins, first, then
):
    (tmp_path / "past.csv").write_text(f"id,arm,grade\npast,{A},0.8\n")

    def history(name, jump):
        with ahead(jump * (begins == "ahead")):
            init(home, name, {"arms": ARMS, "decay": RULES[first]})
            (selector := Selector.open(home, bandit=name)).select(id="early", only=A)
        with ahead(jump):
            selector.observe(B, 0.3, id="first")
            selector.set_decay(**{"scope": "none"} if then == "none" else RULES[then])
            selector.add_arms("x:y")
            cli("--bandit", name, "import", tmp_path / "past.csv")
            selector.reward("early", 0.9)
            selector.observe("x:y", 1, id="new")
            selector.reward("past", 0.6, amend=True)
        selector.recover("clock")
        yield [value for view in selector.status().arms.values() for value in (view.alpha, view.beta)]
        for session in ("first", "early", "new", "past"):
            selector.reward(session, 0.1, amend=True)
        yield [value for view in selector.status().arms.values() for value in (view.alpha, view.beta)]

    for right, wrong in zip(list(history("right", 0)), history("wrong", YEAR), strict=True):
        assert wrong == pytest.approx(right, 1e-4)


def test_the_spend_and_the_blocks_that_a_new_ledger_took_over_come_back_too(home, ahead):
    init(home, None, {"arms": ARMS, "budget": {"daily": 10}})
    selector = Selector.open(home)
    with ahead(YEAR):
        selector.observe(A, 1, cost=4)
        selector.block(A, "2h")
        (home / "ledger.db").unlink()
        selector.recover("json")
    selector.recover("clock")
    assert selector.status().budgets[0].spent == 4
    with pytest.raises(TryLater):
        selector.select(only=A)
    with ahead(DAY):
        assert selector.select(only=A).arm == A
