"""The base of all that Python callers are handed."""

from typing import Any

import msgspec
from msgspec import Struct


class Record(Struct, kw_only=True):
    """Fields read as attributes or by name."""

    def __getitem__(self, name: str) -> Any:
        if name not in self.__struct_fields__:
            raise KeyError(name)
        return getattr(self, name)

    def to_dict(self) -> dict[str, Any]:
        body: dict[str, Any] = msgspec.to_builtins(self)
        return body
