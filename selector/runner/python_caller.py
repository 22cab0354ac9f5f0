"""Lets the loops call the bandit of a `Selector`, with the log in place of a terminal."""

import logging
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from selector.client.backends import InMemory, OverTransport, plain
from selector.client.outbox import Held, Posted
from selector.client.places import state_folder
from selector.client.selector import Selector
from selector.client.transport import new_key
from selector.config.launch import LaunchSettings, read_launch_settings
from selector.operations.messages import Reply
from selector.runner.caller import Body
from selector.runner.settings import launch_settings

_IN_MEMORY = "in.memory"  # the dot keeps any bandit from having this name


class PythonCaller:
    """A bandit in memory has no outbox, and its transcripts go to the default state folder."""

    def __init__(self, selector: Selector) -> None:
        self._selector, self._backend = selector, selector._backend
        sender = self._backend.sender if isinstance(self._backend, OverTransport) else None
        self._outbox = sender.outbox if sender else None
        self.root = self._outbox.root if self._outbox else state_folder()
        self.name = self._outbox.bandit if self._outbox else _IN_MEMORY

    def read(self, operation: str, /, **fields: Any) -> Body:
        return self._selector._call(operation, Reply, **fields).to_dict()

    change = read

    def holding(self) -> AbstractContextManager[Held | None]:
        return Held(self._outbox) if self._outbox else nullcontext()

    def post(self, ending: Body, keep_refused: bool = True, held: Held | None = None) -> Posted:
        if self._outbox is None:
            return Posted(self.read("finish", **ending))
        request = ending | {"key": held.key if held else new_key()}
        return self._outbox.post(request, lambda body: self.read("finish", **body), keep_refused)

    def launch_settings(self) -> LaunchSettings:
        if isinstance(self._backend, InMemory):
            return read_launch_settings(plain(self._backend.bandit.view().state.written))
        settings, warnings = launch_settings(self.root, self.name, bool(self._outbox and self._outbox.url))
        for warning in warnings:
            self.warn(warning)
        return settings

    def addressed(self, line: str) -> str:
        return line

    def say(self, line: str) -> None:
        logging.getLogger("selector").info("%s", line.removeprefix("selector: "))

    def warn(self, warning: str) -> None:
        self._selector._warn([warning])
