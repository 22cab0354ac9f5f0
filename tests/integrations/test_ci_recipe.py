"""The workflow in docs/how-to/ci.md: linted, and its shell steps run as a runner would run them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tomllib
from functools import reduce
from pathlib import Path

import pytest
import yaml

from selector import Selector
from selector.service.creation import init
from tests.github import read_env_file
from tests.runner.stubs import replay
from tests.support import REPO, needs
from tests.test_docs import examples

PAGE = REPO / "docs/how-to/ci.md"
(TEXT,) = examples(PAGE, "yaml")
WORKFLOW = yaml.safe_load(TEXT)
CHEAP, STRONG = "codex:gpt-5.4", "claude-code:claude-opus-4-7"
TITLE = """--web "; touch made; $(touch made) `touch made` ${{ secrets.SELECTOR_TOKEN }}"""
BODY = "'; touch made #\r\nEOF\r\nPATH=/x\r\n::error::模型"


@needs("actionlint")
def test_actionlint_accepts_the_workflow():
    ran = subprocess.run(["actionlint", "-"], input=TEXT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_no_expression_is_pasted_into_a_script_and_the_agents_job_cannot_write():
    jobs = WORKFLOW["jobs"]
    assert [step for job in jobs.values() for step in job["steps"] if "${{" in step.get("run", "")] == []
    assert (WORKFLOW["permissions"], jobs["solve"]["permissions"]) == ({}, {"contents": "read"})
    assert [step["with"] for step in jobs["solve"]["steps"] if "checkout" in step.get("uses", "")] == [
        {"persist-credentials": False}
    ]
    assert [step for step in jobs["grade"]["steps"] if "uses" in step] == []


def git(folder, *words):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True).strip()


class Actions:
    """Runs a job's steps in a new folder. It imitates checkout and artifacts, and leaves out the `Install` steps."""

    def __init__(self, folder, url, token):
        self.folder, self.origin, self.runs, self.outputs = folder, folder / "origin", 0, {}
        secrets = {"SELECTOR_TOKEN": token, "ANTHROPIC_API_KEY": "secret-a", "OPENAI_API_KEY": "secret-o"}
        self.contexts = {"vars": {"SELECTOR_URL": url}, "secrets": secrets}
        git(folder, "init", "-q", "origin")
        (self.origin / "old").write_text("old\n")
        git(self.origin, "add", ".")
        git(self.origin, "commit", "-qm", "Start")
        self.program("gh", 'if [ "$1" = api ]; then cat "$SEEN/role"; else printf "%s\\0" "$@" > "$SEEN/pull"; fi')
        self.program("pytest", 'env > "$SEEN/check.env"; grep -q 42 answer')
        self.program("codex", f"echo 41 > answer; touch litter; {replay('codex-edit')}")
        work = r"echo 42 > answer; printf '\0\377' > binary; rm old"
        self.program("claude", f'env > "$SEEN/agent.env"; cat > "$SEEN/prompt"; {work}; {replay("claude-code-edit")}')
        (folder / "role").write_text("write\n")

    def program(self, name, script):
        (path := self.folder / "bin" / name).write_text(f"#!/bin/sh\nSEEN={shlex.quote(str(self.folder))}\n{script}\n")
        path.chmod(0o755)

    def label(self):
        """Return the failed step, or else the arguments that opened the pull request."""
        event = {"label": {"name": "agent"}, "issue": {"number": 7, "title": TITLE, "body": BODY}}
        failed = self.job("solve", event) or self.job("propose", event)
        return failed or (self.folder / "pull").read_text().split("\0")[:-1]

    def close(self, branch, merged):
        return self.job("grade", {"pull_request": {"head": {"ref": branch}, "merged": merged}})

    def job(self, name, event):
        self.runs += 1
        job, work, temp = WORKFLOW["jobs"][name], self.folder / f"work-{self.runs}", self.folder / f"temp-{self.runs}"
        work.mkdir()
        temp.mkdir()
        (temp / "event.json").write_text(json.dumps(event))
        contexts = self.contexts | {"github": {"event": event, "token": "secret-gh"}, "runner": {"temp": str(temp)}}
        contexts |= {"needs": self.outputs, "steps": {}}
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(REPO), "HOME": str(temp), "RUNNER_TEMP": str(temp)}
        env |= {"GITHUB_EVENT_PATH": str(temp / "event.json"), "GITHUB_OUTPUT": str(temp / "output")}
        env |= {
            "GITHUB_REPOSITORY": "acme/api",
            "GITHUB_ACTOR": "ann",
            "GITHUB_SHA": git(self.origin, "rev-parse", "@"),
        }
        for step in job["steps"]:
            if "uses" in step:
                self._imitate(step["uses"], filled(step.get("with", {}), contexts), work)
            elif step["name"] != "Install":
                (temp / "output").write_text("")
                own = env | filled(WORKFLOW["env"] | step.get("env", {}), contexts)
                shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
                ran = subprocess.run(shell, cwd=work, env=own, input="", capture_output=True, text=True)
                if ran.returncode:
                    return ran
                contexts["steps"][step.get("id")] = {"outputs": read_env_file((temp / "output").read_text())}
        self.outputs[name] = {"outputs": filled(job.get("outputs", {}), contexts)}
        return None

    def _imitate(self, action, inputs, work):
        match action.partition("@")[0]:
            case "actions/checkout":
                git(work, "clone", "-q", "--depth", "1", self.origin.as_uri(), ".")
            case "actions/upload-artifact":
                (self.folder / inputs["name"]).mkdir(exist_ok=True)
                shutil.copy(inputs["path"], self.folder / inputs["name"])
            case "actions/download-artifact":
                shutil.copytree(self.folder / inputs["name"], Path(inputs["path"]), dirs_exist_ok=True)
            case _:
                pytest.fail(f"{action} has no imitation")


def filled(table, contexts):
    def value_of(match):
        value = reduce(lambda found, key: (found or {}).get(key), match[1].split("."), contexts)
        return value if isinstance(value, str) else "" if value is None else json.dumps(value)

    return {name: re.sub(r"\$\{\{ (\S+) \}\}", value_of, str(text)) for name, text in table.items()}


@pytest.fixture
def actions(home, start_daemon, on_path, tmp_path):
    if not shutil.which("jq"):
        pytest.skip("jq is not installed")
    (weights,) = map(tomllib.loads, examples(PAGE, "toml"))
    init(home, None, {"arms": [CHEAP, STRONG], "ladder": {"pin": [CHEAP, STRONG]}} | weights)
    daemon = start_daemon(home, "--listen", "127.0.0.1:0")
    return Actions(tmp_path, daemon.url, (home / "agent.token").read_text().strip())


def attempts(home):
    task = Selector.open(home).explain("acme/api#7").task
    return task.status, [each.grade for each in task.attempts]


@pytest.mark.long
def test_an_issue_becomes_a_pull_request_whose_fate_grades_the_winner(actions, home, tmp_path):
    pull = actions.label()
    assert isinstance(pull, list), pull.stderr
    branch = pull[3]
    assert pull == ["pr", "create", "--head", branch, "--title", TITLE, "--body", "Closes #7."]
    assert git(actions.origin, "ls-tree", "--name-only", branch).split() == ["answer", "binary"]
    assert git(actions.origin, "show", f"{branch}:answer") == "42"
    assert attempts(home) == ("solved", [0, 1])

    assert f"# {TITLE}\n\n{BODY}".replace("\r", "") in (tmp_path / "prompt").read_text()
    assert list(tmp_path.rglob("made")) == []
    agent, check = ((tmp_path / f"{name}.env").read_text() for name in ("agent", "check"))
    assert "ANTHROPIC_API_KEY=secret-a" in agent
    assert actions.contexts["secrets"]["SELECTOR_TOKEN"] not in agent + check
    assert ("secret-gh" in agent, "secret-" in check) == (False, False)

    assert "An earlier run solved this issue" in actions.label().stderr
    for merged, record in [(False, ("open", [0, 0.4]))] * 2 + [(True, ("solved", [0, 1]))] * 2:
        assert actions.close(branch, merged) is None
        assert attempts(home) == record


@pytest.mark.long
def test_a_rejected_change_leaves_the_remaining_rungs_and_each_pull_request_grades_its_own_session(actions, home):
    actions.program("codex", f"echo 42 > answer; {replay('codex-edit')}")
    first = actions.label()[3]
    assert actions.close(first, merged=False) is None
    second = actions.label()[3]
    assert (actions.close(first, merged=False), actions.close(second, merged=True)) == (None, None)
    assert attempts(home) == ("solved", [0.4, 1])


@pytest.mark.long
def test_no_pull_request_opens_for_a_stranger_or_for_an_unsolved_issue(actions, home, tmp_path):
    (tmp_path / "role").write_text("read\n")
    assert "write access" in actions.label().stderr
    assert Selector.open(home).status().sessions == 0
    (tmp_path / "role").write_text("admin\n")
    actions.program("pytest", "exit 1")
    assert "out-of-rungs" in actions.label().stderr
    assert (attempts(home)[1], (tmp_path / "pull").exists()) == ([0, 0], False)
