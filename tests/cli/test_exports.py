import json
import shlex

import pytest

from tests.support import ARMS, shared

A, B, _ = ARMS


def entry(name, alpha, beta, grades, wins, last="2026-04-28T06:00:00.123456+00:00"):
    fields = {"alpha": alpha, "beta": beta, "total_selections": grades, "total_rewards": wins}
    return {"arm_id": name, **fields, "last_updated": last}


def body(**changes):
    return {
        "arms": {
            A: entry(A, 21.123456789012344, 9.1, 35, 24) | changes,
            "new:modèle": entry("new:modèle", 1.0, 1.0, 0, 0, ""),
        },
        "total_sessions": 35,
        "created": "2026-01-05T09:00:00+00:00",
        "last_updated": "2026-04-28T06:00:00+00:00",
        "contextual_arms": {A: {'["code", "a,b"]': entry(A, 3.3, 1.7, 3, 2), '["docs"]': entry(A, 1.1, 1.9, 1, 0)}},
    }


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "state.json"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    return write


def view(cli, arm=A):
    return cli("status", "--json").json["arms"][arm]


def assert_round_trip(cli, given):
    exported = cli("export", "--format", "gptme").json
    assert list(exported) == list(given)
    for key in given.keys() - {"created", "last_updated"}:
        assert exported[key] == given[key]


def test_an_import_makes_a_bandit_whose_export_is_the_file(home, cli, file):
    cli("import", file(body()), "--context-keys", "task,repo")
    assert (view(cli)["alpha"], view(cli)["beta"]) == (21.123456789012344, 9.1)
    assert set(view(cli)["contexts"]) == {"repo=a%2Cb,task=code", "task=docs"}
    assert_round_trip(cli, body())


@pytest.mark.parametrize("name", ["healthy", "forgetful"])
def test_the_samples_come_out_as_they_went_in(home, cli, name):
    path = shared(f"samples/{name}.json")
    cli("import", path)
    assert_round_trip(cli, json.loads(path.read_text()))


def test_the_samples_are_audited_with_no_bandit(home, cli):
    cli("audit", shared("samples/healthy.json"))
    findings = cli("audit", shared("samples/forgetful.json"), "--json", status=1).json["findings"]
    assert any(each["arm"] == "gptme:gpt-5.4" and "global decay" in each["message"] for each in findings)
    assert not any("deepseek" in each["arm"] for each in findings)
    assert not home.exists()


def test_importing_twice_changes_nothing_even_after_new_grades(folder, cli, file):
    cli("import", file(body()), "--context-keys", "task,repo")
    cli("observe", A, 1)
    before = cli("log", "--json").json
    for options in ([], ["--context-keys", "task,repo"]):
        assert cli("import", file(json.dumps(body(), indent=1)), *options, "--json").json["changes"] == []
    assert "already has grades here" in cli("import", file(body(alpha=22.0)), status=2).err
    assert cli("log", "--json").json == before
    assert "new:modèle" in (folder / "selector.toml").read_text()


def test_context_keys_that_were_guessed_can_be_named_afterwards(state, cli, file):
    assert "named category,key2" in cli("import", file(body())).err
    cli("import", file(body()), "--context-keys", "task,repo")
    assert set(view(cli)["contexts"]) == {"repo=a%2Cb,task=code", "task=docs"}
    assert (view(cli)["rewards"], cli("status", "--json").json["sessions"]) == (35, 35)


def test_a_later_file_replaces_an_earlier_one_even_for_an_arm_with_no_updates(state, cli, file):
    for alpha, seeded in ((20.0, 2.0), (22.0, 2.5)):
        content = body(alpha=alpha)
        content["arms"][B] = entry(B, seeded, 1.0, 0, 0)
        cli("import", file(content))
        assert (view(cli)["alpha"], view(cli)["selections"], view(cli, B)["alpha"]) == (alpha, 35, seeded)


def test_a_grade_that_was_retracted_before_an_import_can_come_back(state, cli, file):
    cli("observe", A, 1, "--id", "s")
    cli("void", "s", "--reason", "crash", "--amend")
    for alpha in (20.0, 22.0):
        cli("import", file(body(alpha=alpha)))
    cli("reward", "s", 1, "--amend")
    story = cli("explain", A, "--json").json["arm"]
    assert (story["view"]["alpha"], story["received"]) == (23, 36)
    assert story["kept"] + sum(story["lost"].values()) == pytest.approx(36)


def test_an_export_has_exactly_the_fields_of_the_format(folder, cli):
    assert list(cli("export").json) == ["arms", "total_sessions", "created", "last_updated"]
    cli("observe", A, 0.5, "--context", "task=code", "--context", "repo=x")
    cli("observe", A, 0.75, "--context", "repo=x")
    exported = cli("export", "--context-keys", "task,repo").json
    assert list(exported["contextual_arms"][A]) == ['["code", "x"]', '[null, "x"]']
    assert exported["arms"][B] == entry(B, 1.0, 1.0, 0, 0, "")
    assert exported["arms"][A] | {"last_updated": ""} == entry(
        A, pytest.approx(2.2485), pytest.approx(1.7485), 2, 1, ""
    )


@pytest.mark.parametrize(("remedy", "beta"), [("reset", 1), ("rescale", 1 + 35 * 0.99), ("keep", 991)])
def test_impossible_evidence_is_refused_until_told_what_to_do(home, cli, file, remedy, beta):
    path = file(body(alpha=11, beta=991))
    assert "--impossible reset" in cli("import", path, status=2).err
    assert not home.exists()
    cli("import", path, "--impossible", remedy)
    assert view(cli)["beta"] == pytest.approx(beta)
    assert ("impossible-evidence" in cli("audit", status=int(remedy == "keep")).out) == (remedy == "keep")


def test_the_fix_for_a_poisoned_file_runs(home, cli, file):
    findings = cli("audit", file(body(beta=4000)), "--json", status=1).json["findings"]
    cli(*shlex.split(findings[0]["fix"])[1:])
    assert view(cli)["beta"] == 1


def test_a_file_of_lessons_makes_a_many_of_bandit(home, cli, file):
    old = {key.replace("arm_id", "lesson_path"): value for key, value in entry("git", 2.0, 1.0, 1, 1).items()}
    cli("import", file({"arms": {"git": old}}))
    assert cli("status", "--json").json["kind"] == "many-of"


BAD = [
    ("", "the file is empty"),
    (json.dumps(body())[:-9], "not valid JSON"),
    ("[" * 100_000, "nested over 100 levels"),
    ("[]", "JSON document"),
    ({"arms": {"a": 3}, "total_sessions": 0}, "should be a JSON object"),
    ({"arms": {"a": {"total_selections": 1, "total_rewards": 1}}}, "alpha of a is missing"),
    ('{"arms": {"a": 1, "a": 2}}', "appears twice"),
    ({"arms": {}, "last_event": {}}, "selector's own"),
    (body(alpha=float("nan")), f"alpha of {A} is nan"),
    (body(beta=float("inf")), f"beta of {A} is inf"),
    (body(alpha=True), "should be a number"),
    (body(total_selections=-1), "whole number"),
    (body(last_updated="Tuesday"), "ISO time"),
    (body(last_updated="9999-01-01"), "ISO time"),
    (body() | {"contextual_arms": {A: {"code": entry(A, 1, 1, 1, 1)}}}, "JSON list in a string"),
]


@pytest.mark.parametrize("command", ["import", "audit"])
def test_a_bad_file_is_refused_with_its_cause_and_makes_nothing(home, cli, file, command):
    for content, cause in BAD:
        assert cause in cli(command, file(content), status=2).err
    assert "check the path" in cli(command, home / "absent", "--json", status=2).json["detail"]
    assert not home.exists()


@pytest.mark.parametrize("keys", ["a,a", "a,,b", ""])
def test_bad_context_keys_are_refused(state, cli, file, keys):
    for command in (["export"], ["import", file(body())]):
        assert "--context-keys" in cli(*command, "--context-keys", keys, status=2).err


def test_rebuild_writes_the_rule_only_when_applied(folder, cli):
    cli("observe", A, 1)
    cli("observe", B, 1)
    settings = (folder / "selector.toml").read_text()
    assert "Nothing has changed" in cli("rebuild", "--decay", "global", "--rate", 0.5).out
    assert ((folder / "selector.toml").read_text(), view(cli)["alpha"]) == (settings, 2)
    assert cli("rebuild", "--decay", "global", "--rate", 0.5, "--apply", "--json").json["applied"]
    assert ('"global", rate = 0.5' in (folder / "selector.toml").read_text(), view(cli)["alpha"]) == (True, 1.5)
