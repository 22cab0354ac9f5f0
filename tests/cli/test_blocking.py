from tests.support import ARMS

A, B, C = ARMS


def test_blocks_show_in_status_and_leave_a_select_to_exit_75_with_a_time(folder, cli):
    cli("arms", "block", A, "--until", "2099-01-01", "--reason", "no seat")
    cli("arms", "block", "gptme", "--for", "5000w")
    cli("select", "--id", "s")
    assert f"{B} rests until 2098" in cli("void", "s", "--reason", "rate-limit", "--until", "2098-01-01").out
    shown = cli("status").out
    assert f"{A} rests until 2099-01-01T00:00:00Z (no seat)" in shown
    assert "the harness gptme rests until" in shown
    soonest = cli("status", "--json").json["resting"][0]
    problem = cli("select", "--json", status=75).json
    assert (soonest["name"], soonest["reason"]) == (B, "rate-limit")
    assert problem["available_at"] == soonest["until"] == "2098-01-01T00:00:00Z"
    assert cli("arms", "unblock", "gptme").out == "the harness gptme is no longer resting\n"
    assert cli("select", "--id", "s", "--json").json["arm"] == C


def test_a_pool_is_read_from_the_settings_and_survives_a_command_that_edits_them(folder, cli):
    with (folder / "selector.toml").open("a") as settings:
        settings.write('[pools]\nplain = ["claude-code"]\nopenai = { members = ["codex", "gptme"], sessions = 9 }\n')
    cli("arms", "add", "codex:mini")
    cli("select", "--only", "codex:mini")
    assert "the pool openai has used 1 of 9 sessions" in cli("status").out
