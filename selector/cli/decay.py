"""`selector decay`: control how quickly old grades lose their weight."""

import click

from selector.cli.common import Target, arm_option, command, number_option
from selector.cli.tables import print_changes

SCOPES = click.Choice(("per-arm", "global", "time", "none"))
SCOPE_HELP = "When old grades lose weight: as the same arm is graded, as any arm is graded, over time, or never."
rate_option = number_option("--rate", "R", "The fraction of evidence that each decay step keeps, such as 0.99.")
half_life_option = click.option("--half-life", metavar="TIME", help="The half-life for decay by time, such as 30d.")


@click.group("decay")
def decay_command() -> None:
    """Control how quickly old grades lose their weight."""


@command("set", decay_command)
@click.argument("scope", type=SCOPES, required=False)
@rate_option
@half_life_option
def set_rule(target: Target, scope: str | None, rate: float | None, half_life: str | None) -> None:
    """Change the decay rule from now on. Existing evidence is unchanged.

    The scope says when an arm's old grades lose weight: when that arm is graded (per-arm), when any arm is graded
    (global), as time passes (time), or never (none).
    """
    target.show(target.change("decay/set", scope=scope, rate=rate, half_life=half_life), print_changes)


@command("apply", decay_command)
@arm_option("--arm", "arms", help="Decay this arm.")
@click.option("--all", "every", is_flag=True, help="Decay every arm.")
@rate_option
def apply_once(target: Target, arms: tuple[str, ...], every: bool, rate: float | None) -> None:
    """Apply one step of decay now, at the bandit's rate or at --rate. The step is logged."""
    target.show(target.change("decay/apply", arms=arms, all=every, rate=rate), print_changes)
