"""Whatever a failed attempt does, the folder comes back as it was, and the attempt's work is kept."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from rigs import messy_folder
from selector.runner.git.keeper import TreeKeeper
from selector.runner.git.refs import safe_name
from selector.runner.git.repository import Repository
from tests.runner.ladders import picture, sh
from tests.support import needs

pytestmark = needs("git")
REF = "refs/selector/t/attempt-1"


@pytest.fixture(autouse=True)
def _no_identity(monkeypatch):
    for name, value in messy_folder.GIT_VARIABLES.items():
        monkeypatch.setenv(name, value)


def saved():
    keeper = TreeKeeper(Repository.around(Path.cwd()), "t", "owner", set)
    _, start = keeper.save_start()
    return lambda: keeper.restore(start, REF, "An attempt")


def undone(attempt):
    before, restore = picture(), saved()
    sh(attempt)
    assert picture() != before
    kept = restore()
    assert picture() == before
    return kept


COMMITTED = "git init -q -b main; echo 0 > f; git add .; git commit -qm first\n"
DIVERGED = (
    COMMITTED
    + "git checkout -qb side; echo 1 > f; git commit -qam 1; git checkout -q main; echo 2 > f; git commit -qam 2\n"
)
SUBMODULE = (
    "git init -q -b main ../lib; (cd ../lib; echo 0 > g; echo '*.o' > .gitignore; git add .; git commit -qm lib)\n"
    + COMMITTED
    + "git submodule -q add ../lib lib; git commit -qm lib; echo mine >> lib/g; echo built > lib/g.o\n"
)
CASES = {
    "no commit yet": ("git init -q; echo 0 > f; git add f", "git add .; git commit -qm x; git checkout -qb b"),
    "no index yet": ("git init -q", "git add .; git commit -qm x; rm task.md"),
    "detached": (COMMITTED + "git checkout -q --detach", "git checkout -q main; git commit -qm x --allow-empty"),
    "detaches": (COMMITTED + "git branch a", "git checkout -q --detach; git branch -D main a; git checkout -qb a/b"),
    "switches back": (DIVERGED, "git checkout -q side; git commit -qm x --allow-empty; git checkout -q main"),
    "ends a merge": (DIVERGED + "git merge side || true", "echo 3 > f; git commit -qam merged"),
    "ends a rebase": (DIVERGED + "git rebase side || true", "git add f; GIT_EDITOR=true git rebase --continue"),
    "ends a pick": (DIVERGED + "git cherry-pick side || true", "git cherry-pick --abort"),
    "begins a rebase": (DIVERGED, "git rebase side || true"),
    "line endings": (
        COMMITTED + r"echo '* text=auto eol=lf' > .gitattributes; printf 'a\r\nb\n' > f; printf 'c\r\n' > new",
        "echo x > f; rm new",
    ),
    "a filter": (
        COMMITTED + "git config filter.up.clean 'tr a-z A-Z'; echo '* filter=up' > .gitattributes; echo low > f",
        "git add -A; git commit -qm x; rm f; git checkout f",
    ),
    "no file modes": (COMMITTED + "git config core.fileMode false; mkdir d", "chmod +x f; chmod 700 d"),
    "assumed unchanged": (COMMITTED + "git update-index --assume-unchanged f; echo mine > f", "echo x > f"),
    "a split index": (COMMITTED + "git config core.splitIndex true; echo 1 > f; git add f", "git reset -q --hard"),
    "sparse": (COMMITTED + "mkdir d; echo 0 > d/g; git add d; git commit -qm d; git sparse-checkout set e", "rm f"),
    "garbage collected": (
        COMMITTED + "echo only staged > f; git add f; echo later > f",
        "git add f; git commit -q --amend -m x; git reflog expire --expire=now --all; git gc -q --prune=now",
    ),
    "tracked but ignored": (
        COMMITTED + "echo out/ > .gitignore; mkdir out; echo 0 | tee out/kept > out/built; git add -f out/kept",
        "git rm -qf out/kept",
    ),
    "ignores everything": (COMMITTED, "echo '*' > .gitignore; mkdir d; echo x > d/new"),
    "excludes": (COMMITTED, "echo new >> .git/info/exclude; echo x > new"),
    "a self-ignoring folder": (COMMITTED + "mkdir -p v/bin; echo '*' > v/.gitignore; echo 0 > v/bin/p", "git add -f v"),
    "a link for a folder": (COMMITTED + "mkdir d ../out; echo 0 > d/g; echo 1 > ../out/g", "rm -r d; ln -s ../out d"),
    "works in a submodule": (SUBMODULE, "cd lib; git checkout -qb b; echo x > h; git add -A; git commit -qm x"),
    "drops a submodule's link": (SUBMODULE, "rm lib/.git lib/g lib/.gitignore"),
    "works in a nested one": (
        COMMITTED + "git init -q -b main n; cd n; echo 0 > g; git add g; git commit -qm n; echo 1 > g",
        "cd n; git commit -qam x; echo x > h",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_folder_comes_back(case):
    users_work, attempt = CASES[case]
    sh(users_work)
    assert undone(attempt).ref == REF
    sh("git fsck --no-dangling")


def test_a_wrecked_folder_comes_back_and_the_ref_has_all_the_work_but_no_secret():
    sh(messy_folder.USERS_WORK)
    index = Path(".git/index").read_bytes()
    undone(messy_folder.WRECKING)
    assert Path(".git/index").read_bytes() == index
    assert sh(f"git show {REF}:answer {REF}:hidden {REF}:notes") == "wrong\nwrong\nnotes\nwrong\n"
    assert "+wrong" in sh(f"git show {REF} -- src/a.py")
    assert {"on main", "on a branch"} <= set(sh(f"git log --format=%s {REF}").splitlines())
    assert not {".env", ".venv"} & set(sh(f"git ls-tree --name-only {REF}").split())


def test_new_ignored_files_stay_even_if_the_attempt_stopped_ignoring_them():
    sh(COMMITTED + "echo deps/ > .gitignore")
    restore = saved()
    sh("rm .gitignore; mkdir -p deps/x; echo 0 | tee deps/x/.gitignore > deps/x/g; git add -A")
    restore()
    assert sh("cat deps/x/.gitignore deps/x/g; git status --short") == "0\n0\n?? .gitignore\n"


def test_what_no_commit_can_hold_is_moved_aside():
    sh(COMMITTED + "echo '*.log' > .gitignore")
    kept = undone("rm f; mkdir f; echo log > f/a.log; git init -q n; cd n; echo 0 > g; git add g; git commit -qm inner")
    aside = ".git/selector/aside/t/attempt-1"
    assert sh(f"cat {aside}/f/a.log; git --git-dir {aside}/n/.git log --format=%s") == "log\ninner\n"
    assert [aside in note for note in kept.notes] == [True, True]


def test_the_loss_of_an_ignored_file_is_told():
    sh(messy_folder.USERS_WORK)
    restore = saved()
    sh("git clean -qfdx")
    assert "'.env', '.venv', 'logs/old.log'" in restore().notes[0]
    assert Path("notes").read_text() == "notes\n"


def test_other_working_trees_are_left_alone():
    sh(COMMITTED + "git worktree add -q inside -b theirs")
    restore = saved()
    sh("echo x > f; git stash -q; cd inside; git commit -qm y --allow-empty; git branch new; echo y > f; git stash -q")
    sh("echo z > inside/f")
    restore()
    theirs = sh("git log -1 --format=%s new; git stash list --format=%gs | cut -d: -f1; cat inside/f")
    assert theirs == "y\nWIP on theirs\nz\n"


def test_a_worktree_of_a_bare_repository_gets_its_branch_back(monkeypatch):
    sh(COMMITTED + "git clone -q --bare . ../bare; git -C ../bare worktree add -q ../linked main")
    monkeypatch.chdir("../linked")
    undone("git commit -qm x --allow-empty; git checkout -qb b")


def test_a_damaged_index_and_a_lock_that_was_left_are_repaired(monkeypatch):
    monkeypatch.setattr("selector.runner.git.positions._LOCK_WAIT", 0.1)
    sh(COMMITTED)
    before, restore = picture(), saved()
    sh("echo junk > .git/index; touch .git/index.lock")
    assert "index.lock" in restore().notes[0]
    assert (picture(), Path(".git/index.lock").exists()) == (before, False)


def test_no_hook_runs():
    sh(COMMITTED + "echo 1 > f; git stash -q")
    hooks = "reference-transaction post-index-change post-checkout pre-commit post-commit"
    for hook in (Path(".git/hooks", name) for name in hooks.split()):
        hook.write_text(f"#!/bin/sh\ntouch {Path.cwd()}/../fired")
        hook.chmod(0o755)
    restore = saved()
    sh("g='git -c core.hooksPath=none'; $g stash pop -q; $g checkout -qb b")
    restore()
    assert not Path("../fired").exists()
    sh("git branch by-hand")
    assert Path("../fired").exists()


def test_python_does_not_go_on_running_the_attempts_bytecode(monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.delenv("PYTHONPYCACHEPREFIX", raising=False)
    sh(COMMITTED + "echo __pycache__ > .gitignore; echo 'print(1)' > m.py")
    restore, command = saved(), [sys.executable, "-S", "-c", "import m"]
    Path("m.py").write_text("print(2)\n")
    assert subprocess.check_output(command) == b"2\n"
    restore()
    assert subprocess.check_output(command) == b"1\n"


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read and write anything")
def test_rights_that_the_attempt_took_away_are_no_obstacle():
    sh(COMMITTED + "mkdir d; echo 0 > d/g")
    before, restore = picture(), saved()
    sh("echo x > d/g; mkdir new; echo x > new/h; chmod 0 f new/h new; chmod 500 d")
    restore()
    assert picture() == before


def test_any_task_id_gives_a_ref_of_its_own():
    ids = ["a", "A", "a b", "a/b", "a-b", "../..", "-x", "x.lock", "@{1}", "ü", "é", "x" * 256, "$(touch y)"]
    assert len({safe_name(each).lower() for each in ids}) == len(ids)
    for each in ids:
        subprocess.run(["git", "check-ref-format", f"refs/selector/{safe_name(each)}/start-1"], check=True)
