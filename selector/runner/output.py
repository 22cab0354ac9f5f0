"""Reading the files in which a harness's output was kept."""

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

_TAIL = 4096  # bytes in which a last line is looked for


def read(reader: Preset, transcript: Path | None, failed: bool = False, env: Mapping[str, str] = os.environ) -> Reading:
    """stderr is looked for in the `.err` file beside the transcript, and else in the transcript itself."""
    reading = Reading(time.time())
    if transcript is None:
        return reading
    try:
        with transcript.open("rb") as file:
            is_file = stat.S_ISREG((status := os.fstat(file.fileno())).st_mode)
            reading.written = status.st_mtime if is_file else reading.written
            reader.read(lines(file), reading)
        if reader.read_errors and is_file and failed and not reading.failure:
            errors = transcript.with_suffix(".err") if transcript.with_suffix(".err").is_file() else transcript
            reading.errors_came_last = errors.stat().st_mtime > status.st_mtime
            reading.written = max(reading.written, errors.stat().st_mtime)
            with errors.open("rb") as file:
                reader.read_errors(lines(file), reading)
        if is_file and failed and reading.unfinished and not reading.failure:
            reading.failure = _parting_error(transcript, reading.written)
    except OSError as error:
        raise Refused(f"cannot read the transcript {transcript}: {error.strerror}; check its path") from None
    if reader.read_log:
        reader.read_log(reading, env)
    reading.unread = reader is not plain.PRESET and not reading.recognised and (not is_file or status.st_size > 0)
    return reading


def _parting_error(transcript: Path, now: float) -> Failure | None:
    """A harness that dies in mid-session may give the cause only as a last line of plain text, on either stream."""
    for last in map(last_line, (transcript, transcript.with_suffix(".err"))):
        if last and not last.startswith("{") and (failure := diagnose(last, None, now)).cause and not failure.vague:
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
    """For when nobody can say which harness ran."""
    return next((reader for reader in PRESETS.values() if read(reader, transcript).recognised), plain.PRESET)


def printable(text: str, limit: int = 200) -> str:
    """A harness's words, made safe for a terminal."""
    shown = "".join(char for char in text[: limit + 1] if char.isprintable()).strip()
    return shown if len(text) <= limit else f"{shown[: limit - 3]}..."
