import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from selector.base import layout
from selector.service.lock import Lock
from tests.runner.stubs import FIXTURES
from tests.support import ARMS, published, wait_until

CLAUDE = ARMS[0]
FINISH = ["--exit-code", "0", "--transcript", str(FIXTURES / "claude-code-answer.out")]


@contextmanager
def unreachable(state):
    """As with a hung daemon: the lock is held, and nothing answers."""
    lock = Lock(state / layout.LOCK)
    assert lock.try_acquire()
    try:
        yield
    finally:
        lock.release()


@pytest.fixture
def kept(state, cli):
    """The file of a grade of 0.5 for session s1, which could not be delivered."""
    cli("select", "--id", "s1", "--only", CLAUDE)
    with unreachable(state):
        assert cli("finish", "s1", *FINISH, "--grade", 0.5, "--timeout", 0, "--json").json["result"] == "kept"
    (path,) = (state / "outbox.d").iterdir()
    return path


def rewards(cli, *place):
    return cli(*place, "status", "--json").json["arms"][CLAUDE]["rewards"]


def test_the_next_command_delivers_a_kept_grade_before_its_own_call(kept, cli):
    ran = cli("status", "--json")
    assert "delivered the kept ending of session s1: graded" in ran.err
    assert (ran.json["arms"][CLAUDE]["alpha"], ran.json["arms"][CLAUDE]["spend"]) == pytest.approx((1.5, 0.00315))
    assert not kept.parent.exists()


def test_a_grade_that_arrived_unacknowledged_counts_once_even_after_an_amendment(kept, cli, tmp_path):
    shutil.copytree(kept.parent, tmp_path / "copy")
    cli("reward", "s1", 0.9, "--amend")
    shutil.copytree(tmp_path / "copy", kept.parent)
    arm = cli("status", "--json").json["arms"][CLAUDE]
    assert (arm["rewards"], arm["alpha"], kept.exists()) == (1, pytest.approx(1.9), False)


def test_it_waits_while_the_bandit_stays_unreachable(kept, state, cli):
    with unreachable(state):
        assert "still waits" in cli("status", "--timeout", 0, status=75).err
    assert rewards(cli) == 1


def test_it_never_goes_to_another_bandit(kept, cli):
    cli("--bandit", "other", "init", "--arm", CLAUDE)
    cli("--bandit", "other", "select", "--id", "s1")
    assert (rewards(cli, "--bandit", "other"), kept.exists()) == (0, True)


def test_a_daemon_delivers_by_itself(kept, state, start_daemon):
    start_daemon(state)
    wait_until(lambda: published(state)["arms"][CLAUDE]["rewards"] == 1, "the daemon has the grade")
    wait_until(lambda: not kept.parent.exists(), "the outbox is gone")


def test_a_damaged_entry_is_reported_and_holds_up_no_other(kept, cli):
    kept.with_name("damaged.json").write_text("[")
    assert "cannot read the kept ending" in cli("status").err
    assert (rewards(cli), kept.with_name("damaged.json").exists()) == (1, True)


def test_a_refused_grade_is_kept_and_reported_and_never_sent_again(state, cli, run, on_path):
    meddler = 'selector void "$SELECTOR_ID" --reason cancelled'
    assert run("--id", "s1", "--only", CLAUDE, "--", "sh", "-c", meddler, status=1)["result"] == "refused"
    (path,) = (state / "outbox.d").iterdir()
    entry, cause = map(json.loads, path.read_text().splitlines())
    assert (entry["request"]["grade"], "already voided" in cause["refused"]) == (0.8, True)
    assert path.name in cli("select", "--id", "s1", "--only", CLAUDE).err
    assert rewards(cli) == 0


def test_a_kill_while_it_waits_for_the_bandit_loses_no_grade(state, cli, start):
    cli("select", "--id", "s1", "--only", CLAUDE)
    with unreachable(state):
        process = start("finish", "s1", *FINISH, "--reader", "claude-code", "--grade", "0.5")
        wait_until(lambda: list(state.glob("outbox.d/*.json")), "the grade is on disk")
        assert "outbox" not in cli("status", "--timeout", 0, status=75).err  # its sender still has it
        process.kill()
        process.wait()
    assert rewards(cli) == 1


def test_a_remote_daemon_that_dies_during_the_session_gets_the_grade_later(state, cli, start_daemon, monkeypatch):
    daemon = start_daemon(state, "--listen", "127.0.0.1:0")
    token, url, here = (state / "agent.token").read_text().strip(), daemon.url, Path("here").absolute()
    for name, value in {"STATE": here, "URL": url, "TOKEN": token}.items():
        monkeypatch.setenv(f"SELECTOR_{name}", str(value))
    session = ["--only", CLAUDE, "--grader", "echo 1", "--", "sh", "-c", f"kill -KILL {daemon.process.pid}"]
    assert cli("--timeout", 0.2, "run", "--json", *session).json["result"] == "kept"
    (path,) = (here / "outbox.d").iterdir()
    assert token not in path.read_text()

    start_daemon(state, "--listen", url.removeprefix("http://"))
    monkeypatch.setenv("SELECTOR_TOKEN", "mistyped")
    assert "still waits" in cli("status", status=2).err
    monkeypatch.setenv("SELECTOR_TOKEN", token)
    assert (rewards(cli), rewards(cli), path.exists()) == (1, 1, False)


def test_with_no_room_for_the_outbox_the_grade_is_sent_anyway_or_else_printed(state, cli):
    (state / "outbox.d").write_text("in the way")
    cli("select", "--id", "s1", "--only", CLAUDE)
    with unreachable(state):
        assert "selector reward s1 0.5" in cli("finish", "s1", *FINISH, "--grade", 0.5, "--timeout", 0, status=74).err
    cli("finish", "s1", *FINISH, "--grade", 0.5)
    assert rewards(cli) == 1


def test_an_export_has_the_kept_grade(kept, cli):
    assert json.loads(cli("export", "--format", "jsonl").out)["grade"] == 0.5


def test_an_import_does_not_take_the_place_of_the_kept_grade(kept, cli):
    Path("past.csv").write_text(f"id,arm,grade\ns1,{CLAUDE},1\n")
    assert (cli("import", "past.csv", "--json").json["known"], kept.parent.exists()) == (1, False)


def test_a_grade_never_goes_to_the_arm_that_has_taken_over_its_id(state, cli, run, on_path):
    watchdog = f"selector void s1 --reason cancelled; selector select --id s1 --exclude {CLAUDE}"
    report = run("--id", "s1", "--only", CLAUDE, "--", "sh", "-c", watchdog, status=1)
    assert "was selected again" in report["warnings"][-1]
    status = cli("status", "--json").json
    assert (report["result"], status["sessions"], status["pending"]) == ("refused", 0, 1)
