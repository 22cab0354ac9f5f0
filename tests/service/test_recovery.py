import json
import shutil

import pytest

from selector import Selector, StorageFailed
from tests.support import ARMS, REPO, published, wait_until

A, B, C = ARMS


def figures(arms):
    def cell(view):
        return round(view["alpha"], 12), round(view["beta"], 12), view["rewards"]

    return {
        name: (cell(view), view["state"], view["selections"], {key: cell(c) for key, c in view["contexts"].items()})
        for name, view in arms.items()
    }


@pytest.fixture
def older(state, cli, tmp_path):
    """A copy of the ledger from two grades ago."""
    cli("observe", A, 0.9, "--context", "category=code")
    shutil.copy(state / "ledger.db", tmp_path / "older.db")
    cli("observe", B, 0.2)
    cli("observe", C, 0.6, "--cost", 2)
    cli("arms", "bar", C, "--context", "category=docs")
    cli("arms", "retire", C)
    cli("arms", "alias", "opus", A)
    cli("select")
    return tmp_path / "older.db"


HARMS = {
    "missing": lambda ledger, older: ledger.unlink(),
    "empty": lambda ledger, older: ledger.write_bytes(b""),
    "overwritten": lambda ledger, older: ledger.write_bytes(b"not a database" * 999),
    "cut": lambda ledger, older: ledger.write_bytes(ledger.read_bytes()[:6000]),
    "older": lambda ledger, older: shutil.copy(older, ledger),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_bad_ledger_stops_everything_until_the_posteriors_are_recovered(state, older, cli, harm, tmp_path):
    before = published(state)
    HARMS[harm](state / "ledger.db", older)
    for call in (["status"], ["select"], ["observe", A, 1], ["arms", "add", "x"], ["backup", tmp_path / "copy"]):
        assert "recover --from json" in cli(*call, status=74).err
    assert published(state) == before
    said = cli("recover", "--from", "json").out
    assert "3 graded sessions" in said
    assert "1 pending decision" in said
    after = cli("status", "--json").json
    assert figures(after["arms"]) == figures(before["arms"])
    assert (after["aliases"], after["limits"], after["warnings"]) == (before["aliases"], before["limits"], [])
    assert len(list(state.glob("ledger.db.replaced-*Z"))) == (harm != "missing")
    assert [json.loads(kept.read_text()) for kept in state.glob("bandit.json.replaced-*")] == [before]
    cli("observe", "opus", 1)
    assert published(state)["arms"][A]["alpha"] == pytest.approx(1 + 0.9 * 0.997 + 1)


def test_recovering_from_an_older_ledger_says_which_grades_are_lost(state, older, cli):
    shutil.copy(older, state / "ledger.db")
    said = cli("recover", "--from", "ledger").out
    assert f"lost: 1 grade of {B}" in said
    assert f"lost: 1 grade of {C}" in said
    assert published(state)["sessions"] == 1


def test_recover_refuses_a_source_that_is_gone(state, older, cli):
    (state / "ledger.db").unlink()
    assert "use --from json" in cli("recover", "--from", "ledger", status=2).err
    (state / "bandit.json").write_text("{")
    assert "restore a backup" in cli("recover", "--from", "json", status=2).err
    cli("select", status=74)
    assert not (state / "ledger.db").exists()


@pytest.mark.parametrize("source", ["json", "ledger"])
def test_recover_leaves_a_sound_bandit_alone(state, older, cli, source):
    before = cli("log", "--json").json
    assert "nothing to recover" in cli("recover", "--from", source).err
    assert cli("log", "--json").json == before


def test_bandit_json_alone_restores_the_bandit(state, older, cli):
    before = published(state)
    (state / "ledger.db").unlink()
    (state / "selector.toml").unlink()
    cli("recover", "--from", "json")
    assert figures(published(state)["arms"]) == figures(before["arms"])
    assert cli("status", "--json").json["warnings"] == []


@pytest.mark.parametrize("stale", [None, "older"])
def test_a_missing_or_older_bandit_json_is_brought_up_to_date(state, cli, stale):
    path = state / "bandit.json"
    cli("observe", A, 1)
    first = path.read_bytes()
    cli("observe", A, 0)
    latest = path.read_bytes()
    path.write_bytes(first) if stale else path.unlink()
    assert cli("status").err == ""
    assert path.read_bytes() == latest


def test_the_set_aside_warning_comes_even_with_a_refused_call(state, older, cli):
    (state / "bandit.json").write_text("")
    assert "set aside" in cli("reward", "unknown", 1, status=2).err


def test_deleting_both_files_under_an_open_bandit_does_not_start_it_afresh(state):
    with Selector.open(state) as selector:
        selector.observe(A, 1)
        (state / "ledger.db").unlink()
        (state / "bandit.json").unlink()
        with pytest.raises(StorageFailed, match="recover"):
            selector.observe(A, 1)
        selector.recover("json")
        assert selector.status().arms[A].alpha == 2


def test_a_ledger_deleted_under_the_daemon_is_recovered_through_it(served, cli):
    cli("observe", A, 1)
    (served.folder / "ledger.db").unlink()
    cli("observe", A, 1, status=74)
    cli("--state", served.root, "--bandit", served.name, "log", status=74)
    assert Selector.open(served.root).status().sessions == 0, "the other bandits are still served"
    cli("recover", "--from", "json")
    cli("observe", B, 1)
    wait_until(lambda: (served.folder / "bandit.json").exists() and published(served.folder)["sessions"] == 2, "both")


@pytest.fixture
def restrained(state, cli):
    with (state / "selector.toml").open("a") as settings:
        settings.write(f'[budget]\ndaily = 10\n[pools.plan]\nmembers = ["{A}"]\nsessions = 5\n')
    cli("observe", A, 1, "--cost", 12)
    cli("arms", "block", B, "--for", "2h")
    cli("explore", C, "--sessions", 4)
    cli("silence", "clock-ahead", "--reason", "known", "--until", "1d")
    return published(state)["standing"]


def test_recovering_from_json_keeps_what_restrains_the_bandit(state, restrained, cli):
    (state / "ledger.db").unlink()
    said = cli("recover", "--from", "json").out
    for kept in ("$12.00 of spend", f"the block on {B}", "the latest use of the pool plan", "the silence", "the order"):
        assert f"kept {kept}" in said
    assert published(state)["standing"] == restrained
    assert "budget" in cli("select", status=75).err
    cli("rebuild", "--apply")
    assert published(state)["standing"] == restrained


def test_recovering_without_the_settings_names_the_pool_that_goes(state, restrained, cli):
    (state / "ledger.db").unlink()
    (state / "selector.toml").unlink()
    said = cli("recover", "--from", "json").out
    assert "lost: the latest use of the pool plan" in said
    assert "any budget, pool or guardrail" in said


def test_a_bandit_json_of_an_earlier_release_names_what_it_lacks(home, cli):
    home.mkdir()
    shutil.copy(REPO / "tests/fixtures/format-1/bandit.json", home)
    assert "lost: the spend that budgets count, blocks" in cli("recover", "--from", "json").out
