"""Names the refs that keep snapshots, and deletes old ones."""

import re
import time
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from selector.base.errors import Refused
from selector.base.times import parse_duration
from selector.runner.git.program import git, split
from selector.runner.git.repository import Repository

_PREFIX = "refs/selector/"
_PRUNED = re.compile(rf"{_PREFIX}[\w-]+/(?:start|attempt)-\d+")


def safe_name(text: str) -> str:
    """Return a name for a ref or a file. Different texts get different names, even where case is ignored.

    >>> safe_name("issue-812"), safe_name("../A b")
    ('issue-812', 'A-b--2c4423d8')
    """
    if len(text) <= 60 and re.fullmatch(r"[a-z0-9_]+(?:-[a-z0-9_]+)*", text):
        return text
    plain = "-".join(re.findall(r"[A-Za-z0-9_]+", text))[:40].rstrip("-") or "task"
    return f"{plain}--{blake2b(ascii(text).encode(), digest_size=4).hexdigest()}"


def next_ref(top: Path, task: str, kind: str, least: int = 1) -> str:
    """Return an unused ref such as refs/selector/TASK/attempt-2."""
    folder = f"{_PREFIX}{safe_name(task)}"
    used = (ref.rpartition(f"/{kind}-")[2] for ref in split(git(top, "for-each-ref", "--format=%(refname)", folder)))
    return f"{folder}/{kind}-{max([least, *(int(number) + 1 for number in used if number.isdecimal())])}"


def ref_that_names(top: Path, task: str, session_id: str) -> str | None:
    """Return the task's ref whose message names the session, if there is one."""
    listing = git(top, "for-each-ref", "--format=%(refname) %(contents)%00", f"{_PREFIX}{safe_name(task)}")
    return next((each.split()[0] for each in split(listing, "\0") if session_id in each), None)


def aside_folder(repository: Repository, ref: str) -> Path:
    """Return the folder for what the ref's commit cannot hold. It is never pruned, as it may have a whole history."""
    return repository.common / "selector/aside" / ref.removeprefix(_PREFIX)


def prune_refs(repository: Repository, owner: str, keep: str | None, needed: set[str]) -> None:
    """Delete the owner's starts and attempts that are older than `keep`, but for the refs in `needed`."""
    if keep is None or keep == "forever":
        return
    cutoff, form = time.time() - parse_duration(keep), "--format=%(refname) %(committerdate:unix) %(authoremail)"
    for line in split(git(repository.top, "for-each-ref", form, _PREFIX)):
        ref, made, author = line.split(" ", 2)
        if author == f"<{owner}>" and _PRUNED.fullmatch(ref) and int(made) < cutoff and ref not in needed:
            with suppress(Refused):  # another run may be pruning too
                git(repository.top, "update-ref", "-d", ref)
