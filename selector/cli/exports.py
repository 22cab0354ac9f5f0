"""`selector export`: the sessions as a table, or the posteriors for gptme."""

import io
import json
import sys
from collections.abc import Callable
from contextlib import closing

import click

from selector.base.errors import Refused
from selector.base.validation import check_text, clean_word
from selector.cli.common import F, Target, command
from selector.cli.progress import progress_bar


def _keys(ctx: click.Context, param: click.Parameter, text: str | None) -> list[str]:
    keys = [] if text is None else [check_text("a name in --context-keys", clean_word(key)) for key in text.split(",")]
    if len(set(keys)) < len(keys):
        raise Refused("--context-keys repeats a name; give each position its own")
    return keys


def context_keys_option(help: str) -> Callable[[F], F]:
    return click.option("--context-keys", metavar="A,B", callback=_keys, help=help)


@command("export")
@click.option(
    "--format",
    "form",
    type=click.Choice(("gptme", "csv", "jsonl")),
    default="gptme",
    show_default=True,
    help="The output format.",
)
@context_keys_option("For gptme, whose contexts are lists of values: the context key of each position, in order.")
def export_command(target: Target, form: str, context_keys: list[str]) -> None:
    """Print the sessions as a table, or the posteriors for gptme.

    csv and jsonl have a row for each session. gptme is a gptme-sessions state file.
    """
    import msgspec

    from selector.history import gptme_format
    from selector.model.snapshots import Snapshot

    if form == "gptme":
        snapshot = msgspec.convert(target.read("export")["snapshot"], Snapshot)
        click.echo(json.dumps(gptme_format.render(snapshot, context_keys), indent=2))
    elif context_keys:
        raise Refused(f"--context-keys is for --format gptme; {form} has a column for every key")
    else:
        _export_sessions(target, form)


def _export_sessions(target: Target, form: str) -> None:
    from selector.client.backends import OverTransport
    from selector.history.exports import session_rows, write_sessions

    with closing(OverTransport(target.transport())) as backend, progress_bar() as progress:
        backend.hold()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        write_sessions(sys.stdout, session_rows(backend, progress), form)
