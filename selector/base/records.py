"""The base class of the objects that the Python API returns."""

from typing import Any

import msgspec
from msgspec import Struct


class Record(Struct, kw_only=True):
    """A struct whose fields can be read as attributes or as `record["name"]`."""

    def __getitem__(self, name: str) -> Any:
        if name not in self.__struct_fields__:
            raise KeyError(name)
        return getattr(self, name)

    def to_dict(self) -> dict[str, Any]:
        body: dict[str, Any] = msgspec.to_builtins(self)
        return body
