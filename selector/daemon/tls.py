"""Loads the TLS certificate for the TCP listener. The Unix socket never uses TLS."""

import ssl
from pathlib import Path
from typing import NamedTuple, NoReturn

from selector.base.errors import Refused


class Certificate(NamedTuple):
    chain: Path
    key: Path | None  # None if the certificate file also contains the key

    def flags(self) -> list[str]:
        key = ["--tls-key", str(self.key.absolute())] if self.key else []
        return ["--tls-cert", str(self.chain.absolute()), *key]

    def context(self) -> ssl.SSLContext:
        def no_passphrase() -> NoReturn:
            raise Refused(f"{self.key or self.chain} is encrypted; give a key with no passphrase")

        for path in filter(None, self):
            try:
                path.open("rb").close()
            except OSError as error:
                raise Refused(f"cannot read {path}: {error.strerror}; check --tls-cert and --tls-key") from None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.chain, self.key, no_passphrase)
        except ssl.SSLError:
            raise Refused(
                f"{' and '.join(map(str, filter(None, self)))} should hold a certificate and its own private key, in"
                " PEM form; check --tls-cert and --tls-key"
            ) from None
        return context
