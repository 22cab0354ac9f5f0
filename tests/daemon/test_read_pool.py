import os
import signal
from pathlib import Path

import pytest

from selector import Selector, StorageFailed
from selector.daemon.read_pool import Readers
from selector.operations.plateau import GetPlateau
from selector.service.root import Root
from tests.support import ARMS, ask, wait_until


def helpers(daemon):
    lists = Path(f"/proc/{daemon.process.pid}/task").glob("*/children")
    return [int(pid) for children in lists for pid in children.read_text().split()]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_long_reads_share_one_helper_of_low_priority_which_ends_with_the_daemon(state, start_daemon, how):
    daemon, selector = start_daemon(state), Selector.open(state)
    for sessions in (1, 2):
        selector.observe(ARMS[0], 1)
        assert len(selector.log(type="graded").events) == sessions
    [helper] = helpers(daemon)
    assert os.getpriority(os.PRIO_PROCESS, helper) == min(os.getpriority(os.PRIO_PROCESS, 0) + 5, 19)
    assert not daemon.logged("reader-failed")
    daemon.stop(how)
    wait_until(lambda: has_ended(helper), "the helper has ended")


def test_a_read_is_answered_though_its_helper_was_killed(state, start_daemon):
    daemon = start_daemon(state)
    first = ask(state, "GET", "/v1/log")
    [helper] = helpers(daemon)
    os.kill(helper, signal.SIGKILL)
    assert [ask(state, "GET", "/v1/log").json for _ in range(2)] == [first.json] * 2
    assert len(daemon.logged("reader-failed")) == 1
    assert helpers(daemon) not in ([], [helper])


def test_a_long_read_carries_the_warnings_of_the_writer(state, start_daemon):
    start_daemon(state)
    (state / "selector.toml").write_text("arms = [")
    [warning] = ask(state, "GET", "/v1/log").json["warnings"]
    assert "not valid TOML" in warning


def test_an_error_keeps_its_kind_on_the_way_from_the_helper(state):
    root = Root(state, lambda notice: None)
    root.folder(None)
    (state / "ledger.db").write_bytes(b"not a ledger" * 100)
    readers = Readers(root)
    with pytest.raises(StorageFailed, match="is damaged"):
        readers.read(None, GetPlateau())
    readers.close()


def test_a_helper_reads_a_shared_ledger_that_only_the_environment_names(pair, database, start_daemon):
    folder = pair[0].with_name("new")
    daemon, selector = start_daemon(folder, env={"SELECTOR_LEDGER": database.url}), Selector.open(folder)
    Selector.open(pair[0]).observe(ARMS[0], 1, id="elsewhere")
    assert len(selector.log(id="elsewhere").events) == 1
    assert "ledger-mismatch" not in [finding.check for finding in selector.audit().findings]
    assert ask(folder, "GET", "/v1/overview").json["status"]["sessions"] == 1
    assert (len(helpers(daemon)), daemon.logged("reader-failed")) == (1, [])
