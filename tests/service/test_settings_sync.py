import re
import shutil

import pytest

from tests.support import wait_until

COMMENTED = """\
# top
arms = [
  "a:1",  # the first
  # between
  "b:2",
  "c:3",  # the last
]  # after the list
"""
TAILS = [
    "",
    'decay = { scope = "per-arm", rate = 0.9 }  # inline\n',
    'decay = "none"  # a word\n',
    '# dotted limits\nlimits."a:1".only.k = "v"  # k\nkind = "one-of"  # after\n',
    'limits = { "a:1" = { only = { k = "v" } } }  # inline limits\n',
    '# dotted\ndecay.scope = "per-arm"\ndecay.rate = 0.9\n',
    '[decay]  # table\n# inside\nscope = "per-arm"  # beside\n',
    '[limits."a:1"]  # limits\nonly = { k = "v" }\n[aliases]  # names\nx = "a:1"\n'
    '[limits."c:3".never]\nk = ["w"] # w\n',
]


def test_an_edit_takes_effect_at_the_next_call(folder, cli):
    cli("status")
    (folder / "selector.toml").write_text('arms = ["new:arm"]\n')
    assert cli("select", "--json").json["arm"] == "new:arm"


def test_the_daemon_takes_in_an_edit_and_logs_a_bad_one_without_any_call(served):
    def logged(event, key):
        return [entry[key] for entry in served.daemon.logged(event) if entry["bandit"] == served.name]

    wait_until(lambda: logged("configured", "summary"), "the new bandit is found")
    (served.folder / "selector.toml").write_text('arms = ["a"]\npolcy = 1\n')
    wait_until(lambda: any("line 2: polcy" in detail for detail in logged("warning", "detail")), "it is reported")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('arms = ["a"]\n\npolcy = "thompson"', "line 3: polcy: unknown key; did you mean 'policy'"),
        ('arms = ["a"]\n# rate = 1\n[decay]\nrate = 85', "line 4: decay.rate: the rate 85"),
        ('arms = ["a"]\ndecay = { rat = 0.9 }', "line 2: decay.rat: unknown key; did you mean 'rate'"),
        ('arms = ["a"]\nkind = "many-of"', "line 2: kind: cannot change"),
        ('arms = ["a"]\n[limits."b:x"]\nonly = { k = "v" }', "line 2: limits.b:x: no arm"),
        ('arms = ["a"\nkind = "one-of"', "line 2: not valid TOML"),
        ("arms = [“a”]", "use straight quotes"),
        ("arms =\u00a0[]", "no-break"),
        ("```toml\narms = []\n```", "fence"),
        ("", "arms: at least one arm"),
    ],
)
def test_a_bad_edit_is_named_by_key_and_line_and_the_old_settings_stay(folder, cli, text, message):
    path, before = folder / "selector.toml", cli("status", "--json").json
    good = path.read_text()
    path.write_text(text)
    ran = cli("status", "--json")
    assert message in ran.err
    assert ran.json | {"warnings": []} == before
    assert message in cli("select", "--only", "a", status=2).err, "a refusal names the edit that may have caused it"
    assert "Fix that first" in cli("arms", "add", "z", status=2).err
    assert path.read_text() == text
    path.write_text(good)
    assert cli("status").err == ""


@pytest.mark.parametrize("tail", TAILS)
def test_commands_keep_comments(state, cli, tail):
    path = state / "selector.toml"
    path.write_text(COMMENTED + tail)
    for words in (
        "arms add d:4",
        "arms retire b:2",
        "decay set time --half-life 30d",
        "decay set per-arm --rate 0.95",
        "arms alias one a:1",
        "arms limit d:4 --context category=code",
        "arms bar d:4 --context repo=x",
        "arms limit d:4 --clear",
        "arms restore b:2",
    ):
        assert cli(*words.split()).err == ""
        assert re.findall("#.*", path.read_text()) == re.findall("#.*", COMMENTED + tail), words
    assert {event["details"]["source"] for event in cli("log", "-n", 9, "--json").json["events"]} == {"command"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_is_read_and_can_be_changed(state, cli, encoding):
    path = state / "selector.toml"
    path.write_bytes('# café\r\narms = ["é:1"]\r\n'.encode(encoding))
    cli("arms", "add", "b")
    assert path.read_bytes().decode() == '# café\r\narms = ["é:1", "b"]\r\n'


def test_a_deleted_file_is_reported_and_written_again(state, cli):
    cli("status")
    (state / "selector.toml").unlink()
    assert "is missing" in cli("select").err
    cli("arms", "add", "z")
    ran = cli("status", "--json")
    assert (len(ran.json["arms"]), ran.err) == (4, "")


def test_a_linked_file_stays_a_link(state, cli, tmp_path):
    path = state / "selector.toml"
    path.symlink_to(shutil.move(path, tmp_path / "dotfile.toml"))
    cli("arms", "add", "z")
    assert path.is_symlink()
    assert '"z"' in path.read_text()
