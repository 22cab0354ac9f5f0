"""HTTP requests to one daemon's URL."""

import http.client
import os
import socket
import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext, suppress
from urllib.parse import urlsplit

from selector.base.errors import Refused
from selector.client.idle import IdleConnections

NO_ANSWER = (OSError, http.client.HTTPException)


def tls_context(ca: str | os.PathLike[str] | None) -> ssl.SSLContext:
    """Return a TLS context that trusts only the certificates in `ca`, or the system's if it is None."""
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
            self._host.encode("idna")  # fail now on an empty or overlong label, as the socket would later
        except ValueError:
            parts, self._host = urlsplit(""), ""
        plain = url.isascii() and url.isprintable() and " " not in url
        if parts.scheme not in ("http", "https") or not self._host or "@" in parts.netloc or not plain:
            raise Refused("the URL should look like http://HOST:PORT, with the token given apart from it")
        self.url, self.is_secure, self._prefix = url, parts.scheme == "https", parts.path.rstrip("/")
        self.tls: ssl.SSLContext | None = None
        self.connections = IdleConnections[http.client.HTTPConnection](
            ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError
        )

    def post(
        self,
        route: str,
        body: bytes,
        headers: Mapping[str, str],
        connect_timeout: float,
        reply_timeout: float,
        watch: bool,
    ) -> tuple[int, bytes]:
        """Send a POST, and return the status and the body.

        Waits `connect_timeout` seconds to connect and `reply_timeout` for the reply. With `watch`, the wait also ends
        when the daemon fails a health check.
        """

        def exchange(connection: http.client.HTTPConnection) -> tuple[int, bytes]:
            if connection.sock is None:
                raise ConnectionError("the server closed the connection after its last reply")
            connection.sock.settimeout(reply_timeout)
            with self._health_checked(connection.sock, connect_timeout) if watch else nullcontext():
                # The daemon may reject a large body and close the connection before all of it is sent.
                with suppress(BrokenPipeError, ssl.SSLEOFError):
                    connection.request("POST", self._prefix + route, body, headers)
                response = connection.getresponse()
                return response.status, response.read()

        return self.connections.call(lambda: self._connect(connect_timeout), exchange)

    def probe_succeeds(self, probe: str, timeout: float) -> bool:
        with closing(self._connect(timeout)) as connection:
            connection.request("GET", self._prefix + probe)
            return connection.getresponse().status < 500

    def _connect(self, timeout: float) -> http.client.HTTPConnection:
        connection = (
            http.client.HTTPSConnection(self._host, self._port, timeout=timeout, context=self.tls)
            if self.is_secure
            else http.client.HTTPConnection(self._host, self._port, timeout=timeout)
        )
        try:
            connection.connect()
        except BaseException:
            connection.close()
            raise
        return connection

    @contextmanager
    def _health_checked(self, connection: socket.socket, interval: float) -> Iterator[None]:
        """Poll /healthz during a request, and shut the connection down if a probe fails.

        A long operation may take an hour, so a silent connection does not by itself mean that the daemon is dead.
        """
        answered = threading.Event()

        def watch() -> None:
            with suppress(*NO_ANSWER):
                while not answered.wait(interval) and self.probe_succeeds("/healthz", interval):
                    pass
            if not answered.is_set():
                with suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)  # bypasses TLS, which another thread is using

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            answered.set()
