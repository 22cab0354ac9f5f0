import json
import os
import re
import subprocess
import sys
from pathlib import Path

import click

from selector.cli.main import cli as group
from tests.support import ARMS, SELECTOR

A, B, C = ARMS
TOUR = [
    (f"select --id ID --only {A} --context category=code", A),
    ("reward ID 0.8 --cost 1.5", "0.500 -> 0.600"),
    (f"observe {B} 0.25 --id ID-seen", "graded"),
    ("void ID-seen --reason crash --amend", "retracted"),
    ("status", "P(best)"),
    ("summary", "1 of 1 task solved"),
    ("log", "selected"),
    ("explain ID", "picked"),
    (f"explain {A}", "category=code"),
    ("arms add new:arm", "added new:arm"),
    (f"arms retire {C}", "retired"),
    (f"arms restore {C}", "restored"),
    (f"arms alias opus {A}", "stands for"),
    (f"arms limit {B} --context k=v", "limited to k=v"),
    (f"arms bar {C} --context k=v", "barred from k=v"),
    ("arms", "opus"),
    ("arms list", "never k=v"),
    ("decay set per-arm --rate 0.9", "0.9"),
    ("decay apply --all", "1.0 -> 0.9"),
    (f"amend --arm {A} --grade 0.1", "Preview: 1 regraded"),
    (f"arms reset {A}", "Beta(1.00, 1.00)"),
    ("audit --record", "Nothing found"),
    ("audit --list", "nothing found"),
    ("silence never-graded --reason known --until 3d", "silenced never-graded"),
    ("plateau", "learning"),
    (f"explore {B} --sessions 3", "next 3 sessions"),
    ("import gptme.json", "took over"),
    ("export", "total_selections"),
    ("rebuild --decay none", "not replayed: old:arm"),
    ("recover --from json", "nothing changed"),
    ("backup copy", "verified"),
    ("init --bandit NAME --arm a", "Made a one-of bandit"),
    ("systemd --dir units", "enable-linger"),
    ("finish ID --exit-code 0", "already on the record"),
    ("run true", "pending"),
    ("rate", "terminal"),
    ("report", "Wrote report.html"),
    ("lab simulate --rounds 20 --seeds 2", "regret"),
    (f"arms block {A} --for 2h", "rests until"),
    (f"arms unblock {A}", "is no longer resting"),
    ("completion bash", "complete -o"),
]

BAD = [
    (["reward", "s", "NaN"], "'NaN' is not a number"),
    (["reward", "s", "1.5"], "outside [0, 1]"),
    (["reward", "s", "-0.5"], "outside [0, 1]"),
    (["reward", "s", ""], "the grade is empty"),
    (["reward", "s", "85"], "send 0.85"),
    (["reward", "s", "0,7"], "a point for decimals"),
    (["reward", "s", "1", "--cost", "-1"], "the cost"),
    (["reward", "s", "1", "--ammend"], "did you mean '--amend'"),
    (["reward", "s", "1", "--ran", "<synthetic>"], "no arm is called"),
    (["reward", "", "1"], "id is empty"),
    (["reward", "t", "1"], "no session has the id 't'"),
    (["observe", "codex:gpt5.4", "1"], "did you mean 'codex:gpt-5.4'"),
    (["observe", "1"], "no arm was named"),
    (["select", "--context", "code"], "KEY=VALUE"),
    (["select", "--context", "k=" + "v" * 257], "limit is 256"),
    (["select", "--context", "k=" + "v" * 2**21], "1 MiB"),
    (["select", "--id", "\udcff"], "not valid UTF-8"),
    (["select", "--timeout", "nan"], "timeout"),
    (["select", "--count", "2"], "one-of"),
    (["arms", "add", "x" * 257], "limit is 256"),
    (["arms", "add", "a\nb"], "control character"),
    (["void", "s", "--reason", "bored"], "rate-limit"),
    (["--state", "", "status"], "is empty"),
    (["stats"], "did you mean 'status'"),
]


def tour(folder):
    arm = {"alpha": 2, "beta": 1, "total_selections": 1, "total_rewards": 1}
    Path("gptme.json").write_text(json.dumps({"arms": {"old:arm": arm}}))
    return [(line.replace("NAME", f"{folder.name}-2").split(), shown) for line, shown in TOUR]


def test_the_tour_has_every_command():
    apart = {"serve", "dashboard", "demo", "migrate", "settings", "mcp", "restore"}
    assert {line.split()[0] for line, _ in TOUR} | apart == set(group.list_commands(None))


def test_help_leads_with_the_everyday_commands_and_names_the_rest(cli):
    intro, everyday, others, _ = re.split(r"(?m)^(?:Everyday commands|More commands .*|Options):$", cli("--help").out)
    assert re.search(r"selector init\n +selector run --prompt .* --check ", intro)
    described = dict(line.split(maxsplit=1) for line in everyday.strip().splitlines())
    assert {"init", "run", "select", "reward", "status"} <= set(described)
    assert len(described) <= 10
    assert all(group.get_command(None, name).help.startswith(text) for name, text in described.items())
    groups = others.strip().splitlines()
    assert len(groups) <= 7
    named = [name for line in groups for name in line.split(maxsplit=1)[1].split(", ")]
    assert sorted([*described, *named]) == sorted(group.list_commands(None))


def with_subcommands(command):
    yield command
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from with_subcommands(command.get_command(None, name))


def test_every_command_and_option_has_help():
    for command in with_subcommands(group):
        assert command.help, command.name
        assert [each.name for each in command.params if isinstance(each, click.Option) and not each.help] == []


def test_every_command_says_what_it_did(folder, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for words, shown in tour(folder):
        assert shown in cli(*words).out, words
        assert "Usage:" in cli(*words, "--help").out


def test_every_command_prints_one_json_object(folder, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n, (words, _) in enumerate(tour(folder)):
        body = cli(*(["--json", *words] if n % 2 else [*words, "--json"])).json
        assert "arms" in body if words == ["export"] else isinstance(body["warnings"], list)


def test_bad_input_names_its_cause_and_changes_nothing(folder, cli):
    cli("select", "--id", "s")
    before = cli("log", "--json").json
    for words, cause in BAD:
        ran = cli(*words, status=2)
        assert (ran.out, cause in ran.err) == ("", True), ran
        assert cause in cli(*words, "--json", status=2).json["detail"]
    assert cli("log", "--json").json == before


def test_calls_through_the_daemon_import_nothing_heavy(served):
    calls = ["select --id s --shell", "reward s 1", f"observe {A} 1", "void s --reason auth --amend", "log"]
    calls += ["status --json", "explain s --json", "arms add z", "decay set none", "plateau", "audit", "explore z"]
    script = (
        "import sys; from selector.cli.main import run\n"
        "assert not any(run(call.split()) for call in sys.argv[1:])\n"
        "print(sorted({'msgspec', 'numpy', 'structlog', 'rich', 'scipy'} & set(sys.modules)), file=sys.stderr)"
    )
    assert subprocess.run([sys.executable, "-c", script, *calls], capture_output=True, text=True).stderr == "[]\n"


def test_a_reader_that_has_gone_gets_no_traceback(served):
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([*SELECTOR, "log"], stdout=writer, stderr=subprocess.PIPE).stderr == b""
    os.close(writer)
