import pytest

from selector.base.errors import TryLater
from selector.operations.endings import Receipt
from selector.service.creation import init
from tests.bandits import bandit

A, B = ARMS = ["codex:gpt-5.4", "claude-code:opus"]
GUARDS = {"arms": ARMS, "limits": {B: {"never": {"repo": ["payments"]}}}, "metrics": {"harm": {"max": 0.05}}}


def limited(side, value):
    return bandit(arms=ARMS, limits={B: {side: {"repo": [value]}}})


@pytest.mark.parametrize("side", ["only", "never"])
@pytest.mark.parametrize(
    ("named", "sent"),
    [
        *(("payments", each) for each in ("Payments", "\uff50ayments", "pay ments", "payments\u200b", "páyments")),
        *(("payments", each) for each in ("payment", "paymnets", "p\u0430yments", "git@host:acme/payments.git")),
        ("payments, billing", "billing"),
        ("payments-*", "payments-api"),
        ("3.0", 3.0),
        ("True", True),
    ],
)
def test_a_select_warns_of_a_value_that_nearly_matches(side, named, sent):
    (warning,) = limited(side, named).select({"repo": sent}).warnings
    assert repr(named) in warning
    assert B in warning


@pytest.mark.parametrize(
    ("named", "sent"),
    [("web", "web"), ("web", "web-api"), ("team-a", "team-b"), ("app-1", "app-2"), ("c", "c++"), ("1.10", "11.0")],
)
def test_another_value_draws_no_warning(named, sent):
    assert not limited("never", named).select({"repo": sent}).warnings


@pytest.mark.parametrize("key", ["Repo", "repos", "repository"])
def test_a_key_that_nearly_matches_warns_unless_the_right_one_is_there_too(key):
    assert f"the context key {key!r} is not 'repo'" in bandit(**GUARDS).select({key: "payments"}).warnings[0]
    assert not bandit(**GUARDS).select({key: "x", "repo": "web"}).warnings


def test_two_similar_values_that_are_both_in_use_stop_warning_but_another_case_does_not():
    selector = limited("never", "client")
    for value in ["client", *["clients", "Client"] * 10]:
        selector.observe(A, 1, context={"repo": value})
    assert not selector.select({"repo": "clients"}).warnings
    assert selector.select({"repo": "Client"}).warnings


def test_a_select_that_a_near_miss_leaves_without_arms_says_so():
    with pytest.raises(TryLater, match="'Docs' is not 'docs'"):
        limited("only", "docs").select({"repo": "Docs"}, only=B)


def test_every_call_that_carries_a_near_miss_warns(cli, home, tmp_path):
    init(home, None, GUARDS)
    (table := tmp_path / "past.csv").write_text(f"id,arm,grade,context.repo,metrics.Harm\np,{A},1,Payments,1\n")
    both = ("--context", "repo=Payments", "--metric", "Harm=1")
    cli("select", "--id", "one")
    calls = [("import", table, "--dry-run"), ("import", table), ("observe", A, 1, *both), ("reward", "one", 1, *both)]
    for words in (*calls, ("status",)):
        said = cli(*words).err
        assert said.count("'Payments' is not 'payments'") == said.count("'Harm' is not 'harm'") == 1


def test_finish_warns_of_a_metric_that_a_pool_would_count():
    selector = bandit(arms=ARMS, pools={"plus": {"members": ["codex"], "tokens": 1e6}})
    receipt = selector._call("finish", Receipt, id=selector.select().id, metrics={"Tokens": 5})
    assert "'Tokens' is not 'tokens'" in receipt.warnings[0]


@pytest.mark.parametrize("key", ["codex:gpt-5.4", "gtp-5.4", "azure/gpt-5.4"])
def test_a_price_that_nearly_names_a_model_warns(key):
    assert "did you mean 'gpt-5.4'?" in bandit(arms=ARMS, prices={key: 0}).status().warnings[0]


def test_prices_of_an_arms_model_its_family_and_a_side_model_do_not():
    prices = dict.fromkeys(("GPT-5.4", "claude-opus-4-7", "claude-haiku-4-5", "gpt-5.4-mini"), 0)
    assert not bandit(arms=ARMS, prices=prices).status().warnings


def test_settings_that_are_left_with_nothing_warn():
    selector = bandit(arms=ARMS, pools={"plus": ["codex"]}, ladder={"pin": ARMS}, metrics={"harm": {}})
    said = " ".join(selector.retire_arms(A).warnings)
    assert all(each in said for each in ("'harm' under [metrics]", "the pool 'plus'", f"ladder.pin has {A}"))
