"""`selector finish`, which ends a session that was launched elsewhere."""

from pathlib import Path

import click

from selector.base import validation
from selector.base.errors import Refused, StorageFailed, TryLater
from selector.base.times import parse_moment
from selector.cli.common import Target, command, number_option
from selector.cli.run_view import print_report
from selector.config.launch import LaunchSettings
from selector.harnesses import PRESETS
from selector.runner.attempts import find_session, report_of
from selector.runner.commands import Commands
from selector.runner.external import ExternalResult, ending_of
from selector.runner.session import Result

reader_option = click.option(
    "--reader", type=click.Choice(list(PRESETS)), help="The harness whose output format to parse [the arm's harness]."
)


@command("finish")
@click.argument("session_id", metavar="ID")
@click.option("--exit-code", type=int, required=True, metavar="N", help="The harness's exit status.")
@click.option("--transcript", type=click.Path(path_type=Path), metavar="FILE", help="A file with the harness's output.")
@number_option(
    "--grade",
    "GRADE",
    "The grade, from 0 to 1; ignored if the session is voided. Without it, the session stays pending.",
)
@number_option("--cost", "USD", "What the session cost. Overrides the cost in the transcript.")
@number_option("--duration", "SECONDS", "How long the session took.")
@reader_option
def finish_command(
    target: Target,
    session_id: str,
    exit_code: int,
    transcript: Path | None,
    grade: float | None,
    cost: float | None,
    duration: float | None,
    reader: str | None,
) -> None:
    """Record the end of a session that you launched yourself.

    If the exit code and the transcript show an outage, the session is voided (it ends without a grade) and the arm is
    paused. Otherwise it is graded, with the cost from the transcript.
    """
    validation.check_text("the session id", session_id)
    validation.check_grade(grade or 0.0)
    validation.check_cost(cost)
    if duration is not None and not 0 <= duration <= validation.MAX_METRIC:
        raise Refused(f"the duration {duration:g} is out of range; give the seconds that the session took")
    is_pipe = bool(transcript and transcript.exists() and not transcript.is_file())
    arm, picked_at = _pick_of(target, session_id, reader, is_pipe)
    commands = Commands(_settings_if_readable(target), reader=reader)
    ending = ending_of(ExternalResult(exit_code, transcript, grade, cost, duration), commands, arm, picked_at)
    posted = target.post(ending.request(session_id), keep_refused=False)
    report = report_of(session_id, Result(ending, exit_code, transcript=transcript), posted)
    print_report(target, report)
    target.show(report, lambda _: None)


def _settings_if_readable(target: Target) -> LaunchSettings:
    """Load the launch settings, or the defaults if they have an error.

    The session has already been paid for, so a mistake in the settings must not lose its grade.
    """
    try:
        return target.launch_settings()
    except (Refused, StorageFailed) as error:
        target.warn(f"the transcript is read without this machine's settings: {error}")
        return LaunchSettings()


def _pick_of(target: Target, session_id: str, reader: str | None, is_pipe: bool) -> tuple[str, float | None]:
    """Return the session's arm and the time it was picked.

    If the bandit cannot be reached, return ("", None), because the grade must still be saved.
    """
    timeout = target.timeout
    target.timeout = min(target.timeout_seconds, 2.0) if reader else timeout  # optional, given a reader
    try:
        story = find_session(target, session_id)
    except (TryLater, StorageFailed):
        if is_pipe and not reader:
            raise  # a pipe cannot be read once for each format
        timeout = timeout if reader else 0.0  # the timeout has just run out, so do not wait again
        return "", None
    finally:
        target.timeout = timeout
    if not story or not story["decision"]:
        return "", None
    picked_at = [event["at"] for event in story["events"] if event["type"] == "selected"][-1]
    return story["decision"]["arm"], parse_moment(picked_at, 0.0)
