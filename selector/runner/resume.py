"""Settles what a killed run left: its processes, its pending attempt, and its work in the folder."""

from selector.base.errors import NotFound
from selector.base.validation import quoted
from selector.base.wording import listed
from selector.runner.attempts import find_session
from selector.runner.caller import Body, Caller
from selector.runner.claims import launcher_name
from selector.runner.journal import OpenAttempt
from selector.runner.strays import end_strays
from selector.runner.workplaces import Workplace


def find_task(caller: Caller, task: str) -> Body:
    """Return the bandit's record of a task. One that it has never seen is open, and has no attempts."""
    try:
        story: Body = caller.read("explain", subject=task, task=True)["task"]
    except NotFound:
        return {"id": task, "status": "open", "spent": 0.0, "attempts": []}
    return story


def has_won(story: Body, session_id: str) -> bool:
    return any(each["id"] == session_id and each["solved"] for each in story["attempts"])


def recover(caller: Caller, place: Workplace) -> str | None:
    """Make the folder and the task ready for a new attempt. Return the ref that keeps any work that was undone.

    The caller holds the locks of both, so no run with this state folder is at work on either.
    """
    rescued = None
    if killed := place.journal.read():
        end_strays(killed.mark, after_kill=True)
        rescued = _settle_folder(caller, place, killed)
        place.journal.clear()
    place.leave()
    _settle_attempts(caller, place.task, None)
    return rescued


def _settle_folder(caller: Caller, place: Workplace, killed: OpenAttempt) -> str | None:
    _settle_attempts(caller, killed.task, killed)
    won = has_won(find_task(caller, killed.task), killed.session)
    if killed.task != place.task and not (won or place.is_untouched(killed)):
        raise place.unfinished_work(killed)
    if killed.task != place.task or not killed.start:
        return None
    place.take_over(killed)
    subject = f"What a killed run of task {killed.task} left\n\nSession {killed.session}"
    kept = place.deliver(subject) if won else place.undo(subject, "rescued")
    for note in kept.notes:
        caller.warn(note)
    if won or not kept.ref:
        return None
    caller.warn(
        f"the killed run's work was undone, and with it any edit or commit of yours since. All of it is kept, and never"
        f" pruned: git show {kept.ref}"
        + f". It has {listed(map(quoted, kept.files))}; to get one back: git restore --source {kept.ref} FILE"
        * bool(kept.files)
    )
    return kept.ref


def _settle_attempts(caller: Caller, task: str, killed: OpenAttempt | None) -> None:
    """End the task's pending attempt, if it is `killed` or was picked by a run with this state folder.

    Any other may be running elsewhere, and the next pick reports it as a conflict.
    """
    attempts = find_task(caller, task)["attempts"]
    for session_id in (each["id"] for each in attempts if each["standing"] in ("pending", "expired")):
        if (session_id == killed.session) if killed else _was_picked_here(caller, session_id):
            posted = caller.post((killed and killed.ending) or {"id": session_id, "reason": "cancelled"})
            if posted.error:
                raise posted.error
            caller.say(f"selector: session {session_id} was left by a killed run, and is now settled")


def _was_picked_here(caller: Caller, session_id: str) -> bool:
    events = (find_session(caller, session_id) or {}).get("events", [])
    launchers = [event["details"].get("launcher") for event in events if event["type"] == "selected"]
    return launchers[-1:] == [launcher_name(caller.root)]
