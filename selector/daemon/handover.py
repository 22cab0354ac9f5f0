"""Passes requests from the event loop to the writer's thread in batches, because each hand-over costs a wake-up."""

import asyncio
from contextlib import suppress

from selector.daemon.worker import Worker
from selector.operations.messages import Reply, Request

Result = Reply | BaseException | None


class Handover:
    """Batches quick requests. Use it only on the event loop's thread. A batch is answered when its last one ends."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._waiting: list[tuple[str | None, Request, asyncio.Future[Result]]] = []

    async def call(self, bandit: str | None, request: Request) -> Reply | None:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._send)  # runs after the other requests that arrived with this one
        self._waiting.append((bandit, request, answer := loop.create_future()))
        result: Result = await answer
        if isinstance(result, BaseException):
            raise result
        return result

    def _send(self) -> None:
        waiting, self._waiting = self._waiting, []
        group = _Group([answer for _, _, answer in waiting])
        for bandit, request, _ in waiting:
            self._worker.enqueue(bandit, request, group)


class _Group:
    """Collects a batch's results, which arrive in order, and passes them to the event loop together."""

    def __init__(self, answers: list[asyncio.Future[Result]]) -> None:
        self._answers = answers
        self._results: list[Result] = []

    def set_result(self, result: Result, /) -> None:
        self._results.append(result)
        if len(self._results) == len(self._answers):
            with suppress(RuntimeError):  # the loop has closed, so nobody is waiting
                self._answers[0].get_loop().call_soon_threadsafe(self._pass_on)

    set_exception = set_result

    def _pass_on(self) -> None:
        for answer, result in zip(self._answers, self._results, strict=True):
            if not answer.cancelled():
                answer.set_result(result)
