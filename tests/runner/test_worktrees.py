"""`run --worktree`: the user's folder is only read, and each winner becomes a branch."""

import json
from pathlib import Path

from rigs.messy_folder import WRECKING
from tests.runner.ladders import LOSE, WIN, files_only, picture, sh
from tests.support import needs

pytestmark = needs("git")
WORKTREE = ["--worktree"]


def test_it_starts_from_the_users_work_sees_ignored_files_and_leaves_only_a_branch(messy, climb, tmp_path):
    sees = "git status --short; cat src/a.py both notes .env .venv/bin/python logs/old.log"
    before = sh(sees)
    harmless = WRECKING.replace("git stash", "true")  # the stash is shared with the user
    result = climb(
        harmless,
        f"({sees}) > {tmp_path}/seen; {WIN}; rm both; mkdir __pycache__; touch __pycache__/x",
        options=WORKTREE,
    )
    assert (tmp_path / "seen").read_text() == before == sh(sees)
    assert (result["branch"], files_only(picture())) == ("selector/t", files_only(messy))
    assert sh("git show --format= --name-status selector/t").split() == ["A", "answer", "D", "both"]
    assert sh("git branch --format='%(refname:short)'").split() == ["main", "other", "selector/t"]
    assert sh("git show selector/t~:notes; git rev-parse selector/t~2") == "notes\n" + sh("git rev-parse HEAD")
    assert ".env" not in sh("git ls-tree -r --name-only selector/t")
    assert len(sh("git worktree list").splitlines()) == 1


def test_two_winners_that_touch_one_file_are_both_kept(repository, agents, start, tmp_path):
    both_run = f"touch {tmp_path}/$SELECTOR_TASK; until [ -e {tmp_path}/x -a -e {tmp_path}/y ]; do sleep 0.02; done"
    arguments = agents(f"{both_run}; echo $SELECTOR_TASK > code", check="true")
    runs = [start("run", "--json", "--worktree", "--task", task, "--timeout", "30", *arguments) for task in "xy"]
    branches = [json.loads(run.communicate(timeout=60)[0])["branch"] for run in runs]
    assert [sh(f"git show {branch}:code") for branch in branches] == ["x\n", "y\n"]
    assert sh(f"cat code; git cherry-pick {branches[0]} > /dev/null; cat code") == "code\nx\n"


def test_a_branch_of_that_name_is_not_moved_and_the_commit_obeys_line_endings(repository, climb, monkeypatch):
    sh("git branch selector/t; mkdir sub; echo '* text' > .gitattributes; echo 0 > sub/f; git add .; git commit -qm 2")
    monkeypatch.chdir("sub")
    assert climb(r"printf 'a\r\n' > f", check="grep a f", options=WORKTREE)["branch"] == "selector/t.2"
    assert sh("git show selector/t.2:sub/f; git log -1 --format=%s selector/t") == "a\nfirst\n"


def test_it_says_what_a_worktree_cannot_do(agents, climb, cli):
    sh("git init -q -b main")
    assert "first commit" in climb(WIN, options=WORKTREE, status=2)["detail"]
    sh("git init -q ../lib; (cd ../lib; echo 0 > g; git add .; git commit -qm lib); git submodule -q add ../lib lib")
    sh("git add .; git commit -qm first; mkdir -p v/lib/python3/site-packages; echo '*' > v/.gitignore")
    Path("v/lib/python3/site-packages/own.pth").write_text(f"{Path.cwd()}/src")
    ran = cli("run", "--task", "t", "--worktree", *agents(f"echo 1 >> lib/g; {WIN}"))
    assert ["editable install" in ran.err, "lacks the changes inside submodules" in ran.err] == [True, True]
    assert sh("git ls-tree --name-only selector/t").split() == [".gitmodules", "answer", "lib", "task.md"]
    assert climb(LOSE, options=WORKTREE)["branch"] == "selector/t"
    assert sh("git show refs/selector/t/attempt-1:lib/g; cat lib/g") == "0\n1\n0\n"
    sh("git rev-parse HEAD > .git/MERGE_HEAD")
    assert "merge or rebase" in climb(LOSE, task="u", options=WORKTREE, status=2)["detail"]
