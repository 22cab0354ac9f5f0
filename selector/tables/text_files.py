"""Reads a text file as a stream of lines, whatever its compression, encoding and line endings."""

import fcntl
import gzip
import io
import logging
import shlex
import shutil
import tempfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from selector.base import layout
from selector.base.errors import NO_ROOM, Refused, StorageFailed
from selector.base.text import STRAY_BYTES, sniff_encoding
from selector.tables.other_formats import GZIP_MAGIC, binary_format

MAX_LINE_CHARACTERS = 16_000_000

_HEAD_BYTES = 64 * 1024

T = TypeVar("T")


@dataclass
class TextFile:
    """A file that can be read any number of times, even by two readers at once.

    It may also be a workbook or a folder of results, which have no lines.
    """

    name: str  # as the user gave it, for messages
    path: Path
    part: str | None = None  # the sheet or the list that was named, as in FILE#PART
    place: Callable[[int], str] = "line {}".format  # what a row's number means, which the layout knows
    notes: list[str] = field(default_factory=list)  # what was assumed or skipped in reading it
    taken: str | None = None  # the sheet or list that had the required columns, for later looks that require none
    _parsed: dict[str, Any] = field(default_factory=dict)

    @property
    def whole_name(self) -> str:
        return self.name if self.part is None else self.name.removesuffix(f"#{self.part}")

    def refuse(self, message: str, line: int | None = None) -> Refused:
        return Refused(self.about(message, line))

    def about(self, message: str, line: int | None = None) -> str:
        return f"{self.name}, {self.place(line)}: {message}" if line else f"{self.name}: {message}"

    def naming(self, part: str) -> str:
        """Return the argument that names a part of this file, quoted for a shell."""
        return shlex.quote(f"{self.whole_name}#{part if part.isprintable() else ascii(part)}")

    def take_notes(self) -> list[str]:
        """Hand the notes over to a caller that shows them. Those that nobody takes are logged."""
        notes, self.notes = list(dict.fromkeys(self.notes)), []
        return notes

    def once(self, what: str, parse: Callable[[], T]) -> T:
        """Keep what is read whole, since a caller may open the table several times, for different columns."""
        if what not in self._parsed:
            self._parsed[what] = parse()
        return cast(T, self._parsed[what])

    def first_bytes(self) -> bytes:
        with self._failures(), self.path.open("rb") as raw:
            return raw.read(_HEAD_BYTES)

    def read(self, characters: int) -> str:
        """Return the text from its start, up to this many characters."""
        pieces = []
        with self._failures(), self.path.open("rb") as raw, self._as_text(raw) as text:
            while characters > 0 and (piece := text.read(min(characters, _HEAD_BYTES))):
                pieces.append(piece)
                characters -= len(piece)
        return "".join(pieces).lstrip("\ufeff")

    def lines(self, on_progress: Callable[[float], None] | None = None) -> Generator[str, None, None]:
        """Yield each line, with its ending as a line feed. `on_progress` receives the fraction of bytes read."""
        number = 0
        with self._failures(lambda: number), self.path.open("rb") as raw, self._as_text(raw) as text:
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
        if on_progress:
            on_progress(1.0)

    @contextmanager
    def _failures(self, line: Callable[[], int] = int) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise self.refuse("the gzip data is cut short or damaged; copy or export the file again", line()) from None
        except UnicodeDecodeError as error:
            message = f"the {error.encoding.upper()} text is cut short or damaged; export the file again, as UTF-8"
            raise self.refuse(message, line()) from None
        except OSError as error:
            raise _unreadable(self.name, error) from None

    def _as_text(self, raw: io.BufferedReader) -> io.TextIOWrapper:
        data = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP_MAGIC) else raw
        head = data.read(_HEAD_BYTES)
        data.seek(0)
        if description := binary_format(head):
            raise self.refuse(f"this is {description}")
        return io.TextIOWrapper(data, sniff_encoding(head), STRAY_BYTES)


@contextmanager
def open_text_file(path: str | Path) -> Iterator[TextFile]:
    """Yield the file at `path`. A pipe can be read only once, so it is copied to a temporary file."""
    name = str(path)
    with ExitStack() as stack:
        try:
            path, part = split_part(name)
            if path.name in ("", "..") and part is None:  # a folder needs a name to be known by
                name = str(path.resolve())
            if not (path.is_file() or path.is_dir()):
                with path.open("rb") as pipe:
                    copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="selector-", suffix=layout.DRAFT))
                    with suppress(OSError):
                        fcntl.flock(copy, fcntl.LOCK_EX)  # so that only after a kill is it swept away
                    shutil.copyfileobj(pipe, copy)
                copy.flush()
                path = Path(copy.name)
        except OSError as error:
            if error.errno in NO_ROOM:
                raise StorageFailed(f"cannot copy {name} to $TMPDIR: {error.strerror}. Free some space.") from None
            raise _unreadable(name, error) from None
        file = TextFile(name, path, part)
        yield file
        for note in file.take_notes():
            logging.getLogger("selector").warning("%s", file.about(note))


def split_part(name: str) -> tuple[Path, str | None]:
    """Split FILE#PART. A file whose own name has a # wins."""
    if not Path(name).exists():
        for at in reversed(range(len(name))):
            if name[at] == "#" and at and Path(name[:at]).exists():
                return Path(name[:at]), name[at + 1 :]
    return Path(name), None


def shown(value: object, limit: int = 60) -> str:
    """Quote a value for a message, truncated and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def _unreadable(name: str, error: OSError) -> Refused:
    return Refused(f"{name}: cannot be read ({error.strerror or error}); check the path and its permissions")
