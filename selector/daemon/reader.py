"""The helper process of readers.py: a line of JSON in, and a line out. It keeps nothing between two questions."""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from selector.base.errors import SelectorError
from selector.operations.table import OPERATIONS
from selector.service.root import Root

FAILED = b"!"  # before a problem document
_NICENESS = 5


class Question(msgspec.Struct):
    root: bytes
    bandit: str | None
    operation: str
    request: msgspec.Raw
    warnings: list[str]  # those that only the writer knows of


def answer(question: Question) -> bytes:
    try:
        folder = Root(Path(os.fsdecode(question.root)), lambda notice: None).folder(question.bandit)
        reply = folder.read_apart(msgspec.json.decode(question.request, type=OPERATIONS[question.operation].request))
    except SelectorError as error:
        return FAILED + msgspec.json.encode(error.problem())
    reply.warnings += question.warnings
    return msgspec.json.encode(reply)


def main() -> None:
    gc.freeze()
    with suppress(OSError):
        os.nice(_NICENESS)  # not before the imports, which on a busy machine would then take seconds
    for line in sys.stdin.buffer:
        sys.stdout.buffer.write(answer(msgspec.json.decode(line, type=Question)) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
