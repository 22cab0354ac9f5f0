"""Where one session stands, read off its events."""

from collections.abc import Iterable

from msgspec import Struct

from selector.model.events import Event, Expired, Finished, Graded, Outcome, Selected, Voided
from selector.model.measures import COST


class Session(Struct):
    id: str
    standing: str = ""  # "pending", "expired", "graded" or a void's reason; empty if the id is unknown
    decision: Selected | None = None
    outcome: Outcome | None = None  # the latest, even if it was taken back since
    report: Finished | None = None
    filed: Graded | Voided | None = None  # what an import last said of it

    @property
    def voided(self) -> bool:
        return self.standing not in ("", "pending", "expired", "graded")

    @property
    def reported(self) -> dict[str, float]:
        """The metrics and the cost that came before any grade."""
        if self.report is None:
            return {}
        return self.report.metrics | ({} if self.report.cost is None else {COST: self.report.cost})


def fold(session_id: str, events: Iterable[Event]) -> Session:
    session = Session(session_id)
    for event in events:
        match event:
            case Selected():
                session = Session(session_id, "pending", event)
            case Finished():
                session.report = event
            case Graded():
                session.standing, session.outcome = "graded", event.outcome
                session.filed = event if event.origin else session.filed
            case Voided():
                session.standing = event.reason
                session.filed = event if event.origin else session.filed
            case Expired():
                session.standing = "expired"
    return session
