"""`selector rebuild`: replay the ledger, optionally under another decay rule."""

import click

from selector.cli.common import Body, Target, command
from selector.cli.decay import SCOPE_HELP, SCOPES, half_life_option, rate_option
from selector.cli.tables import print_shifts


@command("rebuild")
@click.option("--decay", "scope", type=SCOPES, help=SCOPE_HELP)
@rate_option
@half_life_option
@click.option("--apply", is_flag=True, help="Keep the result, and use this rule from now on.")
def rebuild_command(target: Target, **fields: object) -> None:
    """Recompute the posteriors as if another decay rule had always applied.

    This is a preview unless you give --apply. With no rule, the ledger (the bandit's event log) is replayed under the
    rules that it recorded.
    """
    target.show(target.change("rebuild", **fields), _print_rebuilt)


def _print_rebuilt(reply: Body) -> None:
    before, after = (" ".join(map(str, reply[when].values())) for when in ("before", "after"))
    click.echo(f"before: as it stood, with decay {before}\nafter:  replayed from the ledger, with decay {after}\n")
    print_shifts(reply["arms"])
    for arm, why in reply["not_replayed"].items():
        click.echo(f"not replayed: {arm}: {why}")
    click.echo("Applied." if reply["applied"] else "Nothing has changed. To keep this result, repeat it with --apply.")
