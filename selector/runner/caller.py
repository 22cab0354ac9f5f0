"""The interface through which the loops call the bandit and tell the user what happens."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from selector.client.outbox import Held, Posted
from selector.config.launch import LaunchSettings

Body = dict[str, Any]


class Caller(Protocol):
    @property
    def root(self) -> Path:
        """The state folder on this machine."""

    @property
    def name(self) -> str | None:
        """The bandit's name."""

    def read(self, operation: str, /, **fields: Any) -> Body: ...

    def change(self, operation: str, /, **fields: Any) -> Body: ...

    def holding(self) -> AbstractContextManager[Held | None]: ...

    def post(self, ending: Body, keep_refused: bool = True, held: Held | None = None) -> Posted: ...

    def launch_settings(self) -> LaunchSettings: ...

    def addressed(self, line: str) -> str: ...

    def say(self, line: str) -> None: ...

    def warn(self, warning: str) -> None: ...
