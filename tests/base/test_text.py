import codecs

import pytest

from selector.base.errors import Refused
from selector.base.text import STRAY_BYTES, decode, sniff_encoding

TEXT = 'arms = ["café:gpt"]  # 5 € – each\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_names_the_encoding_and_is_dropped(encoding):
    assert decode(("\ufeff" + TEXT).encode(encoding)) == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "cp1252"])
def test_an_encoding_is_recognised_without_a_mark(encoding):
    assert TEXT.encode(encoding).decode(sniff_encoding(TEXT.encode(encoding)), STRAY_BYTES) == TEXT
    assert decode(TEXT.encode(encoding)) == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "id,grade\n€1,0.75\nb2,\n",
        '{"id":"Zoë","grade":1}\n',
    ],
)
def test_text_that_is_short_or_unlike_prose_is_not_taken_for_another_encoding(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", ["Fix this:\n\x1b[31mFAILED\x1b[0m test_café - \x1b[1mError\x1b[0m\n", "€", "Müller"])
def test_a_prompt_may_hold_anything(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_a_character_cut_by_the_end_of_the_head_is_still_utf8():
    assert sniff_encoding("price €".encode()[:-1]) == "utf-8-sig"


def test_windows_bytes_among_utf8_spoil_neither():
    assert decode("naïve ".encode() + "café".encode("cp1252")) == "naïve café"


def test_bytes_that_cp1252_leaves_undefined_are_read_as_latin1():
    assert decode(b"\x81 \x80 ") == "\x81 € "
    assert decode(b"id,arm,grade,note\na1,codex:gpt,1,\x81 \x80 \n") == "id,arm,grade,note\na1,codex:gpt,1,\x81 € \n"


def test_a_stray_nul_does_not_make_utf16():
    assert decode(b"id,grade\na1\0,1\n") == "id,grade\na1\0,1\n"


def test_no_bytes_are_no_text():
    assert decode(b"") == ""


def test_utf16_that_is_cut_short_is_refused():
    with pytest.raises(Refused, match="UTF-16 text is damaged"):
        decode(codecs.BOM_UTF16_LE + b"a\0b")
