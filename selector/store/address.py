"""The URL of a PostgreSQL ledger, wrapped in a type that never displays its password."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from selector.base.errors import Refused

_SHAPE = re.compile(r"postgres(?:ql)?://(?:(?P<user>[^@/?]*)@)?(?P<place>[^@?\s]*)(?:\?(?P<options>[^@]*))?")


def malformed(source: str) -> Refused:
    return Refused(
        f"{source} should look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @ / ? & % or space in the"
        " password percent-encoded. It is not shown here, since it may hold one."
    )


@dataclass(frozen=True, repr=False)
class Address:
    url: str
    source: str  # where the user wrote it

    def __post_init__(self) -> None:
        # With an unescaped @ or / in the password, libpq would read part of it as the host and show it in errors.
        in_shape = isinstance(self.url, str) and self.url.isprintable() and _SHAPE.fullmatch(self.url)
        if not in_shape or self._has_stray_password():
            raise malformed(self.source)

    def __repr__(self) -> str:
        """Show only host, port and database. Non-port text after a colon is dropped, as it may be a password."""
        place = re.sub(r"(\[.*?\]|:\d{1,5}(?=[,/]|$))|:[^,/]*", r"\1", self._part("place"))
        options = [each for each in self._part("options").split("&") if each.startswith(("host=", "port=", "dbname="))]
        return f"postgresql://{place}{'?' * bool(options)}{'&'.join(options)}"

    @property
    def passwords(self) -> list[str]:
        given = [self._part("user").partition(":")[2], *re.findall(r"password=([^&]*)", self._part("options"))]
        return [form for password in given if password for form in (password, unquote(password))]

    def scrubbed(self, text: str) -> str:
        for password in self.passwords:
            text = text.replace(password, "***")
        return text

    def _has_stray_password(self) -> bool:
        """Return whether a misplaced password would be displayed as part of a database or role name.

        That happens when & or ; is written instead of ?, or when the colon is percent-encoded.
        """
        role, place = self._part("user").partition(":")[0], self._part("place")
        options = [each for each in self._part("options").split("&") if not re.match("(ssl)?password=", each)]
        rest = unquote(" ".join([role, place, *options]))
        return "%3a" in (role + place).lower() or bool(re.search(r"(?i)(password|pwd)\s*=|://", rest))

    def _part(self, name: str) -> str:
        found = _SHAPE.fullmatch(self.url)
        return (found and found[name]) or ""
