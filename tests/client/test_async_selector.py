import asyncio
import inspect
import time

import pytest

from selector import AsyncSelector, NotFound, Selector
from selector.base import layout
from selector.service.lock import Lock


def public(kind):
    return {name: getattr(kind, name) for name in vars(kind) if not name.startswith("_")}


def test_it_has_the_selectors_methods_with_their_signatures_and_docstrings():
    ours, theirs = public(AsyncSelector), public(Selector)
    assert list(ours) == list(theirs)
    for name, method in ours.items():
        assert (inspect.signature(method), method.__doc__) == (inspect.signature(theirs[name]), theirs[name].__doc__)
        assert inspect.iscoroutinefunction(method) == (name not in ("open", "connect", "in_memory"))


def test_sessions_at_once_are_each_counted_and_errors_are_the_same(served):
    async def session(selector):
        await selector.reward((await selector.select()).id, grade=1.0)

    async def main():
        local = AsyncSelector.open(served.root, bandit=served.name)
        async with AsyncSelector.connect(served.daemon.url, served.token("agent"), bandit=served.name) as remote:
            await asyncio.gather(*(session(each) for each in (local, remote) * 20))
            with pytest.raises(NotFound, match="no session"):
                await remote.reward("unknown", 1.0)
        return await local.status()

    assert asyncio.run(main()).sessions == 40


def test_the_loop_runs_while_the_bandit_is_busy_and_cancelled_grades_still_count(state):
    selector, lock = Selector.open(state), Lock(state / layout.LOCK)
    arm = next(iter(selector.status().arms))

    async def main():
        calls = [asyncio.create_task(AsyncSelector.open(state).observe(arm, 1.0)) for _ in range(34)]
        await asyncio.sleep(0.05)
        assert all(call.cancel() for call in calls)

    assert lock.try_acquire()
    asyncio.run(main())
    lock.release()
    deadline = time.monotonic() + 20
    while selector.status().sessions < 34:
        assert time.monotonic() < deadline
