"""Looks at this machine's other processes, through psutil, so that Linux and macOS take the same path."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_OUT_OF_REACH = (psutil.Error, OSError)  # it has ended, or is another user's


class _Process(NamedTuple):
    pid: int
    parent: int
    group: int


def _processes() -> Iterator[tuple[psutil.Process, int]]:
    """Yield each process with its group. Some containers let no process see the others, and then there are none."""
    pids: list[int] = []
    with suppress(*_OUT_OF_REACH, IndexError):
        pids = psutil.pids()
    for pid in pids:
        with suppress(*_OUT_OF_REACH):
            yield psutil.Process(pid), os.getpgid(pid)


def descendant_groups(leader: int) -> set[int]:
    """Return the process groups of the leader and all its descendants.

    Harnesses run their shells in separate groups, which a signal to the harness's group would miss.
    """
    table, descendants = [], {leader}
    for process, group in _processes():
        with suppress(*_OUT_OF_REACH):
            table.append(_Process(process.pid, process.ppid(), group))
    while more := {each.pid for each in table if each.parent in descendants or each.group == leader} - descendants:
        descendants |= more
    return {each.group for each in table if each.pid in descendants}


def without_dead(groups: set[int]) -> set[int]:
    """Leave out the groups that are seen to hold only zombies, which a signal still reaches."""
    seen, alive = set(), set()
    for process, group in _processes():
        with suppress(*_OUT_OF_REACH):
            if group in groups:
                seen.add(group)
                alive |= set() if process.status() == psutil.STATUS_ZOMBIE else {group}
    return groups - (seen - alive)


def can_see_processes() -> bool:
    return any(_processes())


def values_of(variable: str) -> dict[int, str]:
    """Return an environment variable's value in each process outside our own group that has it."""
    found = {}
    for process, group in _processes():
        with suppress(*_OUT_OF_REACH, KeyError):
            if group != os.getpgrp():
                found[process.pid] = process.environ()[variable]
    return found


def files_being_written() -> set[Path]:
    """Return the files that this process, or another in its pipeline such as tee, has open for writing.

    Only Linux says how a file was opened. Elsewhere, all the open files count.
    """
    files: set[Path] = set()
    for process, group in _processes():
        with suppress(*_OUT_OF_REACH):
            opened = process.open_files() if group == os.getpgrp() else []
            files |= {Path(each.path) for each in opened if getattr(each, "mode", "w") != "r"}
    return files
