"""`selector run`, which handles a whole session, or with a ladder a whole task."""

import json
import os
import re
from contextlib import ExitStack
from typing import Any

import click

from selector.base import validation
from selector.base.errors import Refused, TryLater
from selector.base.times import parse_duration
from selector.cli.common import Body, Target, arm_option, command, context_option
from selector.cli.finish import reader_option
from selector.cli.run_view import echoes, print_report, show_command
from selector.runner.attempts import OUTAGES, attempt, check_not_run, runnable_arms
from selector.runner.claims import claimed, launcher_name
from selector.runner.job import RunJob
from selector.runner.processes import deferred_signals

_FAILED = 1


def _seconds(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    return None if text is None else parse_duration(f"{text}s" if re.fullmatch(r"[0-9.]+", text) else text)


@command("run", own_timeout=True)
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
@click.option("--prompt", "text", metavar="TEXT", help="The task to give the agent.")
@click.option("--prompt-file", metavar="FILE", help="Read the task from this file, or from stdin with -.")
@click.option(
    "--check",
    "lines",
    multiple=True,
    metavar="COMMAND",
    help="A command that exits 0 if the task is done, or NAME: COMMAND for a signal. Can be repeated.",
)
@click.option(
    "--grader", "graders", multiple=True, metavar="COMMAND", help="A command that prints a grade from 0 to 1."
)
@click.option(
    "--timeout", "limit", metavar="TIME", callback=_seconds, help="Stop the harness after this long, such as 45m."
)
@click.option(
    "--grader-timeout",
    metavar="TIME",
    default="30m",
    callback=_seconds,
    help="The time limit for the grader and for each check [30m].",
)
@click.option(
    "--attempts",
    type=click.IntRange(1),
    metavar="N",
    help="Try up to N arms if one has an outage, such as a rate limit [1, or 5 on a ladder].",
)
@click.option("--interactive", is_flag=True, help="Hand the terminal to the harness, and check or rate it afterwards.")
@click.option("--ladder", "rungs", type=int, metavar="N", help="Make up to N attempts, until one solves the task.")
@click.option("--task", metavar="ID", help="The task's id on a ladder. The same id resumes it.")
@click.option("--worktree", is_flag=True, help="Climb the ladder in a git worktree, and leave the winner on a branch.")
@click.option("--in-place", is_flag=True, help="Do not undo failed attempts. A ladder needs this outside git.")
@click.option("--feedback", is_flag=True, help="Add the end of a failed check's output to the next attempt's prompt.")
@click.option("--id", metavar="ID", help="Your own id for the session.")
@context_option("An attribute of the task, such as category=code. Can be repeated.")
@arm_option("--only", help="Pick only this arm, or the arms of this harness or pool. Can be repeated.")
@arm_option("--exclude", help="Do not pick this arm, harness or pool. Can be repeated.")
@click.option("--force-explore", is_flag=True, help="Give this session to an under-explored or stale arm.")
@reader_option
@click.option("--quiet", is_flag=True, help="Write the harness's output only to the transcript.")
@click.option("--dry-run", is_flag=True, help="Show the command that would run, and record nothing.")
def run_command(
    target: Target,
    words: tuple[str, ...],
    text: str | None,
    prompt_file: str | None,
    lines: tuple[str, ...],
    graders: tuple[str, ...],
    limit: float | None,
    grader_timeout: float,
    attempts: int | None,
    interactive: bool,
    rungs: int | None,
    task: str | None,
    worktree: bool,
    in_place: bool,
    feedback: bool,
    reader: str | None,
    quiet: bool,
    dry_run: bool,
    **pick: Any,
) -> int:
    """Pick an arm, run it on a task, and grade the result.

    \b
      selector run --prompt "Fix the failing test" --check "pytest -q"
      selector run --prompt-file task.md --check "pytest -q" --ladder 3
      selector run --interactive
      selector run --grader ./grade.sh -- ./agent.sh {harness} {model}

    The grade is 1 if every check passes and, in a git repository, the session changed something. With neither a check
    nor a grader, the session waits for `selector reward`. After an outage it is voided, which means that it ends
    without a grade.

    With --ladder, --task or --worktree, a failed attempt is kept as a git ref and undone, and the bandit picks the
    next arm, until the task is solved or is not worth another try.

    The COMMAND after -- may contain {arm}, {harness}, {model}, {effort}, {id}, {prompt_file} and {prompt}. It is run
    directly, without a shell.
    """
    if len(graders) > 1:
        target.warn(f"only the last --grader is used, {validation.quoted(graders[-1])}; for several tests, use --check")
    grader, is_ladder = graders[-1] if graders else None, rungs is not None or task is not None or worktree
    job = RunJob(text, prompt_file, lines, grader, words, reader, limit, grader_timeout, interactive)
    if interactive:
        _check_interactive(job, is_ladder or (attempts or 1) > 1, dry_run)
    if not is_ladder:
        if in_place or feedback:
            raise Refused(f"{'--in-place' if in_place else '--feedback'} is for a ladder; add --ladder N, or drop it")
        return _run_session(target, job, pick, attempts or 1, quiet, dry_run)
    from selector.cli.run_ladder import run_task
    from selector.runner.ladder import MAX_OUTAGES, LadderOptions, new_task_id

    if pick.pop("id") is not None:
        raise Refused("--id names one session, and a ladder has several; name the task with --task")
    task = new_task_id() if task is None else task
    options = LadderOptions(task, rungs, worktree, in_place, feedback, attempts or MAX_OUTAGES)
    return run_task(target, job, options, pick, quiet, dry_run)


def _check_interactive(job: RunJob, runs_several: bool, dry_run: bool) -> None:
    if runs_several:
        raise Refused("--interactive runs one session, with no ladder and no further attempts; drop it, or those")
    if job.prompt_file == "-":
        raise Refused("--interactive needs stdin for the harness; give the prompt with --prompt TEXT, or in a file")
    if not (dry_run or os.isatty(0)):
        raise Refused("--interactive needs a terminal, and stdin is not one; drop it, and give the task with --prompt")


def _run_session(target: Target, job: RunJob, pick: Body, attempts: int, quiet: bool, dry_run: bool) -> int:
    with ExitStack() as stack:
        tools = stack.enter_context(job.validated())
        status = target.read("status")
        commands = job.commands(target, tools, status)
        if pick["id"] is not None and not dry_run:
            stack.enter_context(claimed(target.root, target.name, validation.check_text("the session id", pick["id"])))
            pick["launcher"] = launcher_name(target.root)
        pick["only"] = runnable_arms(target, status, commands, pick["only"], pick["exclude"], pick["id"] or "id")
        if pick["id"] is not None:
            check_not_run(target, commands, pick["id"])
        if dry_run:
            show_command(target, commands, target.change("select", preview=True, **pick))
            return 0
        shown, signals, reports = echoes(target, quiet), stack.enter_context(deferred_signals()), []
        for report in attempt(target, job.runner(target, tools, commands, shown, signals), pick, attempts):
            reports.append(report)
            for echo in shown:
                echo.end_line()
            if not job.interactive:
                print_report(target, report)
    if job.interactive:
        reports = [reports[0] if signals else _rated(target, reports[0])]
        print_report(target, reports[0])
    if target.json:
        click.echo(json.dumps(reports[-1] | {"earlier": reports[:-1]}, indent=2))
    return 128 + signals[0] if signals else _exit_status(reports[-1])


def _rated(target: Target, report: Body) -> Body:
    """Ask for a rating if nothing has graded the session. Its cost is already on the record."""
    from selector.cli.rate import QUIT, SKIP, ask_for_rating, post_rating

    if report["reason"] or report["grade"] is not None or report.get("signals") or report["result"] == "refused":
        return report
    for line in filter(None, (*report["warnings"], report["problem"])):
        target.warn(line)
    target.say(f"selector: {report['arm']} has ended.")
    if (key := ask_for_rating()) in (SKIP, QUIT):
        return report
    receipt = post_rating(target, report["id"], key)
    rating = {name: receipt[name] for name in ("result", "arms", "grade", "reason") if name in receipt}
    return report | rating | {"why": f"{report['why']}; you rated it", "problem": None}


def _exit_status(report: Body) -> int:
    if report["problem"] or report["result"] == "refused" or report["passed"] is False:
        return _FAILED
    if report["reason"]:
        return TryLater.exit_code if report["reason"] in OUTAGES else _FAILED
    return 0
