"""Reads a text file as a stream of lines, whatever its compression, encoding and line endings."""

import gzip
import io
import shutil
import tempfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from selector.base.errors import Refused
from selector.base.text import STRAY_BYTES, sniff_encoding

MAX_LINE_CHARACTERS = 16_000_000

_HEAD_BYTES = 64 * 1024
_GZIP_MAGIC = b"\x1f\x8b"
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook (.xlsx, .ods) or a zip archive; save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls); save the sheet as CSV",
    b"PAR1\x15": "a Parquet file; export it as CSV",
    b"SQLite format 3\0": "an SQLite database; export the table as CSV",
    b"%PDF-": "a PDF; export the table as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
    b"\xfd7zXZ\0": "compressed with xz; unpack it first",
    b"BZh91AY": "compressed with bzip2; unpack it first",
    _GZIP_MAGIC: "gzipped twice; unpack it first",
}


@dataclass(frozen=True)
class TextFile:
    """A file that can be read any number of times, even by two readers at once."""

    name: str  # as the user gave it, for messages
    path: Path

    def refuse(self, message: str, line: int | None = None) -> Refused:
        return Refused(f"{self.name}, line {line}: {message}" if line else f"{self.name}: {message}")

    def lines(self, on_progress: Callable[[float], None] | None = None) -> Generator[str, None, None]:
        """Yield each line, with its ending as a line feed. `on_progress` receives the fraction of bytes read."""
        number = 0
        try:
            with self.path.open("rb") as raw, self._as_text(raw) as text:
                size = self.path.stat().st_size
                unreported = 0
                while line := text.readline(MAX_LINE_CHARACTERS + 1):
                    number += 1
                    if len(line) > MAX_LINE_CHARACTERS:
                        raise self.refuse(f"the line is over {MAX_LINE_CHARACTERS:,} characters; shorten it", number)
                    unreported += len(line)
                    if on_progress and unreported > _HEAD_BYTES:
                        on_progress(min(1.0, raw.tell() / size))
                        unreported = 0
                    # Files joined with `cat` have byte-order marks in the middle.
                    yield line.removeprefix("\ufeff")
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise self.refuse("the gzip data is cut short or damaged; copy or export the file again", number) from None
        except UnicodeDecodeError as error:
            message = f"the {error.encoding.upper()} text is cut short or damaged; export the file again, as UTF-8"
            raise self.refuse(message, number) from None
        except OSError as error:
            raise _unreadable(self.name, error) from None
        if on_progress:
            on_progress(1.0)

    def _as_text(self, raw: io.BufferedReader) -> io.TextIOWrapper:
        data = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP_MAGIC) else raw
        head = data.read(_HEAD_BYTES)
        data.seek(0)
        for magic, description in _OTHER_FORMATS.items():
            if head.startswith(magic):
                raise self.refuse(f"this is {description}")
        return io.TextIOWrapper(data, sniff_encoding(head), STRAY_BYTES)


@contextmanager
def open_text_file(path: str | Path) -> Iterator[TextFile]:
    """Yield the file at `path`. A pipe can be read only once, so it is copied to a temporary file."""
    name, path = str(path), Path(path)
    with ExitStack() as stack:
        try:
            if not path.is_file():
                with path.open("rb") as pipe:
                    copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="selector-"))
                    shutil.copyfileobj(pipe, copy)
                copy.flush()
                path = Path(copy.name)
        except OSError as error:
            raise _unreadable(name, error) from None
        yield TextFile(name, path)


def shown(value: object, limit: int = 60) -> str:
    """Quote a value for a message, truncated and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def _unreadable(name: str, error: OSError) -> Refused:
    return Refused(f"{name}: cannot be read ({error.strerror or error}); check the path and its permissions")
