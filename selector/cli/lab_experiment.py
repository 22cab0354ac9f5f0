"""Define `selector lab experiment`, which simulates batched experiments and reruns the AExGym studies."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from selector.base.errors import Refused
from selector.cli.common import F, Target, command, number, number_option, place_options
from selector.cli.imports import map_option
from selector.cli.lab_options import Lab, in_the_lab, log_options, options, run_options

if TYPE_CHECKING:
    from selector.lab.experiments import Constraint
    from selector.lab.experiments.environment import Setting, Source

_file = click.argument("path", metavar="FILE", type=click.Path(path_type=Path))
_lower = click.option("--lower-is-better", is_flag=True, help="Minimise the first outcome instead of maximising it.")
_agents = click.option(
    "--agent",
    "agents",
    multiple=True,
    metavar="NAME",
    help="An agent to compare: uniform, thompson, top-two[:P], ucb[:C], ei, budgeted-thompson or d-optimal, optionally"
    " prefixed with contextual- or deconfounded-; daemon-pooled, daemon-thompson or daemon-top-two; or FILE.py:CLASS."
    " Repeatable.",
)


def _columns_option(name: str, parameter: str, help: str, *default: str) -> Callable[[F], F]:
    return click.option(name, parameter, multiple=True, default=default, metavar="COLUMN", help=help)


_outcomes = _columns_option(
    "--outcome", "outcomes", "The outcome to maximise [outcome]. Repeat it to add outcomes to bound.", "outcome"
)


def _plan_options(epochs: int | None, batch: int) -> Callable[[F], F]:
    return options(
        click.option("--epochs", type=int, default=epochs, metavar="N", help=f"Batches in a run [{epochs or 5}]."),
        click.option("--batch", type=int, default=batch, metavar="N", help=f"Units in a batch [{batch:,}]."),
        _agents,
        click.option(
            "--model", metavar="NAME", help="The agents' model: linear, beta, logistic or FILE.py:CLASS [linear]."
        ),
        click.option(
            "--objective",
            "objectives",
            multiple=True,
            metavar="NAME",
            help="simple-regret, relative-regret, cumulative-regret, policy-regret, top-K-regret, best-arm-rate,"
            " sign-generalisation, violation-rate or FILE.py:CLASS. Repeatable; the first decides the verdict.",
        ),
        click.option("--once", is_flag=True, help="Each arm takes one unit at most."),
        number_option("--budget", "COST", "The most that a run may spend. A unit costs 1 if the data have no costs."),
        number_option("--min-share", "P", "The minimum assignment probability of each arm."),
        click.option(
            "--at-most", multiple=True, metavar="OUTCOME=X", help="An upper bound on another outcome, as in cost=0.5."
        ),
        click.option("--at-least", multiple=True, metavar="OUTCOME=X", help="A lower bound on another outcome."),
        run_options(seeds=50),
    )


def _constraints(given: dict[str, Any]) -> list["Constraint"]:
    from selector.lab.experiments import Bound, Budget, MinimumShare, Once

    constraints: list[Constraint] = [Once()] if given.pop("once") else []
    for name, make in (("budget", Budget), ("min_share", MinimumShare)):
        if (size := given.pop(name)) is not None:
            constraints.append(make(size))
    for end in ("at_most", "at_least"):
        for text in given.pop(end):
            outcome, _, bound = text.rpartition("=")
            if not outcome:
                raise Refused(f"the bound {text[:80]!r} names no outcome; write OUTCOME=X, such as cost=0.5")
            constraints.append(Bound(outcome, **{end: number("bound", bound)}))
    return constraints


def _compare(target: Target, given: dict[str, Any], load: Callable[[Lab], "Source | Setting"]) -> None:
    """Run `compare` on the environment that `load` builds. By then, `given` holds only the loader's options."""
    from selector.lab.experiments import compare

    with in_the_lab(target, given) as lab:
        plan = {name: given.pop(name) for name in ("epochs", "batch", "agents", "model", "objectives")}
        plan |= {"runs": lab.runs(), "constraints": _constraints(given)}
        lab.report = compare(load(lab), **plan)


@click.group("experiment")
@place_options(hidden=True)
def experiment_command() -> None:
    """Test whether adapting between batches beats a uniform split.

    tasks, periods, sites and units each read one kind of table. asos, meager-microcredit and penn-bonus rerun the
    studies of the AExGym paper.
    """


@command("tasks", experiment_command)
@log_options
@_plan_options(epochs=None, batch=100)
def tasks_command(target: Target, **given: Any) -> None:
    """Use per-task outcomes, by default the bandit's own."""
    from selector.lab.experiments import from_tasks

    _compare(target, given, lambda lab: from_tasks(lab.log()))


@command("periods", experiment_command)
@_file
@click.option(
    "--arms",
    type=int,
    default=10,
    metavar="K",
    help="Add synthetic arms to control and treatment, up to K in all [10].",
)
@click.option(
    "--reading",
    type=click.Choice(("plain", "cumulative", "differences")),
    default="plain",
    help="plain: each row is one period. For running totals, cumulative recovers each period, and differences"
    " subtracts consecutive rows [plain].",
)
@map_option("The column that holds a field, as in mean_c=Before.")
@_lower
@_plan_options(epochs=10, batch=10_000)
def periods_command(target: Target, **given: Any) -> None:
    """Use the per-period means and variances of A/B tests."""
    from selector.lab.experiments import from_periods

    load = partial(from_periods, epochs=given["epochs"])
    _compare(target, given, lambda lab: load(**given))


_score = click.option(
    "--score",
    type=click.Choice(("effect", "mean")),
    default="effect",
    help="Score a site by its treatment effect or by its mean outcome [effect].",
)


@command("sites", experiment_command)
@_file
@_columns_option(
    "--site",
    "site",
    "The column that names a site [site]. Repeat it for nested groups, such as study and district.",
    "site",
)
@click.option("--treatment", default="treatment", metavar="COLUMN", help="1 for treated, 0 for control [treatment].")
@_outcomes
@_score
@click.option("--sample", type=int, default=100, metavar="N", help="The rows that one visit draws [100].")
@number_option("--mean-cost", "COST", "Give the sites random costs with this mean.")
@_lower
@_plan_options(epochs=16, batch=1)
def sites_command(target: Target, **given: Any) -> None:
    """Use a multi-site trial to find the best site."""
    from selector.lab.experiments import from_sites

    _compare(target, given, lambda lab: from_sites(**given))


@command("units", experiment_command)
@_file
@click.option("--arm", default="arm", metavar="COLUMN", help="The arm that a unit received [arm].")
@_outcomes
@_columns_option("--covariate", "covariates", "A feature of the unit. Repeatable.")
@_lower
@_plan_options(epochs=None, batch=1000)
def units_command(target: Target, **given: Any) -> None:
    """Use unit-level data, with a linear model for each arm."""
    from selector.lab.experiments import from_units

    _compare(target, given, lambda lab: from_units(**given))


@command("custom", experiment_command)
@click.argument("where", metavar="FILE.py:CLASS")
@_plan_options(epochs=None, batch=100)
def custom_command(target: Target, where: str, **given: Any) -> None:
    """Use your own Environment class.

    Its __init__ receives each seed's NumPy generator.
    """
    from selector.lab.experiments.environment import load_environment

    _compare(target, given, lambda lab: partial(load_environment, where))


def _study(name: str, target: Target, given: dict[str, Any]) -> None:
    from selector.lab.experiments import studies

    with in_the_lab(target, given) as lab:
        runs = lab.runs()
        lab.report = getattr(studies, name)(runs=runs, **given)


@command("asos", experiment_command)
@_file
@click.option(
    "--reading",
    type=click.Choice(("differences", "cumulative")),
    default="differences",
    help="Plain differences of the running means, as in AExGym's code, or each period's true mean [differences].",
)
@click.option(
    "--batch",
    "batches",
    type=int,
    multiple=True,
    metavar="N",
    help="Units in a batch. Repeatable [10,000, 100,000 and 250,000].",
)
@_agents
@run_options(seeds=6)
def asos_command(target: Target, **given: Any) -> None:
    """Rerun the study of drifting A/B tests at ASOS."""
    _study("asos", target, given)


@command("meager-microcredit", experiment_command)
@_file
@_score
@click.option("--outcome", default="profit", metavar="COLUMN", help="The outcome to maximise [profit].")
@_agents
@run_options(seeds=80)
def meager_command(target: Target, **given: Any) -> None:
    """Rerun the study of choosing a site for microcredit."""
    _study("meager_microcredit", target, given)


@command("penn-bonus", experiment_command)
@_file
@_agents
@run_options(seeds=25)
def penn_command(target: Target, **given: Any) -> None:
    """Rerun the Pennsylvania reemployment bonus study."""
    _study("penn_bonus", target, given)
