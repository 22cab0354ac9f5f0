"""What docs/architecture.md promises of the code's shape."""

import ast
import json
import re
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from tests.support import REPO

SOURCES = sorted((REPO / "selector").rglob("*.py"))

# For each kind of addition: its file, that file's text, the list that it joins, where in that list, and its line.
ADDITIONS = {
    "harnesses/parrot.py": (
        """
from selector.harnesses.preset import Preset
def read(text, reading):
    reading.recognised = reading.worked = "squawk" in list(text)
PRESET = Preset(name="parrot", command="echo squawk", read=read)
""",
        "harnesses/__init__.py",
        "plain.PRESET,\n",
        "added.PRESET,",
    ),
    "health/audits/lonely.py": (
        """
from selector.model.findings import Finding
def lonely(subject):
    yield Finding("lonely", "note", None, "It is lonely.", "selector arms")
""",
        "health/audits/__init__.py",
        '("settings-changed",),\n',
        'added.lonely: ("lonely",),',
    ),
    "history/sources/tally.py": (
        """
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from selector.history.job import ImportSource
from selector.history.row_import import ROW_FLAGS, import_rows
from selector.history.rows import SessionLine
@contextmanager
def open_rows(file, options, now):
    rows = (SessionLine(n, f"t{n}", line.strip(), None, None, False, 1.0) for n, line in enumerate(file.lines()))
    yield SimpleNamespace(progress=1.0), rows
SOURCE = ImportSource("a tally", lambda file: file.name.endswith(".tally"), partial(import_rows, open_rows), ROW_FLAGS)
""",
        "history/sources/__init__.py",
        "gptme_state.SOURCE,\n",
        "added.SOURCE,",
    ),
    "selection/no_b.py": (
        """
def leave_out_b(pick):
    pick.arms = [arm for arm in pick.arms if arm != "parrot:b"]
""",
        "selection/stages.py",
        "eligibility.keep_eligible_arms,\n",
        "added.leave_out_b,",
    ),
    "policies/even.py": (
        """
import numpy as np
from selector.policies.thompson import Thompson
class Even(Thompson):
    def probabilities(self, state, arms, context, count, now):
        return np.full(len(arms), count / len(arms))
""",
        "policies/__init__.py",
        "TopTwo,\n",
        '"even": added.Even,',
    ),
}


def test_a_harness_an_audit_a_source_a_stage_and_a_policy_are_each_one_file_and_one_entry(tmp_path, home):
    package = shutil.copytree(REPO / "selector", tmp_path / "selector")
    for path, (text, registry, place, entry) in ADDITIONS.items():
        (package / path).write_text(text)
        imported = f"import selector.{path.removesuffix('.py').replace('/', '.')} as added\n"
        (package / registry).write_text(imported + (package / registry).read_text().replace(place, f"{place}{entry}\n"))

    def call(*arguments):
        ran = subprocess.run(
            [sys.executable, "-m", "selector", "--json", *arguments], cwd=tmp_path, capture_output=True
        )
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout)

    call("init", "--policy", "even", *(f"--arm=parrot:{model}" for model in "abc"))
    (tmp_path / "past.tally").write_text("parrot:a\nparrot:a\n")
    assert call("import", "past.tally")["new"] == 2
    assert call("select")["probabilities"] == {"parrot:a": 0.5, "parrot:c": 0.5}
    report = call("run", "--prompt", "Speak.", "--grader", "echo 1")
    assert (report["result"], report["arm"].partition(":")[0]) == ("graded", "parrot")
    assert [finding["check"] for finding in call("audit")["findings"]] == ["lonely"]
    assert call("silence", "lonely", "--reason", "known", "--until", "1d")["changes"]


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text()) for path in SOURCES)
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_nothing_outside_the_policies_asks_which_policy_it_has():
    asking = re.compile(
        r"""policy (?:==|!=|in|not in) [("']|isinstance\([\w.]*policy, (?!str|Live)"""
        r"""|policies\.(?:pooled|thompson|top_two)"""
    )
    outside = (path for path in SOURCES if not path.is_relative_to(REPO / "selector/policies"))
    assert [path.name for path in outside if asking.search(path.read_text())] == []


def test_the_architecture_page_names_files_that_exist():
    named = re.findall(r"`([a-z_/]+\.py)`", (REPO / "docs/architecture.md").read_text())
    assert len(named) > 10
    assert [path for path in named if not ((REPO / "selector" / path).exists() or (REPO / path).exists())] == []


@pytest.mark.parametrize(
    "link", [path for path in sorted((REPO / "scripts").iterdir()) if path.is_symlink()], ids=lambda link: link.name
)
def test_each_released_script_path_leads_to_a_program(link):
    from scripts.moved import MOVED

    assert link.resolve().name == "moved.py"
    assert '__name__ == "__main__"' in (REPO / f"{MOVED[link.stem].replace('.', '/')}.py").read_text()


def test_and_runs_it(tmp_path):
    ran = subprocess.run([sys.executable, REPO / "scripts/crash_test.py", "--help"], cwd=tmp_path, capture_output=True)
    assert (ran.returncode, b"kill -9" in ran.stdout) == (0, True)
