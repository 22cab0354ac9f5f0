"""A selector that is in use when its process forks, as under multiprocessing or a pre-forking server."""

import subprocess
import sys
from textwrap import dedent

from selector import Selector
from tests.bandits import A

_OPENING = f"""
import asyncio, os, signal, sys, time
from selector import AsyncSelector, Selector
state, arm = sys.argv[1], {A!r}
"""


def script(code, state):
    return [sys.executable, "-W", "ignore", "-c", _OPENING + dedent(code), str(state)]


def test_a_childs_grades_count_after_its_parent_has_closed_the_ledger(state):
    code = """
        wait, go = os.pipe()
        asyncio.run(AsyncSelector.open(state).observe(arm, 1))
        with Selector.open(state) as selector:
            selector.observe(arm, 1)
            if not os.fork():
                signal.alarm(10)
                os.read(wait, 1)
                selector.observe(arm, 1)
                asyncio.run(AsyncSelector.open(state).observe(arm, 1))
                os._exit(0)
            selector.observe(arm, 1)
        os.write(go, b"x")
        sys.exit(bool(os.wait()[1]))
    """
    subprocess.run(script(code, state), check=True)
    assert Selector.open(state).status().arms[A].rewards == 5


def test_a_child_does_not_keep_the_lock_of_a_parent_that_was_killed_in_a_call(state):
    code = """
        with Selector.open(state) as selector:
            selector.observe(arm, 1)
            if not os.fork():
                os.read(0, 1)
                os._exit(0)
            from selector.service.folder import Folder
            Folder.run = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
            selector.status()
    """
    with subprocess.Popen(script(code, state), stdin=subprocess.PIPE) as parent:
        assert parent.wait() == -9
        assert Selector.open(state, timeout=0.2).status().arms[A].rewards == 1
