import time
from contextlib import closing
from types import SimpleNamespace

from selector import StorageFailed
from selector.daemon.audits import Auditor
from selector.operations.settings import configure
from selector.service.bandit import Bandit
from selector.service.creation import init
from selector.store import settings_file, sqlite
from tests.bandits import DAY
from tests.hooks import HANG, NOTE_CALLS, calls, misconfigure, sleeps, told, webhook
from tests.support import ARMS, Clock, ask, wait_until


def made_ago(root, name, seconds, **audit):
    folder = init(root, name, {"arms": ARMS})
    misconfigure(folder, **audit)
    sqlite.create(folder / "ledger.db")
    path = folder / "selector.toml"
    with (
        closing(sqlite.SqliteLedger(folder / "ledger.db")) as ledger,
        Bandit(ledger, clock=Clock(time.time() - seconds)).transaction() as tx,
    ):
        configure(tx, settings_file.parse(path, path.read_bytes()), "file")
    return folder


def audits(daemon, name):
    return sum(entry["bandit"] == name for entry in daemon.logged("audited"))


def test_an_audit_that_fell_due_while_it_was_down_runs_once_at_start(home, start_daemon):
    made_ago(home, "daily", 5 * DAY)
    made_ago(home, "cron", 5 * DAY, schedule=f"0 {(time.gmtime().tm_hour + 12) % 24} * * *")
    made_ago(home, "not-due", DAY / 2)
    made_ago(home, "off", 5 * DAY, schedule="off")
    made_ago(home, "tick", 5 * DAY, schedule="0.1s")
    for expected in ([1, 1, 0, 0], [0, 0, 0, 0]):
        daemon = start_daemon(home, env={"TZ": "CET-1CEST"})  # a zone that only the C library reads
        wait_until(lambda up=daemon: audits(up, "tick") >= 2, "it has looked at every bandit twice")
        assert daemon.stop() == 0
        assert [audits(daemon, name) for name in ("daily", "cron", "not-due", "off")] == expected


def test_scheduled_audits_log_and_tell_of_a_finding_once_and_again_when_it_clears(served, cli):
    with webhook() as server:
        misconfigure(served.folder, schedule="0.1s", command=NOTE_CALLS, webhook=f"{server.url}/200")
        cli("silence", "settings-changed", "--reason", "meant", "--until", "1d")
        wait_until(lambda: audits(served.daemon, served.name) >= 2, "two audits have run")
        cli("rebuild", "--decay", "per-arm", "--apply")
        wait_until(lambda: ("cleared", "decay-scope") in told(server.bodies), "the webhook hears that it cleared")
        assert calls(served.folder) == server.bodies
        misconfigure(served.folder, schedule="off")
        cli("status")
    assert [change for change, check in told(server.bodies) if check == "decay-scope"] == ["raised", "cleared"]
    for event in ("finding-raised", "finding-cleared"):
        entries = [entry for entry in served.daemon.logged(event) if entry["bandit"] == served.name]
        assert [entry["check"] for entry in entries].count("decay-scope") == 1


def test_a_hook_that_hangs_holds_up_neither_selections_nor_the_stop_and_is_not_left_running(home, start_daemon):
    made_ago(home, None, 2 * DAY, command=HANG, hook_timeout="1h")
    daemon = start_daemon(home)
    wait_until(lambda: sleeps(home), "the hook hangs")
    assert ask(home, "POST", "/v1/select").status == 200
    assert sleeps(home)
    assert daemon.stop() == 0
    assert daemon.logged("hook-failed")
    wait_until(lambda: not sleeps(home), "the hook's child has ended", seconds=5)


def test_a_failed_audit_is_tried_again_after_its_pause_though_the_clock_went_back(monkeypatch):
    folders = {None: SimpleNamespace(timetables={"audit": ("1h", 0.0)})}
    auditor, tries = Auditor(SimpleNamespace(root=SimpleNamespace(folders=folders))), []

    def fail(*_):
        tries.append(None)
        raise StorageFailed("no space")

    monkeypatch.setattr(auditor, "_run", fail)
    monkeypatch.setattr("selector.daemon.audits.log", SimpleNamespace(error=lambda *_, **__: None))
    for wall, steady in ((400 * DAY, 0.0), (DAY, 1.0), (DAY, 601.0)):
        clocks = SimpleNamespace(time=Clock(wall), monotonic=Clock(steady))
        monkeypatch.setattr("selector.daemon.audits.time", clocks)
        auditor.run_due()
    assert len(tries) == 2
