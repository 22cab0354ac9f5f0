"""Define `selector lab`, which evaluates policies offline. The lab is imported only when a command runs."""

from typing import Any

import click

from selector.base.errors import Refused
from selector.cli.common import Target, command, number, place_options
from selector.cli.lab_experiment import experiment_command
from selector.cli.lab_ladder import ladder_command
from selector.cli.lab_options import (
    check_table_options,
    feedback_options,
    in_the_lab,
    log_options,
    options,
    out_option,
    run_options,
)
from selector.cli.lab_rank import rank_command

_METHODS = click.Choice(("per-arm", "queue", "rejection"))
_policies = click.option(
    "--policy",
    "policies",
    multiple=True,
    metavar="NAME",
    help="A policy to compare: pooled, thompson or top-two, optionally with a decay as in pooled:global=0.99; uniform,"
    " epsilon-greedy[:E], ucb1, se, pse or opse; or FILE.py:CLASS. Repeatable.",
)
_replay_options = options(
    log_options,
    _policies,
    click.option("--rounds", type=int, metavar="N", help="Rounds to play [the log's length, up to 5,000]."),
    click.option("--max-steps", type=int, metavar="N", help="Stop a queue replay as stalled after N steps."),
    click.option("--shuffle", is_flag=True, help="Replay the log in a different random order on each seed."),
    feedback_options,
)


@click.group("lab")
@place_options(hidden=True)
def lab_command() -> None:
    """Try policies on logged or simulated sessions, rank arms, and find ladders.

    A log is any table that `selector import` takes. Without FILE, the bandit's own history is used.
    Only `rank --as-prior` changes a bandit.
    """


lab_command.add_command(experiment_command)
lab_command.add_command(ladder_command)
lab_command.add_command(rank_command)


@command("replay", lab_command)
@click.option("--method", type=_METHODS, default="per-arm", help="The replay method [per-arm].")
@_replay_options
@run_options(seeds=10)
def replay_command(target: Target, **given: Any) -> None:
    """Compare policies by replaying a log."""
    from selector.lab import replay

    with in_the_lab(target, given) as lab:
        runs, feedback, log = lab.runs(), lab.feedback(), lab.log()
        lab.report = replay(log, feedback=feedback, runs=runs, **given)


@command("grid", lab_command)
@click.option(
    "--method",
    "methods",
    type=_METHODS,
    multiple=True,
    default=("queue", "per-arm"),
    help="A replay method. Repeatable [queue and per-arm].",
)
@_replay_options
@run_options(seeds=5)
def grid_command(target: Target, **given: Any) -> None:
    """Replay a log under many kinds of delayed and lost feedback.

    Each --delay and each --loss is a separate condition, compared with instant feedback. Without any, seven common
    conditions are used.
    """
    from selector.lab import Feedback, grid

    with in_the_lab(target, given) as lab:
        every = given["every"]
        columns = [{"delays": [each]} for each in given.pop("delays")] + [
            {"losses": [each]} for each in given.pop("losses")
        ]
        conditions = []
        for column in columns:
            given |= {"delays": [], "losses": [], "every": every} | column
            conditions.append(lab.feedback())
        given["every"] = every
        runs, log = lab.runs(), lab.log()
        lab.report = grid(log, conditions=conditions and [Feedback(every=every), *conditions], runs=runs, **given)


@command("estimate", lab_command)
@log_options
@click.option("--target", "targets", multiple=True, metavar="ARM", help="An arm to evaluate, or uniform [all].")
@out_option
def estimate_command(target: Target, **given: Any) -> None:
    """Estimate what always using each arm would have earned."""
    from selector.lab import estimate

    with in_the_lab(target, given) as lab:
        lab.report = estimate(lab.log(), given["targets"])


@command("simulate", lab_command)
@log_options
@click.option("--means", metavar="P,P,...", help="The pass rates of synthetic arms [12 arms, from 0.6 down].")
@_policies
@click.option("--rounds", type=int, default=2000, metavar="N", help="Sessions in each run [2000].")
@feedback_options
@run_options(seeds=10)
def simulate_command(target: Target, means: str | None, **given: Any) -> None:
    """Simulate policies on per-task outcomes or synthetic arms."""
    from selector.lab import simulate

    if means is not None and given["file"]:
        raise Refused("a file and --means both specify the arms; keep one")
    check_table_options(given)
    rates = None if means is None else [number("mean", each) for each in means.split(",")]
    with in_the_lab(target, given) as lab:
        runs, feedback, world = lab.runs(), lab.feedback(), lab.log() if given["file"] else rates
        lab.report = simulate(world, given["policies"], rounds=given["rounds"], feedback=feedback, runs=runs)


@command("tune", lab_command)
@log_options
@click.option(
    "--policy", metavar="NAME", help="The policy and the decay to beat, as in thompson:per-arm=0.99 [the bandit's]."
)
@click.option(
    "--decay",
    "decays",
    multiple=True,
    metavar="RULE",
    help="A decay to try, such as per-arm=0.99, global=0.999, time=30d or none. Repeatable.",
)
@click.option("--rounds", type=int, metavar="N", help="Use the latest N grades [all, up to 5,000].")
@feedback_options
@run_options(seeds=20)
def tune_command(target: Target, **given: Any) -> None:
    """Find the best decay for a history, if decay matters at all."""
    from selector.lab import tune

    with in_the_lab(target, given) as lab:
        runs, feedback, log = lab.runs(), lab.feedback(), lab.log()
        lab.report = tune(log, feedback=feedback, runs=runs, **given)
