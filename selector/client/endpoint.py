"""One daemon's URL, and one exchange with it."""

import http.client
import os
import socket
import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext, suppress
from urllib.parse import urlsplit

from selector.base.errors import Refused

NO_ANSWER = (OSError, http.client.HTTPException)


def trusting(ca: str | os.PathLike[str] | None) -> ssl.SSLContext:
    """With a file, only its certificates are trusted. With none, the system's are."""
    try:
        return ssl.create_default_context(cafile=ca)
    except (OSError, ValueError) as error:
        cause = "it holds none" if isinstance(error, ssl.SSLError) else getattr(error, "strerror", error)
        raise Refused(f"cannot read certificates from {ca} ({cause}); give the CA's, in PEM form") from None


class Endpoint:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self._host, self._port = parts.hostname or "", parts.port
            self._host.encode("idna")  # as the socket will, which fails on an empty or long label
        except ValueError:
            parts, self._host = urlsplit(""), ""
        plain = url.isascii() and url.isprintable() and " " not in url
        if parts.scheme not in ("http", "https") or not self._host or "@" in parts.netloc or not plain:
            raise Refused("the URL should look like http://HOST:PORT, with the token given apart from it")
        self.url, self.is_secure, self._prefix = url, parts.scheme == "https", parts.path.rstrip("/")
        self.tls: ssl.SSLContext | None = None

    def post(
        self, route: str, body: bytes, headers: Mapping[str, str], brief: float, answer: float, watch: bool
    ) -> tuple[int, bytes]:
        """Waits `brief` to connect, and `answer` for the reply: with `watch`, only while the daemon shows life."""
        with closing(self._connect(brief)) as connection:
            connection.sock.settimeout(answer)
            with self._watching(connection.sock, brief) if watch else nullcontext():
                # A refusal may come, and the connection close, before a large body has been sent.
                with suppress(BrokenPipeError, ssl.SSLEOFError):
                    connection.request("POST", self._prefix + route, body, headers)
                response = connection.getresponse()
                return response.status, response.read()

    def passes(self, probe: str, within: float) -> bool:
        with closing(self._connect(within)) as connection:
            connection.request("GET", self._prefix + probe)
            return connection.getresponse().status < 500

    def _connect(self, within: float) -> http.client.HTTPConnection:
        connection = (
            http.client.HTTPSConnection(self._host, self._port, timeout=within, context=self.tls)
            if self.is_secure
            else http.client.HTTPConnection(self._host, self._port, timeout=within)
        )
        try:
            connection.connect()
        except BaseException:
            connection.close()
            raise
        return connection

    @contextmanager
    def _watching(self, connection: socket.socket, every: float) -> Iterator[None]:
        """Long work may take an hour, so its silence says nothing. A failed probe is what ends the wait."""
        answered = threading.Event()

        def watch() -> None:
            with suppress(*NO_ANSWER):
                while not answered.wait(every) and self.passes("/healthz", every):
                    pass
            if not answered.is_set():
                with suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)  # beneath TLS, which another thread is in

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            answered.set()
