"""One `run`: pick among the arms that can run here, carry the pick out, and after an outage try another arm."""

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
    """How the loop reaches its bandit and its user."""

    def read(self, operation: str, /, **fields: Any) -> Body: ...

    def change(self, operation: str, /, **fields: Any) -> Body: ...

    def holding(self) -> AbstractContextManager[Held]: ...

    def post(self, ending: Body, keep_refused: bool = True, held: Held | None = None) -> Posted: ...

    def addressed(self, line: str) -> str: ...

    def say(self, line: str) -> None: ...

    def warn(self, warning: str) -> None: ...


def runnable(
    caller: Caller, status: Body, commands: Commands, only: Sequence[str], exclude: Sequence[str], id: str
) -> list[str]:
    """The arms to pick among. A name that is no active arm stays in, for the bandit to say what is wrong with it."""
    for warning in unused_table_warnings(commands.settings.harnesses, status["arms"]):
        caller.warn(warning)
    active = [arm for arm, view in status["arms"].items() if view["state"] == "active"]
    wanted, unwanted = ([status["aliases"].get(arm, arm) for arm in arms] for arms in (only or active, exclude))
    tried = (arm for arm in wanted if arm in active and arm not in unwanted)
    unfit = {arm: why for arm in tried if (why := commands.why_not(arm, id))}
    causes = listed((f"{arm}: {why}" for arm, why in unfit.items()), "; ")
    if unfit and not set(wanted) - set(unwanted) - set(unfit):
        raise Refused(f"no arm can be run here. {causes}. Install it, or give a command as in `selector run --help`.")
    if unfit:
        caller.warn(f"left out of the pick: {causes}")
    return [arm for arm in wanted if arm not in unfit]


def story_of(caller: Caller, session_id: str) -> Body | None:
    try:
        story: Body | None = caller.read("explain", subject=validation.check_text("the session id", session_id))[
            "session"
        ]
    except NotFound:
        return None
    return story


def check_not_run(caller: Caller, commands: Commands, session_id: str) -> None:
    """Selecting with a known id gives its old decision, and running that twice would waste a session."""
    story = story_of(caller, session_id)
    if story is None or story["standing"] == "voided":
        return
    if story["standing"] == "graded":
        raise Conflict(f"session {session_id!r} is already graded; give this one another id")
    last = [event["type"] for event in story["events"] if event["type"] in ("selected", "finished")][-1]
    if last == "finished":
        fix = caller.addressed(command("reward", session_id, "GRADE"))
        raise Conflict(f"session {session_id!r} has already run, and waits for its grade: {fix}")
    if why := commands.why_not(arm := story["decision"]["arm"]):
        raise Refused(f"session {session_id!r} was given to {arm}, which cannot be run here: {why}")


def attempt(caller: Caller, runner: Runner, pick: Body, attempts: int) -> Iterator[Body]:
    """One report for each decision. After an outage or a denial, the next arm is a decision of its own."""
    before = runner.look()
    decision = caller.change("select", **pick)
    for left in reversed(range(attempts)):
        arm = decision["arm"]
        result, posted = _carry_out(caller, runner, decision, before)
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
            before = runner.look()
            decision = caller.change("select", **pick)
        except TryLater as error:
            caller.warn(f"no other arm is tried: {error}")
            return


def _carry_out(caller: Caller, runner: Runner, decision: Body, before: FolderState | None) -> tuple[Result, Posted]:
    session_id, picked = decision["id"], {"picked": decision["arm"]}
    caller.say(f"selector: session {session_id} runs {decision['arm']}")
    with caller.holding() as held:
        result = runner.carry_out(decision, before, lambda ending: held.keep(ending.request(session_id) | picked))
        return result, caller.post(result.ending.request(session_id) | picked, held=held)


def report_of(session_id: str, result: Result, posted: Posted) -> Body:
    """The bandit's receipt, and how the session ended. `result` is also kept or refused, for one in the outbox."""
    ending = result.ending
    notes = [*ending.notes, *filter(None, [ending.cost_note])]
    if posted.refused:
        notes.append(f"the bandit refused the ending, which is kept in {posted.kept}: {posted.error}")
    elif posted.kept:
        notes.append(f"the ending is kept in {posted.kept}, and the next command delivers it. {posted.error}")
    unsent: Body = {"id": session_id, "result": "refused" if posted.refused else "kept", "arms": {}, "resting": []}
    receipt = posted.receipt or unsent
    told = ("why", "grade", "reason", "cost", "metrics", "estimated", "denied", "served")
    return receipt | {
        **{name: getattr(ending, name) for name in told},
        "until": receipt.get("until") or ending.until,
        "exit_code": result.exit_code,
        "timed_out": result.timed_out,
        "transcript": result.transcript and str(result.transcript),
        "problem": result.problem,
        "changed": result.changed,
        "passed": result.passed,
        "warnings": notes + receipt.get("warnings", []),
    }
