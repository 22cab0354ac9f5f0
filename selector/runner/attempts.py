"""The loop behind `selector run`: pick an arm that can run here, run it, and try another arm after an outage."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from selector.base import validation
from selector.base.errors import Conflict, NotFound, Refused, TryLater
from selector.base.names import harness_of
from selector.base.wording import command, listed
from selector.client.outbox import Held, Posted
from selector.config.launch import unused_table_warnings
from selector.runner.caller import Body, Caller
from selector.runner.clean_start import CleanStart
from selector.runner.commands import Commands
from selector.runner.session import Result, Runner, SaveEnding
from selector.runner.workspace import FolderState

OUTAGES = ("rate-limit", "auth", "crash")
WORTH_ANOTHER_ARM = (*OUTAGES, "denied")


def runnable_arms(
    caller: Caller, status: Body, commands: Commands, only: Sequence[str], exclude: Sequence[str], id: str
) -> list[str]:
    """Return the arms to pick among, leaving out those that cannot run on this machine.

    A name that is not an active arm is kept, so that the bandit can report what is wrong with it.
    """
    for warning in unused_table_warnings(commands.settings.harnesses, status["arms"]):
        caller.warn(warning)
    active = [arm for arm, view in status["arms"].items() if view["state"] == "active"]
    wanted, unwanted = (_arms_named(status, active, names) for names in (only or active, exclude))
    tried = (arm for arm in wanted if arm in active and arm not in unwanted)
    unrunnable = {arm: why for arm in tried if (why := commands.why_unrunnable(arm, id))}
    causes = listed((f"{arm}: {why}" for arm, why in unrunnable.items()), "; ")
    if unrunnable and not set(wanted) - set(unwanted) - set(unrunnable):
        raise Refused(f"no arm can be run here. {causes}. Install it, or give a command as in `selector run --help`.")
    if unrunnable:
        caller.warn(f"left out of the pick: {causes}")
    # If nothing is left, the bandit says why. An empty list would be read as no restriction.
    return [arm for arm in wanted if arm not in unrunnable and arm not in unwanted] or wanted


def _arms_named(status: Body, active: list[str], names: Sequence[str]) -> list[str]:
    """Replace each harness and pool by its active arms, as the bandit would. An arm's own name or alias wins."""
    pools, arms = {pool["name"]: pool["arms"] for pool in status["pools"]}, []
    for name in (status["aliases"].get(each, each) for each in names):
        is_group = name not in status["arms"]
        members = [arm for arm in active if harness_of(arm) == name or arm in pools.get(name, ())] if is_group else []
        arms += members or [name]
    return list(dict.fromkeys(arms))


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
    with ExitStack() as stack:
        start = stack.enter_context(CleanStart(caller, runner.commands.settings)) if attempts > 1 else None
        before = runner.snapshot_folder()
        decision = caller.change("select", **pick)
        for left in reversed(range(attempts)):
            result, posted = _run_and_post(caller, runner, decision, before)
            ending = result.ending
            again = left and ending.reason in WORTH_ANOTHER_ARM and posted.receipt and not runner.signals
            pick = without_arm(pick, decision["arm"], ending.reason)
            if again and set(pick["only"]) <= set(pick["exclude"]):
                again = False
                ending.notes.append("no arm is left to try")
            elif again and start and ending.worked and ending.reason != "denied":
                again = start.go_back(decision, pick, ending.notes)
            yield report_of(decision["id"], result, posted) | {"arm": decision["arm"]}
            if not again:
                return
            try:
                before = runner.snapshot_folder()
                decision = caller.change("select", **pick)
            except TryLater as error:
                caller.warn(f"no other arm is tried: {error}")
                return


def without_arm(pick: Body, arm: str, reason: str | None) -> Body:
    """Return the pick without an arm that was voided, or without its whole harness if that shares the cause."""
    is_shared = reason in ("auth", "denied")
    siblings = [each for each in pick["only"] if is_shared and harness_of(each) == harness_of(arm)]
    return pick | {"exclude": [*pick["exclude"], arm, *siblings]}


def _run_and_post(caller: Caller, runner: Runner, decision: Body, before: FolderState | None) -> tuple[Result, Posted]:
    session_id, picked = decision["id"], {"picked": decision["arm"]}
    caller.say(f"selector: session {session_id} runs {decision['arm']}")
    with caller.holding() as held:
        result = runner.run(decision, before, saver(held, decision))
        return result, caller.post(result.ending.request(session_id) | picked, held=held)


def saver(held: Held | None, decision: Body) -> SaveEnding:
    """Return a function that keeps the decision's ending so far in the outbox, if the bandit has one."""
    return lambda ending: held.keep(ending.request(decision["id"]) | {"picked": decision["arm"]}) if held else None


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
        "grade": receipt["grade"] if receipt.get("signals") else ending.grade,
        "until": receipt.get("until") or ending.until,
        "exit_code": result.exit_code,
        "timed_out": result.timed_out,
        "transcript": result.transcript and str(result.transcript),
        "problem": result.problem,
        "changed": result.changed,
        "passed": result.passed,
        "warnings": notes + receipt.get("warnings", []),
    }
