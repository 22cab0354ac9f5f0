"""Notices a ledger whose time is ahead of the clock, and takes it back with `recover --from clock`."""

import time
from contextlib import closing
from itertools import islice
from pathlib import Path

from selector.base import layout
from selector.base.errors import Refused
from selector.base.times import iso
from selector.base.wording import command, counted
from selector.engine.retiming import Retimer
from selector.model.events import Expired, Rebuilt, Retimed
from selector.model.findings import Finding
from selector.operations.messages import Changed
from selector.operations.rebuild import replay
from selector.service.bandit import Bandit
from selector.store.drafts import draft_folder
from selector.store.files import unused_name
from selector.store.sqlite import SqliteLedger

_SLACK = 300.0  # seconds
_FIRST_RELEASE = 1_767_225_600.0  # no clock that is right reads earlier than 2026
_FIX = command("recover", "--from", "clock")


def clock_warning(latest: float) -> str | None:
    if latest - time.time() < _SLACK:
        return None
    return (
        f"the ledger's last event is at {iso(latest)}, which this machine's clock has not reached. Grades still count,"
        " but until then no rest ends, no session expires and no budget starts again. Check the clock; if it is right"
        f" now, take the ledger's time back with `{_FIX}`."
    )


def clock_ahead(latest: float) -> list[Finding]:
    if (ahead := latest - time.time()) < _SLACK:
        return []
    message = (
        f"The ledger's last event is at {iso(latest)}, and this machine's clock reads {iso(time.time())}. Until it gets"
        " there, no rest ends, no session expires and no budget starts again. If the clock is wrong now, set it. If it"
        " was wrong then, the command dates those events back, and keeps every grade."
    )
    return [Finding("clock-ahead", "fault", None, message, _FIX, figures={"seconds": round(ahead)})]


def take_time_back(folder: Path) -> Changed:
    """Rewrite the times that are in the future, in one transaction, after copying the ledger as it is."""
    now, path = time.time(), folder / layout.LEDGER
    if now < _FIRST_RELEASE:
        raise Refused(
            f"this machine's clock reads {iso(now)}, which cannot be right; set it, and nothing else is needed"
        )
    with closing(SqliteLedger(path)) as ledger:
        if (latest := Bandit(ledger).view().state.at) <= now:
            return Changed([], warnings=["there is nothing to recover: no event in the ledger is ahead of the clock"])
        right = next((event for event in ledger.latest() if event.at <= now), None)
        after, moment = (right.seq, right.at) if right else (0, now)
        kept = _copy_aside(ledger, path)
        (folder / layout.POSTERIORS).unlink(missing_ok=True)  # it names the wrong time, and is written again
        with ledger.transaction():
            events, expired = _rewrite(ledger, after, moment)
            ledger.append([Retimed(seq=after + events + 1, at=now, events=events, latest=latest, moment=moment)])
    changes = [
        f"dated {counted(events, 'event')} back from as late as {iso(latest)} to {iso(moment)}, the last time that is"
        " known to be right; what they spent counts on that day",
        f"kept the ledger as it was in {kept.name}",
    ]
    if expired:
        changes.append(f"{counted(expired, 'session')} expired meanwhile; a grade for one still counts")
    return Changed(changes)


def _copy_aside(ledger: SqliteLedger, path: Path) -> Path:
    kept = unused_name(path, "replaced")
    with draft_folder(kept) as draft:
        ledger.copy_to(draft / kept.name)
        (draft / kept.name).rename(kept)
    return kept


def _rewrite(ledger: SqliteLedger, after: int, moment: float) -> tuple[int, int]:
    """Date back the events above `after`. Return how many there are, and how many of them are expiries."""
    retimer = Retimer(replay(islice(ledger.events(), after)), moment)
    events = expired = 0
    for event in ledger.events(after):
        dated = retimer.dated_back(event)
        if isinstance(dated, Rebuilt):  # it holds arms that were worked out at the wrong time
            state = replay(islice(ledger.events(), dated.seq - 1), dated.rule)
            dated.arms, dated.merges = state.arms, state.merges
        ledger.rewrite(dated)
        retimer.advance(event, dated)
        events, expired = events + 1, expired + isinstance(event, Expired)
    return events, expired
