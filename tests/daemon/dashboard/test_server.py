import json
import os
import signal
import subprocess
from contextlib import closing
from pathlib import Path
from random import Random
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest

from selector import Selector
from selector.cli import watch
from selector.daemon.dashboard import demo
from tests.support import SELECTOR, connect, wait_until


def get(link, path, method="GET", **headers):
    with closing(connect(f"http://{urlsplit(link).netloc}")) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()


def test_every_route_needs_the_token_and_a_loopback_host_and_none_writes(launch, state):
    link, process = launch("dashboard")
    query = urlsplit(link).query
    assert urlsplit(link).hostname == "127.0.0.1"
    for path in ("/", "/view", "/app.js", "/style.css", "/plotly.js"):
        status, headers, _ = get(link, f"{path}?{query}", Host="localhost:9")
        assert status == 200
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "unsafe" not in headers["Content-Security-Policy"]
        refusals = [
            get(link, path),
            get(link, f"{path}?token=%C3%A9"),
            get(link, f"{path}?{query}", Host="127.0.0.1.example"),
        ]
        assert [each[0] for each in refusals] == [403] * 3
        assert get(link, f"{path}?{query}", "POST")[0] == 405
    assert [get(link, f"/view?{query}&bandit={name}")[0] for name in ("absent", "../x")] == [404, 400]
    assert get(link, f"/../selector.toml?{query}")[0] == 404
    process.terminate()
    assert process.wait() == 0


def test_with_no_bandit_it_says_so_and_serves_nothing(home, cli):
    for command in ("dashboard", "report"):
        assert "selector init" in cli(command, status=2).err


def test_a_report_gives_up_on_a_stopped_daemon(state, cli, start_daemon):
    start_daemon(state).process.send_signal(signal.SIGSTOP)
    assert "stopped or hung" in cli("--timeout", "0", "report", "-o", "-", status=75).err


def test_a_report_never_takes_the_place_of_a_bandits_file_and_names_a_missing_folder(state, cli, tmp_path):
    Selector.open(state).observe("codex:gpt-5.4", 1)
    (tmp_path / "link.html").symlink_to(state / "ledger.db")
    for out in (state / "ledger.db", state / "selector.toml", tmp_path / "link.html"):
        assert ".html" in cli("report", "-o", out, status=2).err
    assert "no folder" in cli("report", "-o", tmp_path / "absent/r.html", status=2).err
    cli("report", "-o", state / "report.html")
    assert Selector.open(state).status().sessions == 1


def test_a_report_to_a_dash_is_printed(state, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("report", "-o", "-").out.rstrip().endswith("</html>")
    assert not (tmp_path / "-").exists()


def test_the_demo_feeds_a_real_daemon_and_leaves_nothing_behind(launch, home, tmp_path):
    link, process = launch("demo", TMPDIR=str(tmp_path), SELECTOR_LEDGER=f"postgresql:///real?host={tmp_path}")
    query = urlsplit(link).query
    assert "simulated" in get(link, f"/?{query}")[2]
    wait_until(lambda: json.loads(get(link, f"/view?{query}")[2])["overview"]["status"]["sessions"], "it has learned")
    [record] = tmp_path.glob("*/daemon.pid")
    daemon = Path("/proc", record.read_text().strip())
    process.send_signal(signal.SIGTERM)
    assert (process.wait(), daemon.exists(), list(tmp_path.iterdir()), home.exists()) == (0, False, [], False)


@pytest.mark.parametrize("option", ["--state", "--url", "--bandit"])
def test_the_demo_is_aimed_at_no_other_bandit(cli, monkeypatch, option):
    monkeypatch.delattr(demo, "running")
    assert option in cli(option, "mine", "demo", status=2).err


@pytest.mark.long
def test_in_the_demos_story_the_regression_is_seen_the_new_model_takes_over_and_the_ladder_saves(clock):
    selector, rng = Selector.in_memory(demo.settings(), seed=0, clock=clock), Random(4)
    for number in range(demo.SETTLED):
        demo.play(selector, number, rng)
        clock.now += 2
    status = selector.status()
    assert {change.arm.partition(":")[2] for change in status.changes} == {"sim-medium"}
    assert {finding.check for finding in selector.audit().findings} == {"declining"}  # and no harness is blamed
    first, *_, last = status.ladders[0].plan.steps
    assert (first.arm.partition(":")[2], last.arm.partition(":")[2]) == ("sim-next", "sim-large")
    strongest, arms = "anvil:sim-large", status.arms.values()
    assert sum(arm.spend for arm in arms) < 0.6 * demo.SETTLED * demo.usual_cost(strongest)
    solved = sum(arm.rewards * (arm.lifetime_mean or 0) for arm in arms)
    assert solved > demo.SETTLED * demo.solve_chance(strongest, 0, difficulty=0)


def test_watch_prints_again_when_something_changes(state):
    with subprocess.Popen([*SELECTOR, "status", "--watch"], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("learning")
        Selector.open(state).observe("codex:gpt-5.4", 1)
        assert any("1 session graded" in line for line in process.stdout)
        os.kill(process.pid, signal.SIGINT)
        process.communicate()  # closing the pipe first would cut the view off as it is printed
    assert process.returncode == 0


def test_watch_gives_each_finding_its_cause_and_fix_and_counts_those_left_out(state, cli, monkeypatch):
    selector = Selector.open(state)
    selector.set_decay("global")
    [finding] = selector.audit().findings
    monkeypatch.setattr(watch, "time", Mock(sleep=Mock(side_effect=KeyboardInterrupt)))
    shown = " ".join(cli("--state", state, "status", "--watch").out.split())
    assert f"{finding.message} fix: selector --state {state} rebuild" in shown
    assert "warning: global decay" not in shown
    assert "are for kind=code" in cli("status", "--watch", "--context", "kind=code").out
    monkeypatch.setattr(watch, "_MAX_FINDINGS", 0)
    assert f"and 1 more: selector --state {state} audit" in cli("status", "--watch").out
