"""Ends the processes that an attempt left behind, which could write to the folder after it has been put back."""

import os
import time

from selector.base.errors import Conflict
from selector.runner.process_table import can_see_processes, descendant_groups, values_of
from selector.runner.processes import GRACE, MARK, WORKING, end_groups


def new_mark() -> str:
    """Return a variable's name. Children inherit it, even those that leave their process group and their parent."""
    return f"{MARK}{os.urandom(8).hex().upper()}"


def end_strays(mark: str, after_kill: bool = False) -> None:
    """End every process that has the mark. After a kill, also wait until that run's watchdog has done its work."""
    if not can_see_processes():
        time.sleep((GRACE + 1) * after_kill)
        return
    deadline = time.monotonic() + 4 * GRACE
    while marked := values_of(mark):
        if time.monotonic() > deadline:
            raise Conflict(f"process {min(marked)} of an earlier attempt does not end; end it, and run the task again")
        groups = {group for pid, value in marked.items() if value == WORKING for group in descendant_groups(pid)}
        end_groups(groups - {os.getpgrp()}, [])
        time.sleep(0.02)
