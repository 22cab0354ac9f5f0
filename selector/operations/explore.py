"""`explore`: force the next sessions onto one arm."""

from selector.base.errors import Refused
from selector.base.wording import command
from selector.engine.transaction import Transaction
from selector.model.events import ExplorationOrdered
from selector.operations.descriptions import summarise
from selector.operations.messages import Change, Changed

MAX_ORDER = 100_000


class Explore(Change):
    """Give an arm the next sessions for which it is eligible. Set `sessions` to 0 to cancel."""

    arm: str
    sessions: int = 10

    def verify(self) -> None:
        if not 0 <= self.sessions <= MAX_ORDER:
            raise Refused(f"{self.sessions} sessions is out of range; ask for 0 to {MAX_ORDER:,}")


def explore(tx: Transaction, request: Explore) -> Changed:
    arm = tx.state.known_arm(request.arm)
    if request.sessions and arm not in tx.state.settings.arms:
        raise Refused(f"{arm} is retired, so it cannot be explored; first: {command('arms', 'restore', arm)}")
    tx.emit(event := ExplorationOrdered(arms=[arm], sessions=request.sessions))
    return Changed([summarise(event)])
