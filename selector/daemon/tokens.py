"""The agent and admin bearer tokens that protect TCP. The Unix socket relies on its file permissions alone."""

import hmac
import secrets
from dataclasses import dataclass
from pathlib import Path

from selector.base.errors import Denied, Refused, Unauthenticated
from selector.store.files import replace_file, storage_errors

_MIN_LENGTH = 16


@dataclass(frozen=True, repr=False)
class BearerTokens:
    agent: bytes
    admin: bytes

    @classmethod
    def load(cls, root: Path) -> "BearerTokens":
        """Read agent.token and admin.token, making each that is missing."""
        tokens = cls(_token(root / "agent.token"), _token(root / "admin.token"))
        if tokens.agent == tokens.admin:
            raise Refused(f"agent.token and admin.token in {root} are the same; delete one, and a new one is made")
        return tokens

    def check(self, authorization: str, admin: bool) -> None:
        scheme, _, token = authorization.partition(" ")
        given = token.strip().encode() if scheme.lower() == "bearer" else b""
        is_admin, is_agent = hmac.compare_digest(given, self.admin), hmac.compare_digest(given, self.agent)
        if not (is_admin or is_agent):
            raise Unauthenticated(
                "the token is missing or wrong. Set $SELECTOR_TOKEN, or send `Authorization: Bearer TOKEN`, with the"
                " content of agent.token or admin.token from the daemon's state folder."
            )
        if admin and not is_admin:
            raise Denied("the agent token may select, reward, observe, void and read; this call needs admin.token")


def _token(path: Path) -> bytes:
    with storage_errors(f"use {path}"):
        if not path.exists():
            replace_file(path, f"{secrets.token_urlsafe(32)}\n".encode(), mode=0o600)
        if path.stat().st_mode & 0o007:
            raise Refused(f"{path} is open to every user of this machine; run: chmod 600 {path}")
        token = path.read_bytes().removeprefix(b"\xef\xbb\xbf").strip()
    if len(token) < _MIN_LENGTH or not token.isascii() or len(token.split()) > 1:
        raise Refused(f"{path} should hold one word of {_MIN_LENGTH} or more ASCII characters; delete it for a new one")
    return token
