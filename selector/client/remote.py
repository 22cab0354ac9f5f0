"""The TCP transport, to one daemon or to several replicas that share a ledger.

A call never falls back to local files, because that would start a second history. Each call carries its request key, so
it counts once however many replicas it reaches.
"""

import os
import ssl
import time
from collections.abc import Iterable

from selector.base.errors import Refused, SelectorError, StorageFailed, TryLater, Unauthenticated, Unreachable
from selector.client.endpoint import NO_ANSWER, Endpoint, tls_context
from selector.client.places import split_urls
from selector.client.transport import (
    DEFAULT_TIMEOUT,
    MAY_HAVE_ARRIVED,
    OUTAGE_PAUSE,
    answer_timeout,
    attempts,
    checked,
    route,
)

_FIRST_WAIT = 3.0  # seconds to wait for a replica before trying the next; doubles after a round with a timeout


class _UntrustedServer(Refused):
    """The server at a URL is not a selector daemon, or its certificate is not trusted."""


class RemoteTransport:
    def __init__(
        self,
        urls: str | Iterable[str],
        token: str | None,
        bandit: str | None,
        timeout: float = DEFAULT_TIMEOUT,
        ca: str | os.PathLike[str] | None = None,
    ) -> None:
        self._endpoints = [Endpoint(url) for url in split_urls(urls) or [""]]
        if any(endpoint.is_secure for endpoint in self._endpoints):
            tls = tls_context(ca or os.environ.get("SELECTOR_CA") or None)
            for endpoint in self._endpoints:
                endpoint.tls = tls
        self._bandit, self._timeout = bandit, timeout
        self._first = 0  # the index of the endpoint that answered last
        self._headers = {"Content-Type": "application/json"}
        if token := (token or "").strip():
            if not (token.isascii() and token.isprintable()):
                raise Refused("the token holds characters that no token has; copy it again from the daemon's file")
            self._headers["Authorization"] = f"Bearer {token}"

    def send(self, operation: str, body: bytes) -> bytes:
        order = self._endpoints[self._first :] + self._endpoints[: self._first]
        failures: dict[Endpoint, Exception] = {}
        permanent: dict[Endpoint, SelectorError] = {}  # retrying these would not help
        longest = max(self._timeout / len(order), 1.0)
        wait = longest if len(order) == 1 else min(_FIRST_WAIT, longest)
        for _ in attempts(self._timeout):
            for endpoint in (each for each in order if each not in permanent):
                try:
                    status, reply = self._post(endpoint, operation, body, wait, endpoint not in failures)
                    _check_sender(endpoint, status, reply)
                    self._first = self._endpoints.index(endpoint)
                    return checked(status, reply)
                except (StorageFailed, Unauthenticated, _UntrustedServer) as error:
                    failures[endpoint] = permanent[endpoint] = error
                except (Unreachable, *NO_ANSWER) as error:
                    failures[endpoint] = error
            if len(permanent) == len(order):
                raise permanent[order[0]]
            if any(isinstance(error, TimeoutError) for error in failures.values()):
                wait = min(2 * wait, longest)
            if any(isinstance(error, Unreachable) for error in failures.values()):
                time.sleep(OUTAGE_PAUSE)
        if all(isinstance(error, Unreachable) for error in failures.values()):
            raise failures[order[0]]
        causes = "; ".join(f"{endpoint.url}: {error}" for endpoint, error in failures.items())
        raise TryLater(
            f"no daemon answered for {self._timeout:g} s ({causes}). Check that it runs with --listen, and that the"
            f" URL has https:// if it has a certificate, then repeat the call. {MAY_HAVE_ARRIVED}"
        )

    def hold(self) -> None:
        for endpoint in self._endpoints:
            endpoint.connections.hold()

    def close(self) -> None:
        for endpoint in self._endpoints:
            endpoint.connections.close()

    def _post(self, endpoint: Endpoint, operation: str, body: bytes, wait: float, first: bool) -> tuple[int, bytes]:
        answer = answer_timeout(operation, wait)
        watch = answer > wait and len(self._endpoints) > 1
        try:
            # Probe only on the first try. If no replica is ready, the call itself gives the better error.
            if watch and first and not endpoint.probe_succeeds("/readyz", wait):
                raise ConnectionError("it is not ready")
            return endpoint.post(route(operation, self._bandit), body, self._headers, wait, answer, watch)
        except ssl.SSLCertVerificationError as error:
            raise _UntrustedServer(
                f"the certificate of {endpoint.url} is not trusted ({error.verify_message}). For a private CA, give"
                " its certificate with --ca FILE or $SELECTOR_CA."
            ) from None
        except ssl.SSLError as error:
            if getattr(error, "reason", "") in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
                raise _UntrustedServer(
                    f"{endpoint.url} does not speak TLS; use http://, or serve with --tls-cert"
                ) from None
            raise


def _check_sender(endpoint: Endpoint, status: int, reply: bytes) -> None:
    """Raise unless the reply came from a selector daemon, or is a gateway's temporary 502, 503 or 504.

    Another program may be using a replica's port, or a proxy may have no route to it.
    """
    signature = b'"warnings"' if status == 200 else b'"urn:selector:'
    if status not in (502, 503, 504) and not (reply.startswith(b"{") and signature in reply):
        raise _UntrustedServer(
            f"the answer of {endpoint.url} was HTTP {status}, and not a selector daemon's; check the address"
        )
