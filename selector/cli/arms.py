"""`selector arms`: manage the arms, their aliases, their context limits and their pauses."""

import click

from selector.base.pairs import split_pair
from selector.cli.common import Body, Target, command, complete_arm, place_options
from selector.cli.tables import print_changes, print_table

_arm = click.argument("arm", shell_complete=complete_arm)
_arms = click.argument("arms", metavar="ARM...", nargs=-1, required=True, shell_complete=complete_arm)
_contexts = click.option(
    "--context", multiple=True, metavar="KEY=VALUE", help="A task attribute, such as category=docs. Can be repeated."
)


@click.group("arms", invoke_without_command=True)
@place_options(hidden=True)
@click.pass_context
def arms_command(ctx: click.Context) -> None:
    """List, add, retire, limit and pause arms.

    An arm is one of the bandit's choices, written HARNESS:MODEL. With no subcommand, the arms are listed.
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_arms)


@command("list", arms_command)
def list_arms(target: Target) -> None:
    """List the arms, with their aliases and limits."""
    target.show(target.read("status"), _print_arms)


@command("add", arms_command)
@click.argument("arms", metavar="ARM...", nargs=-1, required=True)
def add(target: Target, arms: tuple[str, ...]) -> None:
    """Add arms, each as HARNESS:MODEL or a plain name."""
    target.show(target.change("arms/add", arms=arms), print_changes)


@command("retire", arms_command)
@_arms
def retire(target: Target, arms: tuple[str, ...]) -> None:
    """Stop picking arms. They keep their evidence."""
    target.show(target.change("arms/retire", arms=arms), print_changes)


@command("restore", arms_command)
@_arms
def restore(target: Target, arms: tuple[str, ...]) -> None:
    """Make retired arms active again."""
    target.show(target.change("arms/restore", arms=arms), print_changes)


@command("reset", arms_command)
@_arms
def reset(target: Target, arms: tuple[str, ...]) -> None:
    """Reset arms to their priors. Their history stays in the log."""
    target.show(target.change("arms/reset", arms=arms), print_changes)


@command("alias", arms_command)
@click.argument("name", shell_complete=complete_arm)
@_arm
def alias(target: Target, name: str, arm: str) -> None:
    """Make NAME an alias of ARM.

    If NAME is an arm itself, its evidence is permanently merged into ARM's.
    """
    target.show(target.change("arms/alias", alias=name, arm=arm), print_changes)


@command("limit", arms_command)
@_arm
@_contexts
@click.option("--clear", is_flag=True, help="First remove the arm's existing limits and bars.")
def limit(target: Target, arm: str, context: tuple[str, ...], clear: bool) -> None:
    """Pick an arm only in these contexts.

    A context is the set of KEY=VALUE pairs that describes a session's task.
    """
    target.show(target.change("arms/limit", arm=arm, only=_values_by_key(context), clear=clear), print_changes)


@command("bar", arms_command)
@_arm
@_contexts
def bar(target: Target, arm: str, context: tuple[str, ...]) -> None:
    """Never pick an arm in these contexts."""
    target.show(target.change("arms/limit", arm=arm, never=_values_by_key(context)), print_changes)


@command("block", arms_command)
@click.argument("name", shell_complete=complete_arm)
@click.option(
    "--for",
    "--until",
    "until",
    required=True,
    metavar="TIME",
    help="When the pause ends: a duration such as 2h, or an ISO time.",
)
@click.option("--reason", metavar="TEXT", help="A note for `selector status` to show.")
def block(target: Target, **fields: object) -> None:
    """Pause an arm, a harness or a pool.

    A pool is a group of arms that share a quota. `selector status` shows paused arms as resting. A later block never
    shortens an earlier one.
    """
    target.show(target.change("arms/block", **fields), print_changes)


@command("unblock", arms_command)
@click.argument("name", shell_complete=complete_arm)
def unblock(target: Target, name: str) -> None:
    """Resume a paused arm, harness or pool, and reset its circuit breaker."""
    target.show(target.change("arms/unblock", name=name), print_changes)


def _values_by_key(texts: tuple[str, ...]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for key, value in map(split_pair, texts):
        values.setdefault(key, []).append(value)
    return values


def _print_arms(status: Body) -> None:
    def row(arm: str) -> list[str]:
        rules = status["limits"].get(arm, {})
        limits = [f"{rule} {key}={'|'.join(values)}" for rule in rules for key, values in rules[rule].items()]
        aliases = [name for name, meant in status["aliases"].items() if meant == arm]
        view = status["arms"][arm]
        return [arm, "resting" if view["resting"] else view["state"], ", ".join(aliases), "; ".join(limits)]

    print_table(["arm", "state", "aliases", "limits"], map(row, status["arms"]), left=4)
