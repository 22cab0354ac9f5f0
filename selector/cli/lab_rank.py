"""Define `selector lab rank`, which ranks arms from pairwise judgments."""

import subprocess
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from selector.base.errors import Refused, TryLater
from selector.cli.common import Target, arm_option, command, number_option
from selector.cli.imports import map_option
from selector.cli.lab_options import Lab, in_the_lab, run_options

if TYPE_CHECKING:
    from selector.client.backends import Backend
    from selector.lab import Report
    from selector.lab.pairwise import Plan

_PLAN = ("strategy", "budget", "reliability", "seed")
_ANSWERS = {**dict.fromkeys(("1", "true", "a"), True), **dict.fromkeys(("0", "false", "b"), False)}
_NEEDS = {"seeds": "compare", "jobs": "compare", "judge_timeout": "judge", "add_arms": "as_prior"}
_EXCLUDES = {"compare": ("judge", "strategy", "budget", "resume", "as_prior"), "judge": ("votes", "columns")}
_KEPT_OUTPUT = 2**16


@command("rank")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option(
    "--votes",
    type=click.Choice(("all", "majority")),
    help="FILE has raw votes, with ties and repeats: count them all, or keep each pair's majority.",
)
@map_option("The column that holds a, b, y or winner.")
@arm_option("--arm", "arms", help="An arm to rank. Repeatable [the arms of FILE, or of the bandit].")
@click.option(
    "--judge", metavar="COMMAND", help="A command that takes two arms and prints 1 if the first is better, or 0 if not."
)
@number_option("--judge-timeout", "SECONDS", "The time limit for one judgment [600].")
@click.option(
    "--strategy",
    type=click.Choice(("even", "third", "informative", "random")),
    help="How to choose the next pair [even].",
)
@click.option("--budget", type=int, metavar="N", help="Stop after N judgments in total.")
@number_option("--reliability", "R", "Stop at this reliability, once the ranking is stable [0.9].")
@click.option("--warm", type=click.Path(path_type=Path), metavar="FILE", help="Start from a table of arm and score.")
@click.option(
    "--resume",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Save the run to this file, and resume from it if it exists.",
)
@number_option("--as-prior", "N", "Make the ranking the bandit's prior, with the weight of N sessions.")
@click.option("--add-arms", is_flag=True, help="With --as-prior, add the arms that the bandit lacks.")
@click.option("--compare", is_flag=True, help="Measure how many judgments each strategy needs.")
@run_options(seeds=10)
def rank_command(target: Target, **given: Any) -> None:
    """Rank arms from pairwise judgments.

    FILE has a row for each pair, with the columns a, b and y, where y is 1 when a wins. Every row is used, unless
    --strategy, --budget, --reliability or --resume asks for an adaptive run, which uses as few as it can.

    With --judge, the judgments come from that command, and FILE lists the arms.
    """
    _check_options()
    if not (given["file"] or given["judge"]):
        raise Refused("name a FILE of judgments, with the columns a, b and y, or a command to ask with --judge")
    with in_the_lab(target, given) as lab:
        from selector.lab.pairwise.priors import apply_prior, arms_for

        panel, ranked = (_from_judge if given["judge"] is not None else _from_file)(target, lab, given)
        if (worth := given["as_prior"]) is not None:
            with _bandit(target) as backend:
                arms_for(panel, backend, worth, given["add_arms"])
        lab.report = report = ranked()
        failed = report.details.get("stop") == "judge-failed"
        if worth is not None and not failed:
            with _bandit(target) as backend:
                reply = apply_prior(report, backend, worth, given["add_arms"])
            report.summary += [f"The bandit: {change}" for change in reply.changes or ["it had this prior already"]]
            report.warnings += reply.warnings
    if failed:
        fix = "repeat the command" if given["resume"] else "run it with --resume FILE, which keeps the judgments"
        click.echo(f"error: the judge failed three times in a row; fix it, and {fix}", err=True)
        raise click.exceptions.Exit(TryLater.exit_code)


def _check_options() -> None:
    """Refuse options that would otherwise be silently ignored."""
    ctx = click.get_current_context()
    flags = {each.name: each.opts[0] for each in ctx.command.params}
    typed = {name for name in ctx.params if ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE}
    for name, needed in _NEEDS.items():
        if name in typed and needed not in typed:
            raise Refused(f"{flags[name]} goes with {flags[needed]}; add that, or leave it out")
    for name, others in _EXCLUDES.items():
        for other in others:
            if {name, other} <= typed:
                raise Refused(f"{flags[name]} and {flags[other]} do not go together; keep one")


@contextmanager
def _bandit(target: Target) -> Iterator["Backend"]:
    """Open the bandit briefly. It is not kept open, because judging may take hours."""
    from selector.client.backends import OverTransport

    with closing(OverTransport(target.transport())) as backend:
        yield backend


def _plan(given: dict[str, Any]) -> "Plan":
    from selector.lab.pairwise import Plan
    from selector.lab.pairwise.tables import read_scores

    warm = read_scores(given["warm"]) if given["warm"] else {}
    if given["warm"] and not warm:
        raise Refused(f"{given['warm']} has no scores to start from; is it the right file?")
    return Plan(**{name: given[name] for name in _PLAN if given[name] is not None}, warm=warm)


def _from_file(target: Target, lab: Lab, given: dict[str, Any]) -> tuple[Collection[str], Callable[[], "Report"]]:
    from selector.lab.pairwise import Reservoir, Votes, compare_strategies, rank
    from selector.lab.pairwise.report import rank_all

    plan, kind = _plan(given), Votes if given["votes"] else Reservoir
    read = kind.read(given["file"], given["arms"] or None, columns=given["columns"], progress=lab.progress)
    source = read.majority() if isinstance(read, Votes) and given["votes"] == "majority" else read

    def ranked() -> "Report":
        if given["compare"]:
            return compare_strategies(source, lab.runs(), reliability=plan.reliability, warm=plan.warm)
        if all(given[name] is None for name in ("strategy", "budget", "reliability", "resume")):
            return rank_all(source, plan.warm)
        return rank(source, plan, resume=given["resume"], progress=lab.progress)

    return source.panel, ranked


def _from_judge(target: Target, lab: Lab, given: dict[str, Any]) -> tuple[Collection[str], Callable[[], "Report"]]:
    from selector.client.backends import status_of
    from selector.lab.pairwise import rank_live
    from selector.lab.pairwise.tables import read_arms

    plan, judge = _plan(given), _judge(given["judge"], given["judge_timeout"])
    if given["file"] and given["arms"]:
        raise Refused("with --judge, FILE and --arm both specify the arms; keep one")
    if given["file"] or given["arms"]:
        arms = given["arms"] or read_arms(given["file"])
    else:
        with _bandit(target) as backend:
            arms = [arm for arm, view in status_of(backend).arms.items() if view.state == "active"]
    return arms, lambda: rank_live(arms, judge, plan, resume=given["resume"], progress=lab.progress)


def _judge(line: str, timeout: float | None) -> Callable[[str, str], bool]:
    from selector.base import validation
    from selector.config.launch import split_command
    from selector.runner.commands import missing_program

    words = [line] if Path(validation.check_text("the judge", line, 4000)[:255]).is_file() else split_command(line)
    if problem := missing_program(words[0]):
        raise Refused(f"cannot use the judge: {problem}")
    if timeout is not None and timeout <= 0:
        raise Refused(f"--judge-timeout {timeout:g} leaves no time; give seconds above 0")

    def judge(a: str, b: str) -> bool:
        last = (_output_of([*words, a, b], timeout or 600).strip().splitlines() or [""])[-1].strip()
        if last.lower() not in _ANSWERS:
            raise Refused(
                f"the judge's last line is {validation.quoted(last)}; print 1 if the first arm wins, or 0 if not"
            )
        return _ANSWERS[last.lower()]

    return judge


def _output_of(words: list[str], limit: float) -> str:
    import os

    from selector.runner.processes import deferred_signals, supervise

    output = bytearray()

    def keep(chunk: bytes) -> None:
        output.extend(chunk)
        del output[:-_KEPT_OUTPUT]

    sinks = keep, lambda chunk: click.echo(chunk, err=True, nl=False)
    try:
        with deferred_signals() as signals:
            ended = supervise(words, os.environ, subprocess.DEVNULL, sinks, limit, signals)
    except OSError as error:
        raise Refused(f"the judge cannot start ({error.strerror}); check its first line, such as #!/bin/sh") from None
    if signals:
        raise KeyboardInterrupt
    if ended.timed_out:
        raise Refused(f"the judge was ended after {limit:g} s; raise --judge-timeout to allow longer")
    if ended.code:
        raise Refused(f"the judge exited with {ended.code}")
    return output.decode("utf-8-sig", "replace")
