"""Replicas as direct callers, which take the same path as a daemon's writer and start far sooner."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from selector import Conflict, Selector, TryLater
from selector.client.transport import LocalTransport
from selector.daemon.audits import Auditor
from selector.daemon.worker import Worker
from selector.operations.grades import Observe
from selector.operations.recover import Recover
from selector.operations.select import Select
from selector.service.root import Root
from tests.support import ARMS, published


def test_select_on_one_and_reward_on_another(pair):
    one, other = map(Selector.open, pair)
    decision = one.select(id="night")
    assert other.select(id="night") == decision
    assert other.reward("night", 0.7).arms[decision.arm].after.alpha == 1.7
    with pytest.raises(Conflict):
        one.reward("night", 0.2)
    one.status()
    assert published(pair[0]) == published(pair[1])
    assert not any((folder / "ledger.db").exists() for folder in pair)


def test_a_request_key_counts_once_across_replicas(pair):
    body = json.dumps({"key": "k", "arms": [ARMS[0]], "grade": 1}).encode()
    first, second = (json.loads(LocalTransport(folder, None).send("observe", body)) for folder in pair)
    assert (second, published(pair[1])["sessions"]) == (first, 1)


def test_forced_picks_and_rests_hold_across_replicas(pair, cli):
    cli("--state", pair[0], "explore", ARMS[2], "--sessions", 3)
    cli("--state", pair[1], "arms", "block", ARMS[0], "--until", "1h")

    def pick(folder):
        with Selector.open(folder) as selector:
            return [selector.select() for _ in range(20)]

    with ThreadPoolExecutor() as pool:
        decisions = [decision for some in pool.map(pick, pair) for decision in some]
    assert [decision.arm for decision in decisions if decision.forced] == [ARMS[2]] * 3
    assert ARMS[0] not in {decision.arm for decision in decisions}


def test_budget_and_beliefs_take_in_what_another_replica_did(replica):
    folders = replica("one", arms=ARMS, budget={"daily": 10}), replica("other")
    with Selector.open(folders[0]) as one, Selector.open(folders[1]) as other:
        one.select()
        for number in range(9):
            (one, other)[number > 2].observe(ARMS[number % 3], number / 9, cost=1)
        assert one.status().arms == Selector.open(replica("fresh")).status().arms
        other.observe(ARMS[0], 1, cost=5)
        with pytest.raises(TryLater, match="budget"):
            one.select()


def test_a_breaker_counts_the_failures_of_every_replica_and_a_rate_limit_rests_the_whole_pool(replica):
    settings = {"arms": ARMS, "breaker": {"failures": 2}, "pools": {"plan": {"members": ARMS[1:]}}}
    one, other = Selector.open(replica("one", **settings)), Selector.open(replica("other"))
    for selector in (one, other):
        selector.void(selector.select(only=ARMS[0]).id, "crash")
    one.void(other.select(only=ARMS[1]).id, "rate-limit", until="1h")
    for selector in (one, other):
        with pytest.raises(TryLater, match="no arm is available"):
            selector.select()


def test_a_new_replica_needs_only_the_url_and_finds_named_bandits(database, home, cli, monkeypatch):
    monkeypatch.setenv("SELECTOR_LEDGER", database.url)
    assert "no bandit" in cli("status", status=2).err
    cli("--bandit", "lessons", "init", "--arm", "a")
    new = home.with_name("new")
    assert "already a bandit" in cli("--state", new, "--bandit", "lessons", "init", "--arm", "b", status=2).err
    ran = cli("--state", new, "--bandit", "lessons", "select", "--json")
    assert (ran.json["arm"], ran.err) == ("a", "")
    monkeypatch.delenv("SELECTOR_LEDGER")
    for command in (["select"], ["recover", "--from", "json"], ["backup", home.with_name("copy")]):
        assert "SELECTOR_LEDGER" in cli("--bandit", "lessons", *command, status=74).err
    assert not (home / "lessons/ledger.db").exists()


def test_init_fills_in_a_file_that_only_names_the_ledger(replica, cli):
    folder = replica("one")
    cli("--state", folder, "init", "--arm", "a")
    assert list(Selector.open(replica("other")).status().arms) == ["a"]


def test_a_lost_connection_or_answer_costs_nothing(pair, replica, database, link):
    with Selector.open(replica("far", database.url_at(link.folder)), timeout=10) as far:
        far.status()
        link.cut()
        far.observe(ARMS[0], 1)
        link.lose_answer()
        far.observe(ARMS[0], 0)
        assert (link.answers_lost, far.status().arms[ARMS[0]].rewards) == (1, 2)


def test_an_outage_is_try_later(pair, replica, database, link, cli):
    link.refusing = True
    folder = replica("far", database.url_at(link.folder))
    assert "does not answer" in cli("--state", folder, "--timeout", 0, "select", status=75).err


def test_a_database_that_went_back_in_time_stops_the_replica_until_it_chooses(pair, database, cli):
    cli("--state", pair[0], "observe", ARMS[0], 1)
    database.execute("DELETE FROM selector_events WHERE seq > 1")
    assert "older than bandit.json" in cli("--state", pair[0], "select", status=74).err
    assert "others share" in cli("--state", pair[0], "recover", "--from", "json", status=2).err
    assert "lost: 1 grade" in cli("--state", pair[0], "recover", "--from", "ledger").out
    database.execute("DELETE FROM selector_events")
    database.execute("DELETE FROM selector_bandits")
    assert "does not hold the bandit" in cli("--state", pair[0], "select", status=74).err


def test_import_long_reads_report_and_backup_work(pair, database, cli, tmp_path):
    (tmp_path / "past.csv").write_text("id,arm,grade\n" + "".join(f"s{n},{ARMS[n % 3]},0.5\n" for n in range(250)))
    cli("--state", pair[0], "import", tmp_path / "past.csv")
    for command in (["log"], ["plateau"], ["report", "-o", tmp_path / "report.html"], ["backup", tmp_path / "copy"]):
        assert cli("--state", pair[1], *command).err == ""
    assert published(tmp_path / "copy") == published(pair[1])
    assert cli("--state", tmp_path / "copy", "status", "--json").json["sessions"] == 250
    assert "postgres" not in (tmp_path / "copy/selector.toml").read_text()

    def mismatches():
        return [each for each in Selector.open(pair[1]).audit().findings if each.check == "ledger-mismatch"]

    assert mismatches() == []
    database.execute("UPDATE selector_events SET body = replace(body, '0.5,', '0.9,') WHERE session = 's7'")
    assert [each.arm for each in mismatches()] == [ARMS[1]]


def test_a_due_audit_runs_once_and_is_announced_once_even_if_its_commit_gets_no_answer(replica, database, link):
    url, notices = database.url_at(link.folder), []
    folders = [replica("0", url, arms=ARMS, audit={"schedule": "1h"}), replica("1", url), replica("2", url)]
    Selector.open(folders[0]).status()
    database.execute("UPDATE selector_events SET body = jsonb_set(body::jsonb, '{at}', '1000')::text")
    database.execute("UPDATE selector_bandits SET crc = 0")
    (folders[0] / "bandit.json").unlink()
    workers = [Worker(Root(folder, notices.append)) for folder in folders]
    for worker in workers:
        worker.start()
        worker.submit(None, None).result()
    link.lose_answer(b'"type":"audited"')
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda worker: Auditor(worker).run_due(), workers * 2))
    for worker in workers:
        worker.maintain()
        worker.stop()
        worker.root.close()
    assert (link.answers_lost, len(notices), len(Selector.open(folders[1]).reports().reports)) == (1, 1, 1)


@pytest.fixture
def live(replica, database, link):
    """A folder that stays open, as a daemon's does, with one grade in its bandit.json."""
    root = Root(replica("live", database.url_at(link.folder), arms=ARMS), lambda notice: None)
    folder = root.folder(None)
    folder.run([Observe(1.0, ARMS[:1])])
    folder.publish()
    yield folder
    root.close()


@pytest.mark.parametrize("written_over", [0, 3])
@pytest.mark.parametrize("cut", [False, True])
def test_a_replica_in_use_stops_when_the_database_loses_its_last_grade(
    live, replica, database, link, cut, written_over
):
    """A restore leaves connections open, and a failover cuts them. Either may come before bandit.json is written."""
    live.run([Observe(1.0, ARMS[:1])])
    kept = published(live.path)["last_event"]["seq"]
    database.execute(f"DELETE FROM selector_events WHERE seq > {kept}")
    if cut:
        link.cut()
    with Selector.open(replica("unaware")) as unaware:
        for _ in range(written_over):
            unaware.observe(ARMS[1], 0)
    for _ in range(2):
        live.publish()
        assert "`selector recover --from ledger`" in str(live.run([Observe(1.0, ARMS[:1])])[0])
    assert published(live.path)["arms"][ARMS[1]]["rewards"] == 0
    assert "lost: " in live.run([Recover("ledger")])[0].changes[-1]
    live.run([Observe(1.0, ARMS[:1])])
    assert Selector.open(replica("fresh")).status().sessions == 2 + written_over


def test_a_snapshot_whose_events_are_not_restored_yet_is_no_bandit(pair, database, cli):
    database.execute("DELETE FROM selector_events")
    assert "does not hold the bandit" in cli("--state", pair[0], "select", status=74).err


def test_one_fast_clock_does_not_move_the_fleets_time(live, replica, monkeypatch):
    live.run([Select()])
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda real=time.time: real() + 400 * 86400)
        assert "ahead of PostgreSQL's" in live.run([Observe(1.0, ARMS[:1])])[0].warnings[0]
        with live.sole_auditor() as ours:
            assert not ours
    assert live.run([Observe(1.0, ARMS[:1])])[0].warnings == []
    status = Selector.open(replica("other")).status()
    assert (status.pending, status.sessions, status.warnings) == (1, 3, [])


def test_a_replica_that_saw_none_of_the_lost_events_hears_of_them(pair, database, cli):
    with Selector.open(pair[1]) as unaware:
        assert unaware.status().warnings == []
        cli("--state", pair[0], "observe", ARMS[0], 1)
        database.execute("DELETE FROM selector_events WHERE seq > 1")
        cli("--state", pair[0], "status", status=74)
        assert str(pair[0]) in unaware.status().warnings[0]
        assert "went back in time" in cli("--state", pair[1], "status").err
        cli("--state", pair[0], "recover", "--from", "ledger")
        assert unaware.status().warnings == []


def test_a_replica_notices_that_a_dump_was_loaded_whether_or_not_it_stayed_connected(pair, database, cli):
    with Selector.open(pair[1]) as connected:
        connected.status()
        database.execute(
            "CREATE TEMP TABLE dump AS TABLE selector_events; TRUNCATE selector_events;"
            " INSERT INTO selector_events TABLE dump"
        )
        assert "may have gone back in time" in connected.status().warnings[0]
        assert connected.status().warnings == []
    assert "may have gone back in time" in cli("--state", pair[0], "status").err
    assert cli("--state", pair[0], "status").err == ""
