"""Carries over the ungraded sessions of our own export. They came from local logs, which may be gone by now."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from selector.base.errors import Refused
from selector.client.backends import Backend, call
from selector.history.rows import SessionLine
from selector.operations.arms import AddArms
from selector.operations.local_sessions import ImportedUngraded, ImportUngraded, UngradedSession
from selector.operations.messages import Changed

_CHUNK = 100  # sessions in one commit: a selection waits for at most one of these


def logged_session(line: SessionLine, session_id: str, names: Mapping[str, str]) -> UngradedSession | None:
    """Return the row's session if it came from a local log and is complete. `names` is the user's --names."""
    if line.is_logged and line.time is not None:
        arm = names.get(line.name, line.name)
        session = UngradedSession(session_id, arm, line.time, line.context, line.cost, line.estimated, line.metrics)
        with suppress(Refused):  # the row is then counted as left out
            session.verify()
            return session
    return None


def send_logged(
    backend: Backend, sessions: Iterable[UngradedSession], add_arms: bool, dry_run: bool
) -> tuple[ImportedUngraded, list[str]]:
    """Record the sessions, and return their counts and the changes to the arms."""
    ordered, total, changes = sorted(sessions, key=lambda each: each.began), ImportedUngraded(), list[str]()
    if add_arms and not dry_run:
        one_of_each = list({each.arm: each for each in ordered}.values())
        arms = call(backend, ImportUngraded(one_of_each, preview=True), ImportedUngraded).names
        if missing := [name for name, arm in arms.items() if arm is None]:
            changes = call(backend, AddArms(missing), Changed).changes
    for start in range(0, len(ordered), _CHUNK):
        reply = call(backend, ImportUngraded(ordered[start : start + _CHUNK], dry_run), ImportedUngraded)
        total.new += reply.new
        total.changed += reply.changed
        total.known += reply.known
    return total, changes
