"""The HTTP application: a route for each operation, with every error returned as problem+json."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import cache, partial

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from selector.base.errors import NotFound, Refused, SelectorError, StorageFailed, TaskSettled, TryLater, Unauthenticated
from selector.base.pairs import parse_pairs
from selector.base.validation import quoted, suggest
from selector.daemon import openapi
from selector.daemon.handover import Handover
from selector.daemon.logs import log
from selector.daemon.metrics import Metrics
from selector.daemon.tokens import BearerTokens
from selector.daemon.worker import Worker
from selector.operations.messages import Request
from selector.operations.table import OPERATIONS, Operation
from selector.service.root import bandit_names

_READY_WITHIN = 2.0  # seconds
_BUSIEST = ("select", "reward", "observe", "void", "finish")

Endpoint = Callable[[HttpRequest], Awaitable[Response]]


class WrongMethod(Refused):
    code, http_status = "wrong-method", 405


def build(worker: Worker, tokens: BearerTokens | None, metrics: Metrics) -> ASGIApp:
    handover = Handover(worker)

    def authorise(http: HttpRequest, admin: bool = False) -> None:
        server = http.scope.get("server")
        if server is not None and server[1] is not None:  # only a Unix socket has no port
            assert tokens, "TCP is never served without tokens"
            tokens.check(http.headers.get("authorization", ""), admin)

    def endpoint(operation: Operation) -> Endpoint:
        latency = cache(partial(metrics.latency.labels, operation.name))  # a series begins at its first call

        async def answer(http: HttpRequest) -> Response:
            authorise(http, operation.admin)
            bandit, request = await _parse(http, operation)
            began = time.perf_counter()
            try:
                if operation.is_long_read(request):
                    await asyncio.wrap_future(worker.submit(bandit, None))
                    reply = await asyncio.to_thread(worker.readers.read, bandit, request)
                    return Response(reply, media_type="application/json")
                if operation.draft:
                    await asyncio.wrap_future(worker.submit(bandit, None))
                    await asyncio.to_thread(worker.readers.draft, bandit, request)
                if operation.admin:
                    return _json(await asyncio.wrap_future(worker.submit(bandit, request)))
                return _json(await handover.call(bandit, request))
            finally:
                latency().observe(time.perf_counter() - began)

        return answer

    async def bandits(http: HttpRequest) -> Response:
        authorise(http)
        return _json({"bandits": [name or "" for name in bandit_names(worker.root.path)], "warnings": []})

    async def scrape(http: HttpRequest) -> Response:
        authorise(http)
        return Response(await asyncio.to_thread(metrics.render, worker.root), media_type=CONTENT_TYPE_LATEST)

    # The two probes need no token, so they reveal nothing but yes or no.
    async def alive(http: HttpRequest) -> Response:
        return _problem(TryLater("the writer is stuck; restart the daemon")) if worker.overdue else _json({"ok": True})

    async def ready(http: HttpRequest) -> Response:
        checks = [asyncio.wrap_future(worker.submit(name, None)) for name in bandit_names(worker.root.path)]
        with suppress(TimeoutError):
            if None in await asyncio.wait_for(asyncio.gather(*checks, return_exceptions=True), _READY_WITHIN):
                return _json({"ok": True})
        return _problem(TryLater("no bandit answers; see the daemon's log"))

    async def describe(http: HttpRequest) -> Response:
        authorise(http)
        return _json(openapi.document())

    async def no_route(http: HttpRequest, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        try:
            authorise(http)
        except SelectorError as denied:
            return _problem(denied)
        path = http.scope["path"]
        if error.status_code == 405:
            allow = dict(error.headers or {})
            return _problem(WrongMethod(f"{path} takes {allow.get('Allow')}, not {http.method}"), allow)
        return _problem(NotFound(f"there is no route {quoted(path)}{suggest(path, (r.path for r in routes))}"))

    routes = [
        Route(f"/v1/{name}", endpoint(operation), methods=["GET", "POST"] if operation.reads_only else ["POST"])
        for name, operation in OPERATIONS.items()
    ]
    routes += [Route("/v1/bandits", bandits, methods=["GET", "POST"]), Route("/openapi.json", describe)]
    routes += [Route("/metrics", scrape), Route("/healthz", alive), Route("/readyz", ready)]
    app = Starlette(
        routes=routes, exception_handlers={HTTPException: no_route, SelectorError: _failed, Exception: _failed}
    )
    app.router.redirect_slashes = False
    return _with_shortcuts(app, {f"/v1/{name}": endpoint(OPERATIONS[name]) for name in _BUSIEST})


def _with_shortcuts(app: ASGIApp, endpoints: Mapping[str, Endpoint]) -> ASGIApp:
    """Send a POST to one of these paths straight to its endpoint, past the router and its layers of middleware."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (answer := endpoints.get(scope["path"])):
            return await app(scope, receive, send)
        http = HttpRequest(scope, receive)
        try:
            response = await answer(http)
        except SelectorError as error:
            response = await _failed(http, error)
        except Exception as error:
            await (await _failed(http, error))(scope, receive, send)
            raise  # for the server to log
        return await response(scope, receive, send)

    return serve


async def _parse(http: HttpRequest, operation: Operation) -> tuple[str | None, Request]:
    query = dict(http.query_params) if http.scope["query_string"] else {}
    bandit = query.pop("bandit", None)
    if http.method != "POST":
        context = {"context": parse_pairs(http.query_params.getlist("context"))} if "context" in query else {}
        return bandit, operation.convert({**query, **context}, strict=False)
    for name in query:
        raise Refused(f"a POST takes only ?bandit=NAME, and not {quoted(name)}; the other fields go in the JSON body")
    operation.check_size(int(http.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in http.stream():
            body += chunk
            operation.check_size(len(body))
    except ClientDisconnect:
        raise Refused("the connection closed before the whole body had come") from None
    return bandit, operation.decode(bytes(body))


def _json(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")


async def _failed(http: HttpRequest, error: Exception) -> Response:
    if not isinstance(error, SelectorError):
        return _problem(SelectorError("the daemon had an internal error, and changed nothing; its log has the cause"))
    report = (
        log.error if isinstance(error, StorageFailed) else log.info if isinstance(error, TaskSettled) else log.warning
    )
    report(error.code, route=http.scope["path"], detail=str(error))
    return _problem(error)


def _problem(error: SelectorError, headers: dict[str, str] | None = None) -> Response:
    if isinstance(error, Unauthenticated):
        headers = {"WWW-Authenticate": "Bearer"}
    return Response(msgspec.json.encode(error.problem()), error.http_status, headers, "application/problem+json")
