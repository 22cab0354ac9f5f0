"""`selector backup`, `restore` and `recover`: copy and repair a bandit's files."""

from pathlib import Path

import click

from selector.cli.common import Target, command
from selector.cli.tables import print_changes


@command("backup")
@click.argument("destination", metavar="DIR", type=click.Path(path_type=Path))
def backup_command(target: Target, destination: Path) -> None:
    """Copy the bandits to a new folder, even while they are in use.

    The copy is itself a state folder, and `selector restore` puts it back. With --bandit, only that bandit is copied.
    """
    from selector.service.backup import backup

    destination = destination.absolute()
    events = backup(target.local_root("backup"), target.name, destination)
    target.did("The backup was made")
    said = f"Copied and verified {sum(events.values()):,} events, to {destination}"
    target.show({"path": str(destination), "events": events, "warnings": []}, lambda _: click.echo(said))


@command("restore")
@click.argument("source", metavar="DIR", type=click.Path(path_type=Path))
def restore_command(target: Target, source: Path) -> None:
    """Put a backup in the place of the state folder's bandits.

    Stop the daemon first. The backup is verified before anything changes, the replaced files are kept, and anything
    lost is listed. With --bandit, only that bandit is restored.
    """
    from selector.cli.progress import progress_bar
    from selector.service.restore import restore

    with progress_bar() as progress:
        reply = restore(target.local_root("restore"), target.name, source.absolute(), progress, target.timeout_seconds)
    target.did("The backup was restored")
    for warning in reply.warnings:
        target.warn(warning)
    target.show(reply.to_dict(), print_changes)


@command("recover")
@click.option(
    "--from",
    "source",
    required=True,
    type=click.Choice(("json", "ledger", "clock")),
    help="What to trust: the posteriors in bandit.json, the history in the ledger, or this machine's clock.",
)
def recover_command(target: Target, source: str) -> None:
    """Repair a bandit whose ledger is damaged, older than bandit.json, or ahead of the clock.

    The ledger is the event log, and bandit.json is a summary of it. The replaced files are kept, and anything lost is
    listed.
    """
    if (reply := target.read("recover", source=source))["changes"]:
        target.did("The bandit was recovered")
    target.show(reply, print_changes)
