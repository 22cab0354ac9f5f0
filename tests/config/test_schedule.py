import math
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from selector.base.errors import Refused
from selector.config.schedule import next_due

BERLIN = ZoneInfo("Europe/Berlin")


def runs(schedule, start, count):
    """The next runs, each counted from a second after the one before."""
    last, times = datetime.fromisoformat(start).timestamp(), []
    for _ in range(count):
        due = next_due(schedule, last, BERLIN)
        times.append(f"{datetime.fromtimestamp(due, BERLIN):%a %d %H:%M%z}"[:-2])
        last = due + 1
    return times


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("0 6 * * 1-5", ["Fri 05 06:00+02", "Mon 08 06:00+02", "Tue 09 06:00+02"]),
        ("0 6 * * 0", ["Sun 07 06:00+02"]),
        ("0 6 * * 7", ["Sun 07 06:00+02"]),
        ("0 6 * jul sat", ["Sat 04 06:00+02"]),
        ("0 6 9 * 1", ["Mon 08 06:00+02", "Tue 09 06:00+02", "Mon 15 06:00+02"]),
        ("*/25 1,3 * * *", ["Fri 05 01:00+02", "Fri 05 01:25+02", "Fri 05 01:50+02", "Fri 05 03:00+02"]),
        ("@weekly", ["Sun 07 00:00+02"]),
        ("@yearly", ["Fri 01 00:00+01"]),
        ("36h", ["Sat 06 12:10+02"]),
    ],
)
def test_each_field_means_what_it_does_in_crontab(schedule, expected):
    assert runs(schedule, "2026-06-05T00:10+02:00", len(expected)) == expected


def test_a_time_that_spring_skips_runs_as_soon_as_it_can():
    assert runs("30 2 * * *", "2026-03-28T12:00+01:00", 2) == ["Sun 29 03:00+02", "Mon 30 02:30+02"]


def test_a_time_that_autumn_repeats_runs_once():
    assert runs("30 2 * * *", "2026-10-24T12:00+02:00", 2) == ["Sun 25 02:30+02", "Mon 26 02:30+01"]
    assert runs("30 2 * * *", "2026-10-25T02:10+01:00", 1) == ["Mon 26 02:30+01"]
    assert runs("30 * * * *", "2026-10-25T02:00+02:00", 2) == ["Sun 25 02:30+02", "Sun 25 02:30+01"]


def test_off_is_never_due():
    assert next_due("off", 0) == math.inf


@pytest.mark.parametrize("schedule", ["", "daily", "61 * * * *", "0 6 30 2 *", "0 6 * *", "0 0 6 * * *", "0s"])
def test_a_bad_schedule_is_refused_with_examples(schedule):
    with pytest.raises(Refused, match=r"is not a schedule.*0 6 \* \* 1-5"):
        next_due(schedule, 0)
