"""`import --local`, on the logs that the real harnesses wrote against the stub."""

import json
import shutil
import subprocess

import pytest

from selector.history.local_import import repository_name
from tests.runner.stubs import FIXTURES

OPUS = "claude-code:claude-opus-4-7@high"
SERVED = {
    f"{path.stem.removeprefix('served-')}:{each['id']}": each
    for path in (FIXTURES / "logs").glob("served-*.json")
    for each in json.loads(path.read_text())["sessions"]
}


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(shutil.copytree(FIXTURES / "logs", tmp_path / "home")))
    return tmp_path / "home"


def rows(cli):
    return {row["id"]: row for row in map(json.loads, cli("export", "--format", "jsonl").out.splitlines())}


def test_every_session_has_the_tokens_that_the_stub_served_and_a_repeat_adds_nothing(cli, folder):
    assert cli("import", "--local", "--dry-run", "--add-arms", "--json").json["new"] == len(SERVED) == 10
    assert rows(cli) == {}
    cli("import", "--local")
    found = rows(cli)
    assert {id: row["metrics.tokens"] for id, row in found.items()} == {
        id: sum(each["tokens"]) for id, each in SERVED.items()
    }
    assert all(row["cost"] > 0 and row["context.repo"] == "work" for row in found.values())
    assert {row["standing"] for row in found.values()} == {"ungraded"}
    assert "10 already known" in cli("import", "--local").out
    summary = cli("summary", "--since", "2020-01-01", "--json").json
    assert summary["period"]["dollars"]["total"] == pytest.approx(sum(row["cost"] for row in found.values()), abs=1e-5)
    assert cli("audit", "--json").json["findings"] == []


def test_a_later_rise_in_list_prices_changes_no_session(cli, home, prices_of):
    prices_of("2026-12-31T23:59")
    first = cli("import", "--local", "--add-arms", "--json").json
    prices_of("2027-01-02")  # the list price of a Gemini model in these logs changes the day before
    again = cli("import", "--local", "--json").json
    assert (again["changed"], again["known"], again["names"]) == (0, len(SERVED), first["names"])


def test_no_prompt_or_path_is_stored(cli, home):
    cli("import", "--local", "--add-arms")
    stored = b"".join(path.read_bytes() for path in home.iterdir() if path.is_file())
    assert b"claude-opus-4-7" in stored
    assert not any(secret in stored for secret in (b"failing", b"Look around", b"/scratch"))


def test_a_line_that_is_not_understood_is_counted_and_your_own_price_is_used(cli, home, logs):
    cli("init", "--arm", OPUS)
    with (home / "selector.toml").open("a") as file:
        file.write('\n[prices]\n"gpt-5.4" = { input = 0, output = 0 }\n')
    with next(logs.glob(".claude/projects/*/*.jsonl")).open("a") as file:
        file.write('{"type": "from-the-future"}\n{"cut')
    report = cli("import", "--local", "--json").json
    assert report["skipped_lines"] == {"claude-code": 2}
    assert (report["names"][OPUS]["arm"], report["names"]["codex:gpt-5.4@high"]["arm"]) == (OPUS, None)
    assert cli("status", "--json").json["arms"][OPUS]["cost"] == pytest.approx(
        report["names"][OPUS]["dollars"] / 2, 1e-3
    )


def test_an_export_with_grades_filled_in_grades_those_sessions(cli, home, tmp_path):
    cli("import", "--local", "--add-arms")
    graded = (json.dumps(row | {"grade": 1, "standing": "graded"}) for row in rows(cli).values() if row["arm"] == OPUS)
    (tmp_path / "rated.jsonl").write_text("\n".join(graded))
    cli("import", tmp_path / "rated.jsonl")
    assert (cli("status", "--json").json["arms"][OPUS]["rewards"], len(rows(cli))) == (2, 10)


def test_what_is_missing_or_does_not_apply_is_named_and_nothing_is_made(cli, home, logs):
    assert "selector init" in cli("import", "--local", status=2).err
    assert "--scale" in cli("import", "--local", "--scale", "10", status=2).err
    assert "keep one" in cli("import", "--local", "file.csv", status=2).err
    assert "--local" in cli("import", status=2).err
    shutil.rmtree(logs)
    assert str(logs / ".codex") in cli("import", "--local", "--add-arms", status=2).err
    assert not home.exists()


def test_a_folder_is_named_for_its_repository_and_never_for_an_account(tmp_path, logs):
    script = (
        "git init -q api && mkdir api/src && git -C api -c user.name=a -c user.email=a@b commit -qm a --allow-empty"
    )
    subprocess.run(
        f"{script} && git -C api worktree add -q ../branch && git init -q home", shell=True, cwd=tmp_path, check=True
    )
    folders = {"api/src": "api", "branch": "api", "home": "", "home/gone": "gone", "/Users/someone": ""}
    assert {each: repository_name(str(tmp_path / each), {"HOME": str(logs)}) for each in folders} == folders


@pytest.mark.parametrize(("form", "graded"), [("csv", 0), ("jsonl", 1)])
def test_an_export_carries_its_ungraded_sessions_over(cli, home, take, sessions, form, graded):
    def carried(*where):
        return {row["id"]: row for row in sessions(*where) if row["standing"] == "ungraded"}

    cli("import", "--local", "--add-arms")
    for id in list(carried())[:graded]:
        cli("reward", id, "1")
    export = cli("export", "--format", form).out
    assert "--add-arms" in take(export, "--bandit", "copy", status=2)["detail"]
    assert take(export, "--bandit", "copy", "--add-arms", "--dry-run")["new"] == 10
    reports = [take(export, "--bandit", "copy", "--add-arms") for _ in range(2)]
    assert [(each["new"], each["known"], each["ungraded"]) for each in reports] == [(10, 0, 0), (0, 10, 0)]
    assert carried("--bandit", "copy") == carried() != {}
    assert take(export)["changes"] == []
    assert cli("--bandit", "copy", "import", "--local", "--json").json["known"] == 10
