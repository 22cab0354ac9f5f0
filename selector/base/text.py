"""Bytes to text, for files that editors and spreadsheets saved in whatever encoding they liked."""

import codecs

from selector.base.errors import Refused

# The `errors=` handler that goes with `sniff_encoding`. A file can look like UTF-8 for a million lines and
# then hold one Windows byte, and a stream cannot go back: so such bytes are read as cp1252 where they stand.
STRAY_BYTES = "selector.stray-bytes"

# UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def sniff_encoding(head: bytes) -> str:
    """The codec for a file that begins with these bytes. It drops the byte-order mark, if there is one."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    return _unmarked_utf16(head) or ("cp1252" if _has_only_stray_bytes(head) else "utf-8")


def decode(data: bytes) -> str:
    """The text of a whole file."""
    encoding = sniff_encoding(data)
    try:
        return data.decode(encoding, STRAY_BYTES)
    except UnicodeDecodeError as error:
        raise Refused(f"the {encoding.upper()} text is damaged at byte {error.start}; save it as UTF-8") from None


def _unmarked_utf16(head: bytes) -> str | None:
    """In UTF-16 each ASCII character has a zero byte, and always on the same side."""
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) <= len(head) / 8 or min(even, odd) > max(even, odd) / 4:
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _has_only_stray_bytes(head: bytes) -> bool:
    """Whether there are bytes beyond ASCII, and none of them spells a UTF-8 character."""
    # An incremental decoder holds back a character that the end of `head` cut in two.
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(head)
    return not text.isascii() and text.replace("\ufffd", "").isascii() and "\ufffd".encode() not in head


def _read_as_cp1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError) or error.encoding not in ("utf-8", "charmap"):
        raise error
    byte = error.object[error.start : error.start + 1]
    # Python leaves five bytes of cp1252 undefined; Windows reads them as Latin-1.
    return byte.decode("cp1252", "ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error(STRAY_BYTES, _read_as_cp1252)
