import json
import logging
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from selector import Selector
from selector.operations.table import OPERATIONS
from selector.service.creation import init
from tests.hooks import HANG, NOTE_CALLS, calls, misconfigure, sleeps, told, webhook
from tests.support import ARMS, ask, wait_until


def test_hooks_are_called_once_when_a_finding_is_raised_and_once_when_it_clears(state, cli):
    with webhook() as server:
        cli("status")
        misconfigure(state, command=NOTE_CALLS, webhook=f"{server.url}/204")
        cli("silence", "settings-changed", "--reason", "meant", "--until", "1d")
        cli("audit", status=1)
        assert calls(state) == server.bodies == []
        for _ in range(2):
            assert cli("audit", "--record", status=1).err == ""
        cli("rebuild", "--decay", "per-arm", "--apply")
        for _ in range(2):
            cli("audit", "--record")
    assert told(server.bodies) == [("raised", "decay-scope"), ("cleared", "decay-scope")]
    assert calls(state) == server.bodies
    assert server.bodies[0]["state"] == str(state)


@pytest.mark.parametrize(
    ("command", "path", "failures"),
    [
        ("sh -c 'echo no; exit 3'", "/500", ["exited with 3 ('no')", "failed (500)"]),
        ("./absent", "/302", ["could not be run", "failed (302)"]),
        (HANG, "/hang", ["was ended after 0.5 s", "audit.webhook"]),
    ],
)
def test_a_hook_that_fails_is_a_warning_and_the_report_is_kept(state, cli, command, path, failures):
    with webhook() as server:
        misconfigure(
            state, command=command, webhook=server.url + path, hook_timeout="0.5s" if command == HANG else "9s"
        )
        warnings = cli("audit", "--record", "--json", status=1).json["warnings"]
    assert [failure in warning for failure, warning in zip(failures, warnings[-2:], strict=True)] == [True, True]
    assert len(cli("audit", "--list", "--json").json["reports"]) == 1
    wait_until(lambda: not sleeps(state), "the hook's child has ended")


@pytest.mark.parametrize(
    ("variables", "proxied"),
    [
        ({"http_proxy": "http://{}"}, True),
        ({"http_proxy": "{}"}, True),
        ({"http_proxy": "http://{}", "no_proxy": "127.0.0.1"}, False),
        ({"all_proxy": "socks5://{}"}, False),
    ],
)
def test_a_webhook_goes_through_the_proxy_for_its_scheme(state, monkeypatch, variables, proxied):
    with webhook() as server, webhook() as proxy:
        for name, value in ({"http_proxy": "", "no_proxy": ""} | variables).items():
            monkeypatch.setenv(name, value.format(proxy.url.removeprefix("http://")))
        misconfigure(state, webhook=f"{server.url}/204")
        Selector.open(state).audit(record=True)
    assert (bool(proxy.bodies), bool(server.bodies)) == (proxied, not proxied)


def test_the_log_of_a_program_that_embeds_selector_does_not_show_the_webhook(state, caplog):
    with webhook() as server, caplog.at_level(logging.DEBUG):
        misconfigure(state, webhook=f"{server.url}/500/s3cret")
        Selector.open(state).audit(record=True)
    assert "failed (500)" in caplog.text
    assert "s3cret" not in caplog.text


def test_with_no_daemon_a_hook_runs_outside_the_lock(state):
    misconfigure(state, command=["sh", "-c", "touch started; until [ -e done ]; do sleep 0.02; done"])
    with ThreadPoolExecutor() as pool:
        audit = pool.submit(Selector.open(state).audit, record=True)
        wait_until((state / "started").exists, "the hook runs")
        assert Selector.open(state).select().arm in ARMS
        assert not audit.done()
        (state / "done").touch()


def reads(served):
    names = [name for name, operation in OPERATIONS.items() if operation.reads_only]
    paths = [f"/v1/{name}?bandit={served.name}" for name in names]
    return json.dumps([ask(served.daemon.url, "GET", path, token=served.token("agent")).json for path in paths])


def test_no_read_shows_a_hook(served):
    reads(served)
    misconfigure(served.folder, command="true s3cret", webhook="http://127.0.0.1/s3cret", schedule="off")
    shown = reads(served)
    assert "audit.webhook changed" in shown
    assert "s3cret" not in shown + served.daemon.log_path.read_text()


@pytest.mark.parametrize(
    "lines",
    [
        "[audit]\nwebhook = http://127.0.0.1/s3cret",
        "[audit]\nwebhook = ['s3cret']",
        "[audit]\ncommand = ['notify', 's3cret', 5]",
        "[audit]\ncommand = [\n  'notify',\n  s3cret,\n]",
        "audit = { command = s3cret }",
        "audit = 's3cret'",
        "[harnesses.codex]\nargs = [s3cret]",
        "[harnesses.codex]\nargs = ['s3cret', 5]",
    ],
)
def test_nor_does_the_warning_about_a_mistyped_hook(state, cli, lines):
    cli("status")
    (state / "selector.toml").write_text(f"arms = {ARMS}\n{lines}\n")
    (warning,) = cli("status", "--json").json["warnings"]
    assert ("line " in warning, "s3cret" in warning) == (True, False)


def test_no_request_sets_a_hook(served):
    before = (served.folder / "selector.toml").read_text()
    for name in OPERATIONS:
        for body in ({"audit": {"command": ["true"]}}, {"command": ["true"]}, {"webhook": "http://127.0.0.1/"}):
            answer = ask(served.daemon.url, "POST", f"/v1/{name}?bandit={served.name}", body, served.token("admin"))
            assert (answer.status, "has no field" in answer.json["detail"]) == (400, True)
    assert (served.folder / "selector.toml").read_text() == before


def test_a_time_out_that_no_wait_could_hold_is_refused(state, cli):
    misconfigure(state, hook_timeout="30d")
    assert "limit of 1h" in cli("status", status=2).err


def test_a_hooks_fix_names_its_bandit(state, cli, monkeypatch):
    folder = init(state, "night", {"arms": ["a", "b"]})
    misconfigure(folder, command=NOTE_CALLS)
    cli("--bandit", "night", "audit", "--record", status=1)
    monkeypatch.delenv("SELECTOR_STATE")
    cli(*shlex.split(calls(folder)[0]["finding"]["fix"])[1:])
    cli("--state", state, "--bandit", "night", "audit")
