"""The loop behind `selector run`: pick an arm that can run here, run it, and try another arm after an outage."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from selector.base import validation
from selector.base.errors import Conflict, NotFound, Refused, TryLater
from selector.base.names import harness_of
from selector.base.wording import command, listed
from selector.client.outbox import Held, Posted
from selector.config.launch import unused_table_warnings
from selector.runner.commands import Commands
from selector.runner.session import Result, Runner
from selector.runner.workspace import FolderState

Body = dict[str, Any]

OUTAGES = ("rate-limit", "auth", "crash")


class Caller(Protocol):
    """The interface through which the loop calls the bandit and prints messages for the user."""

    def read(self, operation: str, /, **fields: Any) -> Body: ...

    def change(self, operation: str, /, **fields: Any) -> Body: ...

    def holding(self) -> AbstractContextManager[Held]: ...

    def post(self, ending: Body, keep_refused: bool = True, held: Held | None = None) -> Posted: ...

    def addressed(self, line: str) -> str: ...

    def say(self, line: str) -> None: ...

    def warn(self, warning: str) -> None: ...


def runnable_arms(
    caller: Caller, status: Body, commands: Commands, only: Sequence[str], exclude: Sequence[str], id: str
) -> list[str]:
    """Return the arms to pick among, leaving out those that cannot run on this machine.

    A name that is not an active arm is kept, so that the bandit can report what is wrong with it.
    """
    for warning in unused_table_warnings(commands.settings.harnesses, status["arms"]):
        caller.warn(warning)
    active = [arm for arm, view in status["arms"].items() if view["state"] == "active"]
    wanted, unwanted = ([status["aliases"].get(arm, arm) for arm in arms] for arms in (only or active, exclude))
    tried = (arm for arm in wanted if arm in active and arm not in unwanted)
    unrunnable = {arm: why for arm in tried if (why := commands.why_unrunnable(arm, id))}
    causes = listed((f"{arm}: {why}" for arm, why in unrunnable.items()), "; ")
    if unrunnable and not set(wanted) - set(unwanted) - set(unrunnable):
        raise Refused(f"no arm can be run here. {causes}. Install it, or give a command as in `selector run --help`.")
    if unrunnable:
        caller.warn(f"left out of the pick: {causes}")
    return [arm for arm in wanted if arm not in unrunnable]


def find_session(caller: Caller, session_id: str) -> Body | None:
    """Return the bandit's record of a session, or None if the id is unknown."""
    try:
        session: Body | None = caller.read("explain", subject=validation.check_text("the session id", session_id))[
            "session"
        ]
    except NotFound:
        return None
    return session


def check_not_run(caller: Caller, commands: Commands, session_id: str) -> None:
    """Raise an error if the session has already run, or was given to an arm that cannot run here.

    Selecting with a known id returns the earlier decision, and running that twice would waste a session.
    """
    session = find_session(caller, session_id)
    if session is None or session["standing"] == "voided":
        return
    if session["standing"] == "graded":
        raise Conflict(f"session {session_id!r} is already graded; give this one another id")
    last = [event["type"] for event in session["events"] if event["type"] in ("selected", "finished")][-1]
    if last == "finished":
        fix = caller.addressed(command("reward", session_id, "GRADE"))
        raise Conflict(f"session {session_id!r} has already run, and waits for its grade: {fix}")
    if why := commands.why_unrunnable(arm := session["decision"]["arm"]):
        raise Refused(f"session {session_id!r} was given to {arm}, which cannot be run here: {why}")


def attempt(caller: Caller, runner: Runner, pick: Body, attempts: int) -> Iterator[Body]:
    """Pick and run up to `attempts` arms, and yield a report for each.

    Another arm is tried only after an outage or a permission denial, and it is a separate decision.
    """
    before = runner.snapshot_folder()
    decision = caller.change("select", **pick)
    for left in reversed(range(attempts)):
        arm = decision["arm"]
        result, posted = _run_and_post(caller, runner, decision, before)
        ending = result.ending
        again = left and ending.reason in (*OUTAGES, "denied") and posted.receipt and not runner.signals
        is_shared = ending.reason in ("auth", "denied")
        siblings = [each for each in pick["only"] if is_shared and harness_of(each) == harness_of(arm)]
        pick = pick | {"exclude": [*pick["exclude"], arm, *siblings]}
        if again and ending.worked and ending.reason != "denied":
            again = False
            ending.notes.append("no other arm is tried, since it would be graded on the work that this one left")
        elif again and set(pick["only"]) <= set(pick["exclude"]):
            again = False
            ending.notes.append("no arm is left to try")
        yield report_of(decision["id"], result, posted) | {"arm": arm}
        if not again:
            return
        try:
            before = runner.snapshot_folder()
            decision = caller.change("select", **pick)
        except TryLater as error:
            caller.warn(f"no other arm is tried: {error}")
            return


def _run_and_post(caller: Caller, runner: Runner, decision: Body, before: FolderState | None) -> tuple[Result, Posted]:
    session_id, picked = decision["id"], {"picked": decision["arm"]}
    caller.say(f"selector: session {session_id} runs {decision['arm']}")
    with caller.holding() as held:
        result = runner.run(decision, before, lambda ending: held.keep(ending.request(session_id) | picked))
        return result, caller.post(result.ending.request(session_id) | picked, held=held)


def report_of(session_id: str, result: Result, posted: Posted) -> Body:
    """Return the bandit's receipt, combined with how the session ended.

    If the ending is still in the outbox, the report's `result` is "kept" or "refused".
    """
    ending = result.ending
    notes = [*ending.notes, *filter(None, [ending.cost_note])]
    if posted.refused:
        notes.append(f"the bandit refused the ending, which is kept in {posted.kept}: {posted.error}")
    elif posted.kept:
        notes.append(f"the ending is kept in {posted.kept}, and the next command delivers it. {posted.error}")
    unsent: Body = {"id": session_id, "result": "refused" if posted.refused else "kept", "arms": {}, "resting": []}
    receipt = posted.receipt or unsent
    fields = ("why", "grade", "reason", "cost", "metrics", "estimated", "denied", "served")
    return receipt | {
        **{name: getattr(ending, name) for name in fields},
        "until": receipt.get("until") or ending.until,
        "exit_code": result.exit_code,
        "timed_out": result.timed_out,
        "transcript": result.transcript and str(result.transcript),
        "problem": result.problem,
        "changed": result.changed,
        "passed": result.passed,
        "warnings": notes + receipt.get("warnings", []),
    }
