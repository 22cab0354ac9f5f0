"""The public Python API for asyncio. Each method is the `Selector`'s own, run on a worker thread."""

import asyncio
import contextvars
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from selector.client.selector import Selector

P = ParamSpec("P")
R = TypeVar("R")


@cache
def _workers() -> ThreadPoolExecutor:
    """Not the loop's default pool: calls that wait for a busy bandit would hold up other work, such as DNS."""
    return ThreadPoolExecutor(32, thread_name_prefix="selector")


os.register_at_fork(after_in_child=_workers.cache_clear)  # a child would wait for threads that it does not have


async def _on_worker(call: Callable[[], R]) -> R:
    """Shielded, so that a cancelled task does not drop a grade that is still waiting for a worker."""
    return await asyncio.shield(asyncio.wrap_future(_workers().submit(contextvars.copy_context().run, call)))


def _awaitable(
    method: Callable[Concatenate[Selector, P], R],
) -> Callable[Concatenate["AsyncSelector", P], Coroutine[Any, Any, R]]:
    async def call(self: "AsyncSelector", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await _on_worker(partial(method, self._selector, *args, **kwargs))

    wraps(method)(call)
    return call


def _constructor(create: Callable[P, Selector]) -> "staticmethod[P, AsyncSelector]":
    def call(*args: P.args, **kwargs: P.kwargs) -> "AsyncSelector":
        return AsyncSelector(create(*args, **kwargs))

    wraps(create)(call)
    return staticmethod(call)


class AsyncSelector:
    """A `Selector` for asyncio, with the same constructors, methods, replies and errors.

    Await the methods, and not the constructors. `async with` does what `with` does. Up to 32 calls run at once, and a
    call that is cancelled is still carried out.

    >>> import asyncio
    >>> async def one_session():
    ...     selector = AsyncSelector.in_memory({"arms": ["codex:gpt-5.4"]})
    ...     decision = await selector.select()
    ...     return await selector.reward(decision.id, 0.7)
    >>> asyncio.run(one_session()).result
    'graded'
    """

    def __init__(self, _selector: Selector) -> None:
        self._selector = _selector

    async def __aenter__(self) -> Self:
        self._selector.__enter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await _on_worker(self._selector.__exit__)

    open = _constructor(Selector.open)
    connect = _constructor(Selector.connect)
    in_memory = _constructor(Selector.in_memory)

    select = _awaitable(Selector.select)
    reward = _awaitable(Selector.reward)
    observe = _awaitable(Selector.observe)
    void = _awaitable(Selector.void)
    finish = _awaitable(Selector.finish)
    amend = _awaitable(Selector.amend)
    status = _awaitable(Selector.status)
    log = _awaitable(Selector.log)
    explain = _awaitable(Selector.explain)
    plateau = _awaitable(Selector.plateau)
    audit = _awaitable(Selector.audit)
    summary = _awaitable(Selector.summary)
    reports = _awaitable(Selector.reports)
    silence = _awaitable(Selector.silence)
    explore = _awaitable(Selector.explore)
    rebuild = _awaitable(Selector.rebuild)
    add_arms = _awaitable(Selector.add_arms)
    retire_arms = _awaitable(Selector.retire_arms)
    restore_arms = _awaitable(Selector.restore_arms)
    reset_arms = _awaitable(Selector.reset_arms)
    alias_arm = _awaitable(Selector.alias_arm)
    limit_arm = _awaitable(Selector.limit_arm)
    block = _awaitable(Selector.block)
    unblock = _awaitable(Selector.unblock)
    set_decay = _awaitable(Selector.set_decay)
    apply_decay = _awaitable(Selector.apply_decay)
    set_published = _awaitable(Selector.set_published)
    recover = _awaitable(Selector.recover)
