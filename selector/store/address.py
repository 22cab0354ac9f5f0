"""The URL of a PostgreSQL ledger. It may hold a password, so it is kept in a type that never shows one."""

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
        # With a bare @ or / in the password, libpq would take a part of it for the host, and quote that in errors.
        in_shape = isinstance(self.url, str) and self.url.isprintable() and _SHAPE.fullmatch(self.url)
        if not in_shape or self._has_stray_password():
            raise malformed(self.source)

    def __repr__(self) -> str:
        """Host, port and database. A colon that starts no port may be a password with its @HOST left off."""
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
        """After & or ; in the place of ?, or an encoded colon, it would be shown as part of a database or a role."""
        role, place = self._part("user").partition(":")[0], self._part("place")
        options = [each for each in self._part("options").split("&") if not re.match("(ssl)?password=", each)]
        rest = unquote(" ".join([role, place, *options]))
        return "%3a" in (role + place).lower() or bool(re.search(r"(?i)(password|pwd)\s*=|://", rest))

    def _part(self, name: str) -> str:
        found = _SHAPE.fullmatch(self.url)
        return (found and found[name]) or ""
