"""Configures structlog on stderr: readable text on a terminal, JSON lines elsewhere, and priorities under journald."""

import json
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import structlog

from selector.model.events import Attempted, Audited, Event, Staged, session_of, type_of
from selector.operations.descriptions import arms_in, summarise
from selector.service.bandit import Listener

log = structlog.get_logger()

_PRIORITIES = {"critical": 2, "error": 3, "warning": 4, "info": 6, "debug": 7}
_MAX_EVENTS_LOGGED = 200
_TIMESTAMP = structlog.processors.TimeStamper(fmt="iso", utc=True)


def configure(as_json: bool) -> None:
    shared: list[Any] = [structlog.processors.add_log_level, _TIMESTAMP]
    plain = structlog.dev.plain_traceback  # rich's shows local variables, and so tokens and passwords
    renderers: list[Any] = (
        [structlog.dev.ConsoleRenderer(colors="NO_COLOR" not in os.environ, exception_formatter=plain)]
        if sys.stderr.isatty() and not as_json
        else [structlog.processors.format_exc_info, _JsonLine(_on_journal())]
    )
    structlog.configure(
        processors=[*shared, *renderers], logger_factory=lambda *_: _STDERR, cache_logger_on_first_use=True
    )
    # uvicorn and APScheduler log through the standard library.
    handler = logging.StreamHandler(sys.stderr)
    strip = structlog.stdlib.ProcessorFormatter.remove_processors_meta
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processors=[strip, *renderers], foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)  # ticks skipped during long work are normal


def event_logger(bandit: str | None) -> Listener:
    @_STDERR.in_one_write()
    def log_events(events: Sequence[Event]) -> None:
        events = [event for event in events if not isinstance(event, Staged | Attempted)]
        info = _batch_logger()
        for event in events[:_MAX_EVENTS_LOGGED]:
            fields = {"seq": event.seq, "id": session_of(event), "arms": arms_in(event), "summary": summarise(event)}
            info(type_of(event), bandit=bandit, **fields)
            if isinstance(event, Audited):
                for finding in event.raised:
                    report = log.error if finding.severity == "fault" else log.warning
                    report("finding-raised", bandit=bandit, **finding.to_dict())
                for finding in event.cleared:
                    log.info("finding-cleared", bandit=bandit, **finding.to_dict())
        if len(events) > _MAX_EVENTS_LOGGED:
            log.info("more-events", bandit=bandit, count=len(events) - _MAX_EVENTS_LOGGED)

    return log_events


def _batch_logger() -> Callable[..., object]:
    """Return what logs one commit's events. As JSON they skip structlog's chain, which costs as much as a grade."""
    *_, render = structlog.get_config()["processors"]
    if not isinstance(render, _JsonLine):
        return log.info  # type: ignore[no-any-return]
    shared = _TIMESTAMP(None, "info", {"level": "info"})
    return lambda name, **fields: _STDERR.msg(render(None, "info", {**fields, "event": name, **shared}))


class _Stderr(threading.local):
    """A logger that ignores write errors, so that a full disk cannot fail a call that was already committed."""

    _buffer: list[str] | None = None

    def msg(self, line: str) -> None:
        if self._buffer is not None:
            self._buffer.append(line)
            return
        with suppress(OSError):
            text = f"{line}\n".encode(errors="backslashreplace")
            while text:
                text = text[os.write(2, text) :]

    debug = info = warning = error = exception = critical = msg

    @contextmanager
    def in_one_write(self) -> Iterator[None]:
        """Buffer log lines and write them together, because each write releases the GIL and must wait to regain it."""
        lines: list[str] = []
        self._buffer = lines
        try:
            yield
        finally:
            self._buffer = None
            if lines:
                self.msg("\n".join(lines))


_STDERR = _Stderr()


class _JsonLine:
    def __init__(self, with_priority: bool) -> None:
        self._with_priority, self._encode = with_priority, json.JSONEncoder(default=repr).encode

    def __call__(self, logger: Any, method: str, fields: dict[str, Any]) -> str:
        prefix = f"<{_PRIORITIES.get(fields['level'], 6)}>" if self._with_priority else ""
        return prefix + self._encode(fields)


def _on_journal() -> bool:
    stat = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{stat.st_dev}:{stat.st_ino}"
