"""Reads the files in which a harness's output was saved."""

import os
import stat
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from selector.base.errors import Refused
from selector.harnesses import PRESETS, plain
from selector.harnesses.failures import Failure, diagnose
from selector.harnesses.preset import Preset
from selector.harnesses.reading import Reading
from selector.harnesses.transcript import lines

_TAIL = 4096  # how many bytes at the end of a file are searched for its last line


def read(reader: Preset, transcript: Path | None, failed: bool = False, env: Mapping[str, str] = os.environ) -> Reading:
    """Parse a transcript with the preset's readers.

    stderr is read from the `.err` file next to the transcript if there is one, and otherwise from the transcript.
    """
    reading = Reading(time.time())
    if transcript is None:
        return reading
    try:
        with transcript.open("rb") as file:
            is_file = stat.S_ISREG((status := os.fstat(file.fileno())).st_mode)
            reading.written_at = status.st_mtime if is_file else reading.written_at
            reader.read(lines(file), reading)
        if reader.read_errors and is_file and failed and not reading.failure:
            errors = transcript.with_suffix(".err") if transcript.with_suffix(".err").is_file() else transcript
            reading.errors_came_last = errors.stat().st_mtime > status.st_mtime
            reading.written_at = max(reading.written_at, errors.stat().st_mtime)
            with errors.open("rb") as file:
                reader.read_errors(lines(file), reading)
        if is_file and failed and reading.unfinished and not reading.failure:
            reading.failure = _error_in_last_line(transcript, reading.written_at)
    except OSError as error:
        raise Refused(f"cannot read the transcript {transcript}: {error.strerror}; check its path") from None
    if reader.read_log:
        reader.read_log(reading, env)
    reading.wrong_format = reader is not plain.PRESET and not reading.recognised and (not is_file or status.st_size > 0)
    return reading


def _error_in_last_line(transcript: Path, now: float) -> Failure | None:
    """Return the failure in the last line of stdout or stderr, if there is one.

    A harness that dies during a session may give the cause only there, as plain text.
    """
    for last in map(last_line, (transcript, transcript.with_suffix(".err"))):
        if (
            last
            and not last.startswith("{")
            and (failure := diagnose(last, None, now)).cause
            and not failure.unclassified
        ):
            return failure
    return None


def last_line(path: Path) -> str:
    with suppress(OSError, IndexError), path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _TAIL, 0))
        whole_lines = file.read().decode(errors="replace").strip().splitlines()[size > _TAIL :]
        return printable(whole_lines[-1])
    return ""


def reader_by_content(transcript: Path | None) -> Preset:
    """Detect the preset from the transcript's format, for when it is not known which harness ran."""
    return next((reader for reader in PRESETS.values() if read(reader, transcript).recognised), plain.PRESET)


def printable(text: str, limit: int = 200) -> str:
    """Return the text truncated and without unprintable characters, so that it is safe to show in a terminal."""
    shown = "".join(char for char in text[: limit + 1] if char.isprintable()).strip()
    return shown if len(text) <= limit else f"{shown[: limit - 3]}..."
