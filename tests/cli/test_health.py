import shlex

import pytest

from selector.service.creation import init
from tests.support import ARMS


def test_audit_exits_1_on_a_fault_until_its_fix_is_pasted(folder, cli):
    assert cli("audit").out == "Nothing found.\n"
    cli("decay", "set", "global")
    assert "fault  decay-scope" in cli("audit", "--record", status=1).out
    (finding,) = cli("audit", "--json", status=1).json["findings"]
    assert {"check", "severity", "arm", "message", "fix"} <= set(finding)
    cli(*shlex.split(finding["fix"])[1:])
    cli("audit", "--record")
    assert [line.split()[0] for line in cli("audit", "--list").out.splitlines()[1::2]] == ["new", "cleared"]
    assert len(cli("audit", "--list", "-n", 1, "--json").json["reports"]) == 1


def test_a_note_exits_0_and_its_fix_leads_to_the_same_bandit(state, cli, monkeypatch):
    cli("status")
    (state / "selector.toml").write_text(f"arms = {ARMS[:2]}\n")
    monkeypatch.delenv("SELECTOR_STATE")
    (finding,) = cli("--state", state, "audit", "--json").json["findings"]
    assert (finding["severity"], finding["arm"]) == ("note", ARMS[2])
    cli(*shlex.split(finding["fix"])[1:])
    assert cli("--state", state, "audit", "--json").json["findings"] == []


def test_a_silenced_fault_exits_0_and_is_still_shown(folder, cli):
    cli("decay", "set", "global")
    cli("silence", "decay-scope", "--reason", "a trial", "--until", "2999-01-01")
    assert "silenced until 2999-01-01T00:00:00Z: decay-scope (a trial)" in cli("audit").out
    cli("silence", "decay-scope", "--clear")
    cli("audit", status=1)


def test_plateau_names_targets_and_they_can_be_explored_by_hand(folder, cli):
    with (folder / "selector.toml").open("a") as settings:
        settings.write("\nexplore = { auto = false }\n")
    cli("observe", ARMS[0], 1)
    cli("observe", ARMS[1], 1)
    plateau = cli("plateau", "--json").json
    assert (plateau["state"], plateau["targets"][0]) == ("learning", ARMS[2])
    assert f" explore {ARMS[2]}" in cli("plateau").out
    assert cli("select", "--force-explore", "--json").json["forced"]
    cli("explore", ARMS[1], "--sessions", 1)
    first, second = (cli("select", "--json").json for _ in range(2))
    assert (first["arm"], first["probability"], first["forced"], second["forced"]) == (ARMS[1], 1, True, False)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("audit file --record", "give one of"),
        ("audit --kind one-of", "give one of"),
        ("audit --list -n 0", "out of range"),
        ("explore codex:gpt5.4", "did you mean"),
        ("explore codex:gpt-5.4 --sessions -1", "out of range"),
    ],
)
def test_bad_options_exit_2(state, cli, line, cause):
    assert cause in cli(*line.split(), status=2).err


def test_a_fix_names_the_bandit_that_a_relative_path_and_the_environment_chose(state, cli, monkeypatch):
    init(state, "night", {"arms": ["a", "b"], "decay": "global"})
    monkeypatch.chdir(state.parent)
    monkeypatch.setenv("SELECTOR_STATE", state.name)
    monkeypatch.setenv("SELECTOR_BANDIT", "night")
    [finding] = cli("audit", "--json", status=1).json["findings"]
    assert finding["fix"].startswith(f"selector --state {state} --bandit night rebuild")
