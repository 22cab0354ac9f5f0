"""Bytes to text, for files that editors and spreadsheets saved in whatever encoding they liked."""

import codecs
import math

from charset_normalizer import from_bytes

from selector.base.errors import Refused

# The `errors=` handler that goes with `sniff_encoding`. A file can look like UTF-8 for a million lines and
# then hold one Windows byte, and a stream cannot go back: so such bytes are read as cp1252 where they stand.
STRAY_BYTES = "selector.stray-bytes"

_EIGHT_BIT = ("cp1252", "latin_1")  # which STRAY_BYTES reads
# In order of preference. The library's own ranking goes by language, and takes some small UTF-8 tables for cp1252.
_COMMON = ["utf_8", "utf_32", "utf_16", *_EIGHT_BIT]
_UNMARKED = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]


def sniff_encoding(head: bytes) -> str:
    """The codec for a file that begins with these bytes. It drops the byte-order mark, if there is one."""
    whole_units = head[: len(head) // 2 * 2]  # UTF-16 that is cut short is still UTF-16, and is refused as such
    # Unmarked UTF-16 is a candidate only beside zero bytes, or the library prefers it for text with terminal escapes.
    # The threshold is the share of odd characters that rules a reading out. Its default of 0.2 refuses tables of ids.
    encodings, threshold = (_COMMON + _UNMARKED, 0.7) if 0 in head else (_COMMON, math.inf)
    matches = from_bytes(whole_units, cp_isolation=encodings, threshold=threshold, preemptive_behaviour=False)
    plausible = {encoding for match in matches for encoding in match.could_be_from_charset}
    best = next((encoding for encoding in encodings if encoding in plausible), "utf_8")
    return "utf-8-sig" if best in ("utf_8", *_EIGHT_BIT) else codecs.lookup(best).name


def decode(data: bytes) -> str:
    """The text of a whole file."""
    encoding = sniff_encoding(data)
    try:
        return data.decode(encoding, STRAY_BYTES)
    except UnicodeDecodeError as error:
        raise Refused(f"the {encoding.upper()} text is damaged at byte {error.start}; save it as UTF-8") from None


def _read_as_cp1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError) or error.encoding != "utf-8":
        raise error
    byte = error.object[error.start : error.start + 1]
    # Python leaves five bytes of cp1252 undefined; Windows reads them as Latin-1.
    return byte.decode("cp1252", "ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error(STRAY_BYTES, _read_as_cp1252)
