"""Works out when a recurring job is due, from a cron expression (with crontab's semantics) or an interval."""

import math
from datetime import UTC, datetime, tzinfo

from selector.base.errors import Refused
from selector.base.times import parse_duration
from selector.base.validation import quoted

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def next_due(schedule: str, last: float, zone: tzinfo = UTC) -> float:
    """Return the first due time after `last`. Counting from the last run means that restarts skip and repeat nothing.

    APScheduler's own cron trigger is not used: it counts weekdays from Monday, ANDs them with the day of the
    month, and fires twice when the clocks go back.
    """
    expression = _NICKNAMES.get(schedule.strip(), schedule.strip())
    if expression == "off":
        return math.inf
    try:
        if len(expression.split()) != 5:
            return last + parse_duration(expression)
        from cronsim import CronSim, CronSimError

        try:
            # When the clocks go back and an hour repeats, the next wall-clock time may already have passed.
            times = map(datetime.timestamp, CronSim(expression, datetime.fromtimestamp(last, zone)))
            return next(due for due in times if due > last)
        except (CronSimError, StopIteration) as error:
            raise Refused(str(error).lower() or "it is never due") from None
    except Refused as error:
        raise Refused(
            f"{quoted(schedule)} is not a schedule ({str(error).split(';')[0]}); write five cron fields such as"
            ' "0 6 * * 1-5", an interval such as "24h", or "off"'
        ) from None
