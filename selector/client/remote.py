"""Daemons on TCP: one, or several replicas of a shared ledger.

A call never falls back to local files, which would start a second history. It carries its request key, so it counts
once however many replicas it reaches.
"""

import os
import ssl
import time
from collections.abc import Iterable

from selector.base.errors import Refused, SelectorError, StorageFailed, TryLater, Unauthenticated, Unreachable
from selector.client.endpoint import NO_ANSWER, Endpoint, trusting
from selector.client.places import split_urls
from selector.client.transport import (
    MAY_HAVE_ARRIVED,
    OUTAGE_PAUSE,
    PATIENCE,
    answer_timeout,
    attempts,
    checked,
    route,
)

_FIRST_WAIT = 3.0  # seconds that a replica gets before the next is tried; it doubles with each round of silence


class _Stranger(Refused):
    """What answers at a URL is not a daemon that we can trust."""


class RemoteTransport:
    def __init__(
        self,
        urls: str | Iterable[str],
        token: str | None,
        bandit: str | None,
        patience: float = PATIENCE,
        ca: str | os.PathLike[str] | None = None,
    ) -> None:
        self._endpoints = [Endpoint(url) for url in split_urls(urls) or [""]]
        if any(endpoint.is_secure for endpoint in self._endpoints):
            tls = trusting(ca or os.environ.get("SELECTOR_CA") or None)
            for endpoint in self._endpoints:
                endpoint.tls = tls
        self._bandit, self._patience = bandit, patience
        self._first = 0  # the one that answered last
        self._headers = {"Content-Type": "application/json"}
        if token := (token or "").strip():
            if not (token.isascii() and token.isprintable()):
                raise Refused("the token holds characters that no token has; copy it again from the daemon's file")
            self._headers["Authorization"] = f"Bearer {token}"

    def send(self, operation: str, body: bytes) -> bytes:
        order = self._endpoints[self._first :] + self._endpoints[: self._first]
        failures: dict[Endpoint, Exception] = {}
        unfit: dict[Endpoint, SelectorError] = {}  # asking these again would not help
        longest = max(self._patience / len(order), 1.0)
        wait = longest if len(order) == 1 else min(_FIRST_WAIT, longest)
        for _ in attempts(self._patience):
            for endpoint in (each for each in order if each not in unfit):
                try:
                    status, reply = self._post(endpoint, operation, body, wait, endpoint not in failures)
                    _check_sender(endpoint, status, reply)
                    self._first = self._endpoints.index(endpoint)
                    return checked(status, reply)
                except (StorageFailed, Unauthenticated, _Stranger) as error:
                    failures[endpoint] = unfit[endpoint] = error
                except (Unreachable, *NO_ANSWER) as error:
                    failures[endpoint] = error
            if len(unfit) == len(order):
                raise unfit[order[0]]
            if any(isinstance(error, TimeoutError) for error in failures.values()):
                wait = min(2 * wait, longest)
            if any(isinstance(error, Unreachable) for error in failures.values()):
                time.sleep(OUTAGE_PAUSE)
        if all(isinstance(error, Unreachable) for error in failures.values()):
            raise failures[order[0]]
        causes = "; ".join(f"{endpoint.url}: {error}" for endpoint, error in failures.items())
        raise TryLater(
            f"no daemon answered for {self._patience:g} s ({causes}). Check that it runs with --listen, and that the"
            f" URL has https:// if it has a certificate, then repeat the call. {MAY_HAVE_ARRIVED}"
        )

    def hold(self) -> None:
        pass

    def close(self) -> None:
        pass

    def _post(self, endpoint: Endpoint, operation: str, body: bytes, wait: float, first: bool) -> tuple[int, bytes]:
        answer = answer_timeout(operation, wait)
        watch = answer > wait and len(self._endpoints) > 1
        try:
            # Only at first: where none is ready, the call itself brings the better account of why.
            if watch and first and not endpoint.passes("/readyz", wait):
                raise ConnectionError("it is not ready")
            return endpoint.post(route(operation, self._bandit), body, self._headers, wait, answer, watch)
        except ssl.SSLCertVerificationError as error:
            raise _Stranger(
                f"the certificate of {endpoint.url} is not trusted ({error.verify_message}). For a private CA, give"
                " its certificate with --ca FILE or $SELECTOR_CA."
            ) from None
        except ssl.SSLError as error:
            if getattr(error, "reason", "") in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
                raise _Stranger(f"{endpoint.url} does not speak TLS; use http://, or serve with --tls-cert") from None
            raise


def _check_sender(endpoint: Endpoint, status: int, reply: bytes) -> None:
    """Another program may have a replica's port, or a proxy no route to it. A gateway's 502 to 504 may pass."""
    sign = b'"warnings"' if status == 200 else b'"urn:selector:'
    if status not in (502, 503, 504) and not (reply.startswith(b"{") and sign in reply):
        raise _Stranger(
            f"the answer of {endpoint.url} was HTTP {status}, and not a selector daemon's; check the address"
        )
