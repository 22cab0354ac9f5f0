"""`selector dashboard`, `report` and `demo`: view a bandit in a browser."""

import json
import os
import signal
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from selector.base.errors import Refused, SelectorError, TryLater
from selector.base.wording import command as command_line
from selector.cli.common import Target, command

if TYPE_CHECKING:
    from selector.client.transport import Transport
    from selector.daemon.dashboard.server import BanditSource

_port = click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    default=0,
    metavar="N",
    help="The port to use on 127.0.0.1 [any free port].",
)
_browser = click.option("--no-browser", is_flag=True, help="Print the link without opening a browser.")


@command("dashboard")
@_port
@_browser
def dashboard_command(target: Target, port: int, no_browser: bool) -> None:
    """Open a live view of the bandit in a browser.

    The page is read-only, refreshes itself, and needs no daemon.
    """
    source = _source(target)
    _serve(target, source, {"bandit": _initial_bandit(target, source), "command": _command(target)}, port, no_browser)


@command("report")
@click.option(
    "--out",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
    help="The file to write, or - for stdout.",
)
def report_command(target: Target, out: Path) -> None:
    """Write the dashboard to a single HTML file that you can share."""
    from selector.daemon.dashboard.page import standalone
    from selector.store.files import storage_errors, write_outputs

    printed = out in (Path("-"), Path("/dev/stdout"))
    if not printed:
        with storage_errors(f"write {out}"):
            _check_destination(out)
    source = _source(target)
    name = target.name or next(iter(source.names()), "")
    html = standalone({"bandit": name, "command": _command(target), **json.loads(source.view(name))})
    if printed:
        click.echo(html.encode(), nl=False)
        return
    with storage_errors(f"write {out}"):
        write_outputs({out: html.encode()})
    target.did(f"{out} was written")
    target.show({"report": str(out), "warnings": []}, lambda _: click.echo(f"Wrote {out}. It needs no network."))


@command("demo")
@_port
@_browser
def demo_command(target: Target, port: int, no_browser: bool) -> None:
    """Watch a temporary bandit learn a ladder from simulated tasks."""
    from selector.client.transport import LocalTransport
    from selector.daemon.dashboard import demo
    from selector.daemon.dashboard.server import BanditSource
    from selector.service.location import VARIABLE

    if target.state or target.url or target.bandit:
        raise Refused("the demo makes a bandit of its own, and touches no other; leave out --state, --url and --bandit")
    os.environ.pop(VARIABLE, None)  # otherwise the simulated sessions would go to the user's shared ledger
    _interrupt_on_signals()
    with demo.running() as root:
        click.echo(f"{demo.BANNER} Within a minute a new model arrives, and then the first rung regresses.", err=True)
        click.echo(f"Commands work on it too, as in: selector --state {root} status", err=True)
        source = BanditSource(partial(LocalTransport, root), lambda: [""])
        target.state = str(root)
        _serve(
            target,
            source,
            {"bandit": "", "banner": demo.BANNER, "command": _command(target)},
            port,
            no_browser,
        )


def _check_destination(out: Path) -> None:
    from selector.service.root import holds_bandit

    if not out.parent.is_dir():
        raise Refused(f"there is no folder {out.parent}; make it, or give -o another place")
    real = Path(os.path.realpath(out))
    if real.suffix != ".html" and holds_bandit(real.parent):
        raise Refused(f"{out} could be one of a bandit's own files; give -o a name that ends in .html")


def _source(target: Target) -> "BanditSource":
    from selector.daemon.dashboard.server import BanditSource
    from selector.service.location import join
    from selector.service.root import bandit_names

    def connect(bandit: str | None) -> "Transport":
        return target.transport_to(bandit, target.timeout_seconds)

    def names() -> list[str]:
        if target.address is None:
            return [name or "" for name in bandit_names(target.root)]
        listed: list[str] = json.loads(connect(None).send("bandits", b"{}"))["bandits"]
        return listed

    if target.address is None and not names():
        join(target.root)
    return BanditSource(connect, names)


def _command(target: Target) -> str:
    """Return how the page's commands begin. They may be pasted in any shell, and the page adds the bandit."""
    return command_line(*target.place)


def _initial_bandit(target: Target, source: "BanditSource") -> str:
    """Return the requested bandit, or else the first. If it cannot be read, raise unless there are others to see."""
    names = source.names()
    name = target.name or next(iter(names), "")
    try:
        source.view(name)
    except SelectorError as error:
        if isinstance(error, TryLater) or name not in names or len(names) == 1:
            raise
        target.warn(f"{error} The page offers the other bandits.")
    return name


def _interrupt_on_signals() -> None:
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)


def _serve(target: Target, source: "BanditSource", start: dict[str, str], port: int, no_browser: bool) -> None:
    import webbrowser

    from selector.daemon.dashboard.server import serve

    def announce(link: str) -> None:
        click.echo(json.dumps({"url": link, "warnings": []}) if target.json else link)
        click.echo("Ctrl-C ends it.", err=True)
        # Without a display, Python would start a text browser in this terminal.
        if not no_browser and sys.stdout.isatty() and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            webbrowser.open(link)

    _interrupt_on_signals()
    serve(source, start, port, announce)
