import pytest

from selector import Refused
from selector.base.times import iso, parse_duration, parse_moment


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("1.5h", 5400), ("2 Weeks", 1_209_600), ("1d 12h", 129_600), ("3 Min", 180)]
)
def test_durations_are_read_as_people_write_them(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "30", "-1d", "0d", "1 month", "5ms", "99999w", "3\u017f"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(Refused, match="not a duration"):
        parse_duration(text)


def test_a_capital_m_is_not_taken_for_minutes():
    with pytest.raises(Refused, match="months or minutes"):
        parse_duration("3M")


@pytest.mark.parametrize("text", ["2026-04-20", "2026-04-20T02:00+02:00", "2026-04-20T00:00:00Z", "3d"])
def test_a_moment_is_in_utc_unless_it_says_otherwise_or_is_a_time_ago(text):
    assert iso(parse_moment(text, now=1_776_902_400.0)) == "2026-04-20T00:00:00Z"
