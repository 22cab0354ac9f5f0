"""The helper process that read_pool.py starts. It answers each line of JSON with one line, and keeps no state."""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from selector.base.errors import SelectorError
from selector.operations.table import OPERATIONS
from selector.service.root import Root

FAILED = b"!"  # the prefix of a line that holds a problem document
_NICENESS = 5


class ReadRequest(msgspec.Struct):
    root: bytes
    bandit: str | None
    operation: str
    request: msgspec.Raw
    warnings: list[str]  # warnings that only the writer knows about


def answer(read: ReadRequest) -> bytes:
    try:
        folder = Root(Path(os.fsdecode(read.root)), lambda notice: None).folder(read.bandit)
        reply = folder.read_isolated(msgspec.json.decode(read.request, type=OPERATIONS[read.operation].request))
    except SelectorError as error:
        return FAILED + msgspec.json.encode(error.problem())
    reply.warnings += read.warnings
    return msgspec.json.encode(reply)


def main() -> None:
    gc.freeze()
    with suppress(OSError):
        os.nice(_NICENESS)  # not before the imports, which on a busy machine would then take seconds
    for line in sys.stdin.buffer:
        sys.stdout.buffer.write(answer(msgspec.json.decode(line, type=ReadRequest)) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
