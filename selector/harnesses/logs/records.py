"""Streams the JSON records of a log. Only the fields that a reader declares are decoded, so no text is kept."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TypeVar

from msgspec import Meta
from msgspec.json import Decoder

from selector.harnesses.local_logs import LogScan

_Record = TypeVar("_Record")

Amount = Annotated[float, Meta(ge=0, le=1e15)] | None  # of tokens or dollars

LONGEST_RECORD = 64 * 2**20  # a reply is far shorter, so a longer line is an attachment or a tool's output
_PIECE = 2**20


def user_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


class RecordReader:
    """Reads one harness's logs, and tells the scan of its progress and of whatever it skips."""

    def __init__(self, harness: str, scan: LogScan) -> None:
        self.harness, self.scan = harness, scan

    def skip(self) -> None:
        self.scan.skipped_lines[self.harness] += 1

    def warn(self, path: Path, why: str) -> None:
        self.scan.warnings.append(f"{self.harness}: {path} {why}")

    def records(self, path: Path, decoder: Decoder[_Record]) -> Iterator[_Record]:
        """Yield the record on each line of a file."""
        for line in self._lines(path):
            if not line.isspace() and (record := self.decode(line, decoder)) is not None:
                yield record

    def document(self, path: Path, decoder: Decoder[_Record]) -> _Record | None:
        """Return the record that is the whole of a file."""
        text = bytearray()
        for line in self._lines(path):
            text += line
            if len(text) > 4 * LONGEST_RECORD:
                self.warn(path, f"was left out, as it is one document of over {4 * LONGEST_RECORD >> 20} MiB")
                return None
        return self.decode(text, decoder) if text else None

    def decode(self, text: bytes | bytearray, decoder: Decoder[_Record]) -> _Record | None:
        with suppress(ValueError, RecursionError):
            return decoder.decode(text)
        # JavaScript writes half of a surrogate pair where it cuts a text short. json allows that, and msgspec does not.
        with suppress(ValueError, RecursionError):
            value = json.loads(text.decode("utf-8-sig", "replace"))
            return decoder.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        self.skip()
        return None

    def _lines(self, path: Path) -> Iterator[bytes]:
        unreported, is_start = 0, True
        try:
            with path.open("rb", buffering=_PIECE // 16) as file:
                while piece := file.readline(LONGEST_RECORD):
                    is_end = len(piece) < LONGEST_RECORD or piece.endswith(b"\n")
                    if (unreported := unreported + len(piece)) >= _PIECE:
                        self.scan.on_bytes(unreported)
                        unreported = 0
                    if is_start and is_end:
                        yield piece
                    elif is_start:
                        self.skip()
                        self.warn(path, f"has a line of over {LONGEST_RECORD >> 20} MiB, which was left out")
                    is_start = is_end
        except OSError as error:
            self.warn(path, f"cannot be read ({error.strerror}), so it was left out")
        self.scan.on_bytes(unreported)
