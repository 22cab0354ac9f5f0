"""`selector migrate` and `selector settings`: manage a PostgreSQL ledger that several replicas share."""

from pathlib import Path

import click

from selector.cli.common import Target, command
from selector.cli.progress import progress_bar
from selector.cli.tables import print_changes
from selector.operations.messages import Changed


@command("migrate")
@click.option("--to", "destination", required=True, metavar="URL|postgres|sqlite", help="Where to move the ledger.")
def migrate_command(target: Target, destination: str) -> None:
    """Move the ledger (the event log) to PostgreSQL or back, and verify it.

    Give a postgresql:// URL, or `postgres` for the URL in $SELECTOR_LEDGER or selector.toml. Stop this folder's daemon
    first. The old ledger is kept, but closed to writes. With --bandit, only that bandit is moved.
    """
    from selector.service.migration import migrate

    with progress_bar() as progress:
        reply = migrate(target.local_root("migrate"), target.name, destination, progress, target.timeout_seconds)
    _show(target, reply)


@click.group("settings")
def settings_command() -> None:
    """Push or pull the settings of a shared PostgreSQL ledger."""


@command("push", settings_command)
@click.option("--force", is_flag=True, help="Push even if it overwrites changes made elsewhere.")
def push_settings(target: Target, force: bool) -> None:
    """Apply the settings in this selector.toml to every replica."""
    from selector.service.shared_settings import push

    reply = push(_folder(target), target.name, force)
    target.read("status")  # makes the folder record that the file and the ledger now agree
    _show(target, reply)


@command("pull", settings_command)
def pull_settings(target: Target) -> None:
    """Write the shared settings to this selector.toml."""
    from selector.service.shared_settings import pull

    reply = pull(_folder(target), target.name)
    target.read("status")
    _show(target, reply)


def _folder(target: Target) -> Path:
    from selector.service.root import existing_folder

    return existing_folder(target.local_root("settings"), target.name)


def _show(target: Target, reply: Changed) -> None:
    if reply.changes:
        target.did("The change was committed")
    for warning in reply.warnings:
        click.echo(f"warning: {warning}", err=True)
    target.show(reply.to_dict(), print_changes)
