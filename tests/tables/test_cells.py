from datetime import UTC, datetime

import pytest

from selector.tables.cells import Convention, Unreadable, clean, convention_of, parse_number, parse_time

MIDNIGHT = datetime(2024, 1, 31, tzinfo=UTC).timestamp()
HALF_PAST_NINE = MIDNIGHT + 9.5 * 3600


def column(*cells):
    return {convention_of(cell) for cell in cells}.__contains__


@pytest.mark.parametrize("cell", ["", "  ", "NA", "n/a", "#N/A", "NULL", "None", "NaN", "-", "\\N", "\xa0"])
def test_spellings_of_no_value_are_none(cell):
    assert clean(cell) is None


def test_text_loses_its_padding_and_composes_its_accents():
    assert clean(" cafe\u0301\xa0noir\0") == "café noir"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.125", 0.125),
        ("0,125", 0.125),
        (",5", 0.5),
        ("1.234", 1.234),
        ("1234.567", 1234.567),
        ("7.2E-01", 0.72),
        ("1,234E-01", 0.1234),
        ("7.2%", 0.072),
        ("72,5 %", 0.725),
        ("$1,234.50", 1234.5),
        ("-$3", -3),
        ("1.234,5 €", 1234.5),
        ("1\u202f234,5", 1234.5),
        ("1’234.5", 1234.5),
        ("1,234,567", 1234567),
        ("2 usd", 2),
        ("−0.5", -0.5),
        ("\uff10\uff0e\uff15", 0.5),
    ],
)
def test_numbers_are_read_as_people_write_them(text, value):
    assert parse_number(text, column()) == value


@pytest.mark.parametrize(
    "text", ["inf", "-Infinity", "-nan", "1e999", "1,5e999", "#DIV/0!", "about 3", "1_000", "1,2,3", "1 2", "--1", "$"]
)
def test_anything_else_is_not_a_number(text):
    with pytest.raises(Unreadable, match="is not a"):
        parse_number(text, column())


@pytest.mark.parametrize(
    ("text", "other", "value"),
    [("1,234", "0.5", 1234), ("1,234", "0,5", 1.234), ("1.234", "0,5", 1234), ("1.234", "0.5", 1.234)],
)
def test_the_column_settles_a_mark_before_three_digits(text, other, value):
    assert parse_number(text, column(other), point_is_usual=False) == value


@pytest.mark.parametrize("others", [(), ("7", "2,345"), ("0.5", "0,5")])
def test_an_unsettled_comma_is_refused_with_both_readings(others):
    with pytest.raises(Unreadable, match=r"could be 1\.234 or 1234"):
        parse_number("1,234", column(*others))


@pytest.mark.parametrize(
    "text", ["2024-01-31", "20240131", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31-Jan-24", "45322"]
)
def test_a_date_is_midnight_utc(text):
    assert parse_time(text, column()) == MIDNIGHT


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31T09:30:00Z",
        "2024-01-31 09:30",
        "2024-01-31T11:30:00+02:00",
        "2024-01-31 09:30:00 UTC",
        "1/31/2024 9:30 AM",
        "31/01/2024, 09:30:00",
        "Wed Jan 31 2024 11:30:00 GMT+0200",
        "20240131093000",
        "1706693400",
        "1706693400000",
        "45322.395833333",
    ],
)
def test_a_time_is_read_in_its_zone_or_else_utc(text):
    assert parse_time(text, column()) == HALF_PAST_NINE


@pytest.mark.parametrize(
    "text", ["Jan 2024", "31 Jan", "09:30", "2024", "0", "soon", "2024-02-30", "31/31/2024", "24-01-31", "01 02 2024"]
)
def test_a_partial_or_impossible_date_is_refused(text):
    with pytest.raises(Unreadable, match="write it like"):
        parse_time(text, column())


def test_a_zone_name_is_refused_rather_than_ignored():
    with pytest.raises(Unreadable, match="time zone CST"):
        parse_time("2024-01-31 09:30 CST", column())


@pytest.mark.parametrize(("other", "month", "day"), [("31/01/2024", 2, 1), ("01/31/2024", 1, 2)])
def test_the_column_settles_day_and_month(other, month, day):
    assert parse_time("01/02/2024", column(other)) == datetime(2024, month, day, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("others", [(), ("03/03/2024",), ("31/01/2024", "01/31/2024")])
def test_an_unsettled_day_and_month_are_refused(others):
    with pytest.raises(Unreadable, match="day or the month first"):
        parse_time("01/02/2024", column(*others))


def test_only_a_cell_with_one_reading_proves_a_convention():
    proofs = [convention_of(cell) for cell in ("12", "1,234", "1,5", "31.01.2024")]
    assert proofs == [None, None, Convention.DECIMAL_COMMA, Convention.DAY_FIRST]
