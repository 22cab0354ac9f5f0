"""A git checkout with every kind of unfinished work, an agent that wrecks it, and a way to compare such folders."""

import os
import stat
import subprocess
from pathlib import Path

GIT_VARIABLES = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
# The name is given to each command, so that selector itself runs with none.
_GIT = 'git() { command git -c user.name=test -c user.email=test@example.com -c protocol.file.allow=always "$@"; }\n'

USERS_WORK = r"""
git init -q -b main .
mkdir -p src/deep empty .venv/bin logs
printf '.venv/\n*.log\n.env\n' > .gitignore
for name in src/a.py src/deep/b.py staged gone both stashed tool; do echo "$name" > $name; done
chmod 755 tool; ln -s src/a.py link; echo Do it. > task.md
git add .; git commit -qm first; git branch other
echo earlier >> stashed; git stash -q
echo more >> src/a.py; echo more >> staged; echo one >> both; git add staged both; echo two >> both; rm gone
echo later > intended; git add -N intended
echo notes > notes; chmod 600 notes; printf 'odd' > "$(printf 'odd \n"name\\\377')"; ln -s nowhere/ dangling
echo python > .venv/bin/python; echo secret > .env; echo old > logs/old.log
"""

WRECKING = r"""
echo wrong > answer; echo wrong >> src/a.py; chmod 644 tool; chmod 777 notes; ln -sfn task.md link
git add -A; git commit -qm "on main"; git stash pop -q
git checkout -qb wrecked
printf 'hidden\nnotes\n' > .gitignore; echo wrong > hidden; echo wrong > logs/new.py; echo wrong >> notes
rm -r src/deep task.md staged; echo wrong > src/deep; mkdir -p staged new/empty; echo wrong > staged/file; rmdir empty
git add src; git commit -qm "on a branch"
echo wrong >> both; git stash push -q both
git add -f .env
"""


def shell(folder: Path, script: str) -> str:
    ran = subprocess.run(
        ["sh", "-ec", as_user(script)], cwd=folder, env=os.environ | GIT_VARIABLES, capture_output=True
    )
    if ran.returncode:
        raise RuntimeError(f"the script failed: {ran.stdout!r} {ran.stderr!r}")
    return os.fsdecode(ran.stdout)


def as_user(script: str) -> str:
    return _GIT + script


def picture(folder: Path) -> dict[str, object]:
    """Return every file's mode and bytes, ignored or not, and what git says of each repository."""
    found: dict[str, object] = {}
    for parent, folders, files in os.walk(folder):
        name = str(Path(parent).relative_to(folder))
        if ".git" in (*folders, *files):
            found[f"git in {name}"] = shell(Path(parent), _QUESTIONS)
        folders[:] = [each for each in folders if each != ".git"]
        for path in (Path(parent, each) for each in (*folders, *files)):
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None  # noqa: PTH115
            found[str(path.relative_to(folder))] = oct(mode), content
    return found


_QUESTIONS = """
export GIT_OPTIONAL_LOCKS=0
git status --long --ignore-submodules; git rev-parse -q --verify HEAD || true; git ls-files --stage
git for-each-ref refs/heads; git stash list --format='%H %gs'
"""
