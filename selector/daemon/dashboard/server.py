"""The dashboard's web server. It is an ordinary client of the bandit, so it needs no daemon."""

import asyncio
import hmac
import json
import secrets
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from selector.base.errors import Refused, SelectorError, TryLater
from selector.base.validation import check_bandit
from selector.client.transport import Transport
from selector.daemon.dashboard import page

_CACHE_SECONDS = 2.0  # seconds for which an overview is cached, however many pages are open
_WAIT_SECONDS = 10.0  # for another page's request, so that reloads do not pile up behind a hung one
_HOSTS = ("127.0.0.1", "localhost", "[::1]")
_TYPES = {"app.js": "text/javascript", "plotly.js": "text/javascript", "style.css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": page.SERVED_POLICY,
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class BanditSource:
    """The bandits of one state folder or one URL. The bandit at the root has the empty name."""

    def __init__(self, connect: Callable[[str | None], Transport], names: Callable[[], list[str]]) -> None:
        self._connect, self._list_names = connect, names
        self._locks: dict[str, threading.Lock] = {}  # one each, so that a bandit that hangs holds up no other
        self._latest: dict[str, tuple[float, bytes]] = {}
        self._names: list[str] = []

    def names(self) -> list[str]:
        self._names = self._list_names()
        return self._names

    def view(self, name: str) -> bytes:
        bandit = check_bandit(name) if name else None
        lock = self._locks.setdefault(name, threading.Lock())
        if not lock.acquire(timeout=_WAIT_SECONDS):
            raise TryLater("the bandit has not answered an earlier request; look for a stopped or hung daemon")
        try:
            if name not in self._latest or time.monotonic() - self._latest[name][0] > _CACHE_SECONDS:
                with closing(self._connect(bandit)) as transport:
                    overview = transport.send("overview", b"{}")
                body = b'{"bandits":%b,"overview":%b}' % (json.dumps(self.names()).encode(), overview)
                self._latest[name] = time.monotonic(), body
            return self._latest[name][1]
        finally:
            lock.release()

    def problem(self, error: SelectorError) -> str:
        """Return the error as JSON, with the bandits that the page can offer in place of the one that failed."""
        if not isinstance(error, TryLater):  # a silent daemon would be as slow to list them
            with suppress(SelectorError):
                self.names()
        return json.dumps({**error.problem(), "bandits": self._names})


def build(source: BanditSource, token: str, start: dict[str, Any]) -> Starlette:
    async def answer(request: Request) -> Response:
        response = _refusal(request, token) or await _in_background(lambda: content(request))
        return _with_headers(response)

    def content(request: Request) -> Response:
        path = request.path_params["path"]
        if request.method not in ("GET", "HEAD"):
            return PlainTextResponse("The dashboard is read-only.", 405, {"Allow": "GET, HEAD"})
        if not path:
            return HTMLResponse(page.served(token, start))
        if path in _TYPES:
            return Response(
                page.asset(path), headers={"Cache-Control": "private, max-age=86400"}, media_type=_TYPES[path]
            )
        if path != "view":
            return PlainTextResponse("There is no such page.", 404)
        try:
            return Response(source.view(request.query_params.get("bandit", "")), media_type="application/json")
        except SelectorError as error:
            return Response(source.problem(error), error.http_status, media_type="application/problem+json")

    return Starlette(routes=[Route("/{path:path}", answer, methods=["GET", "POST", "PUT", "PATCH", "DELETE"])])


async def _in_background(work: Callable[[], Response]) -> Response:
    """Answer on a thread that Ctrl-C does not wait for, since the bandit's daemon may be hung."""
    future: Future[Response] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        return PlainTextResponse("The dashboard is stopping.", 503)


def _with_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _refusal(request: Request, token: str) -> Response | None:
    """Return a 403 response if the host or the token is wrong. Any port is accepted, so that `ssh -L` works."""
    host = request.headers.get("host", "").lower()
    name, _, port = host.rpartition(":")
    if host not in _HOSTS and not (name in _HOSTS and port.isdigit()):
        return PlainTextResponse("The dashboard answers only at 127.0.0.1 or localhost.", 403)
    if not hmac.compare_digest(request.query_params.get("token", "").encode(errors="replace"), token.encode()):
        return PlainTextResponse("The token is missing or wrong. Open the whole link that the command printed.", 403)
    return None


def serve(source: BanditSource, start: dict[str, Any], port: int, announce: Callable[[str], None]) -> None:
    """Serve the dashboard until Ctrl-C or SIGTERM. `announce` receives the link once it can be opened."""
    token = secrets.token_urlsafe(24)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise Refused(f"cannot listen on port {port}: {error.strerror}; choose another, or leave --port out") from None
    config = uvicorn.Config(
        build(source, token, start),
        ws="none",
        lifespan="off",
        log_level="error",
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    with listener, suppress(KeyboardInterrupt):
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}")
        uvicorn.Server(config).run([listener])
