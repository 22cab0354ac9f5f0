"""The task's prompt, both as a file that every attempt can read and as a command-line argument."""

import os
import shutil
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from selector.base.errors import NO_ROOM, Refused, StorageFailed
from selector.base.text import decode
from selector.base.validation import quoted
from selector.store.files import storage_errors

_LONGEST_ARGUMENT = 100_000  # bytes; Linux allows 128 KiB
_LONGEST_CONVERTED = 2**24  # far more than any model reads


@dataclass(frozen=True)
class Prompt:
    path: Path
    scratch: Path
    text: str | None = None  # set if the prompt was given as text, in which case its encoding is known

    @classmethod
    def of_text(cls, text: str, scratch: Path) -> "Prompt":
        if not text.strip():
            raise Refused("the prompt is empty; if it comes from a shell variable, check that the variable is set")
        with storage_errors(f"write the prompt to {scratch}"):
            (scratch / "prompt.md").write_bytes(os.fsencode(text))
        return cls(scratch / "prompt.md", scratch, text)

    @classmethod
    def of_file(cls, given: str, scratch: Path) -> "Prompt":
        """Create a prompt from a file, or from stdin for "-".

        A pipe is copied to a file, because it can be read only once and a second attempt needs the prompt again.
        """
        path = Path(given).absolute()
        if given == "-" and not sys.stdin:
            raise Refused("stdin is closed, so it holds no prompt; give --prompt-file a file")
        try:
            if given == "-" or not path.is_file():
                with sys.stdin.buffer if given == "-" else path.open("rb") as source:
                    path = scratch / "prompt.md"
                    with path.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
            with path.open("rb") as file:
                start = file.read(2**16)
        except OSError as error:
            if error.errno in NO_ROOM:
                raise StorageFailed(f"cannot copy the prompt to $TMPDIR: {error.strerror}. Free some space.") from None
            raise Refused(f"cannot read the prompt file {quoted(given)}: {error.strerror}; check its path") from None
        if not start.strip():
            raise Refused(f"the prompt file {quoted(given)} is empty; write the task into it")
        return cls(path, scratch)

    @cached_property
    def utf8_path(self) -> Path:
        """The path of the prompt in UTF-8, which is a converted copy if needed. Harnesses read no other encoding."""
        with storage_errors(f"read {self.path}"):
            if self.text or self.path.stat().st_size > _LONGEST_CONVERTED:
                return self.path
            if (converted := decode(content := self.path.read_bytes()).encode()) == content:
                return self.path
            (self.scratch / "prompt-utf8.md").write_bytes(converted)
        return self.scratch / "prompt-utf8.md"

    def as_argument(self) -> str:
        with storage_errors(f"read {self.path}"):
            is_small = self.path.stat().st_size <= 4 * _LONGEST_ARGUMENT
            text = self.text or (decode(self.path.read_bytes()) if is_small else "\0")
        if "\0" in text or len(os.fsencode(text)) > _LONGEST_ARGUMENT:
            raise Refused(f"{{prompt}} takes text of up to {_LONGEST_ARGUMENT:,} bytes; use {{prompt_file}}, or stdin")
        return text
