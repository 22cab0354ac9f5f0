"""The examples in the README and the manual run, page by page, and their links lead somewhere."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest

from rigs import python_reference
from selector import Selector
from selector.service.creation import init
from tests.runner.stubs import FIXTURES, PROGRAMS, replay
from tests.support import REPO

PAGES = [REPO / "README.md", *sorted((REPO / "docs").rglob("*.md"))]


def name_of(page):
    return str(page.relative_to(REPO))


def examples(page, language):
    blocks = re.findall(r"(<!-- not run: .*? -->\n)?```(\w*)\n(?s:(.*?))```", page.read_text())
    return [code for skipped, tag, code in blocks if tag == language and not skipped]


def pages_with(language):
    return pytest.mark.parametrize("page", [p for p in PAGES if examples(p, language)], ids=name_of)


def laptop(folder):
    """A home with the harnesses' logs, and for each harness a script that replays one session of the real one."""
    shutil.copytree(FIXTURES / "logs", folder)
    (folder / "bin").mkdir()
    for program in PROGRAMS:
        session = replay(f"{program.replace('claude', 'claude-code')}-edit")
        (folder / "bin" / program).write_text(f"#!/bin/sh\necho hello > greeting.txt; {session}\n")
        (folder / "bin" / program).chmod(0o755)
    return {"HOME": str(folder), "PATH": f"{folder / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"}


@pages_with("sh")
def test_shell_examples_run_in_order(page, home, tmp_path):
    script = "\n".join(examples(page, "sh"))
    for program in ("curl", "git", "jq"):
        if f"{program} " in script and not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    env = os.environ | laptop(home.with_name("laptop"))
    output = tmp_path / "output"
    with output.open("w") as file:
        command = ["bash", "-euxo", "pipefail", "-c", script]
        shell = subprocess.Popen(command, cwd=tmp_path, env=env, stdout=file, stderr=file, start_new_session=True)
    try:
        assert shell.wait(timeout=120) == 0, output.read_text()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


@pages_with("python")
def test_python_examples_run(page, home, tmp_path):
    script = "\n".join(examples(page, "python"))
    ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


@pages_with("toml")
def test_settings_examples_are_accepted_in_memory_and_from_a_file(page, home):
    for number, example in enumerate(examples(page, "toml")):
        settings = {"arms": ["codex:gpt-5.4"]} | tomllib.loads(example)
        assert set(Selector.in_memory(settings).status().arms) == set(settings["arms"])
        init(home, f"example-{number}", settings)
        assert set(Selector.open(home, bandit=f"example-{number}").status().arms) == set(settings["arms"])


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_and_named_scripts_exist(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    for script in re.findall(r"\b(?:scripts|benchmarks|rigs)/(?!NAME)[\w.-]*\w", text):
        assert (REPO / script).exists(), script
    for folder, module in re.findall(r"-m (benchmarks|rigs)\.(?!NAME)(\w+)", text):
        assert (REPO / folder / f"{module}.py").exists(), module


def test_the_readme_links_to_every_page():
    readme = (REPO / "README.md").read_text()
    assert [name_of(page) for page in PAGES[1:] if f"]({name_of(page)})" not in readme] == []


def test_the_python_reference_is_current():
    for page, text in python_reference.render().items():
        assert page.read_text() == text, f"{name_of(page)} is out of date; run `python -m rigs.python_reference`"
