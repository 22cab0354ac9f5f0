"""Encodes the state snapshot that a ledger caches, so that start-up time does not grow with history."""

import zlib

import msgspec

from selector.model.state import State

SNAPSHOT_EVERY = 200  # events
SNAPSHOT_SHAPE = 16  # raise it whenever State changes: an old snapshot is then ignored, and the events are replayed


def packed(state: State) -> tuple[int, bytes]:
    """Return the checksum and the bytes of the encoded state."""
    body = msgspec.msgpack.encode(state)
    return zlib.crc32(body), body


def unpacked(crc: int, body: object) -> State | None:
    """Decode a snapshot, or return None if it is damaged."""
    return msgspec.msgpack.decode(body, type=State) if isinstance(body, bytes) and zlib.crc32(body) == crc else None
