"""`selector status --watch`: keep the status up to date on screen."""

import json
import sys
import time
from contextlib import nullcontext, redirect_stdout, suppress
from io import StringIO

import click
from rich.console import Console
from rich.live import Live
from rich.text import Text

from selector.base.errors import StorageFailed, TryLater
from selector.base.wording import finding_title
from selector.cli.common import Body, Target
from selector.cli.status_view import print_status
from selector.cli.tables import print_prose

_REFRESH_INTERVAL = 2.0  # seconds
_MAX_FINDINGS = 3  # more would push the arms off the screen


def watch_status(target: Target, context: dict[str, str]) -> None:
    """Redraw the status on a terminal. On any other output, print it again whenever it changes."""
    on_screen, shown = sys.stdout.isatty() and not target.json, None
    live = Live(console=Console(file=sys.stdout), screen=True, auto_refresh=False, redirect_stdout=False)
    with suppress(KeyboardInterrupt), live if on_screen else nullcontext():
        while True:
            try:
                text = _frame(target, context, on_screen)
            except (TryLater, StorageFailed) as error:
                if shown is None:
                    raise
                text = json.dumps(error.problem()) if target.json else f"error: {error}\n"
            if on_screen:
                live.update(Text.from_ansi(f"{time.strftime('%X')}  Ctrl-C ends this.\n\n{text}"), refresh=True)
            elif text != shown:
                click.echo(text)
            shown = text
            time.sleep(_REFRESH_INTERVAL)


def _frame(target: Target, context: dict[str, str], on_screen: bool) -> str:
    if target.json:
        return json.dumps(target.read("status", context=context or None))
    overview = json.loads(target.transport().send("overview", b"{}"))
    if context:
        overview["status"] = json.loads(target.transport().send("status", json.dumps({"context": context}).encode()))
    with redirect_stdout(_FakeTerminal() if on_screen else StringIO()) as captured:
        _print_overview(target, overview)
    return captured.getvalue()


class _FakeTerminal(StringIO):
    """A buffer that claims to be a terminal, so that tables are fitted to the terminal's width."""

    def isatty(self) -> bool:
        return True


def _print_overview(target: Target, overview: Body) -> None:
    findings, status = overview["report"]["findings"], overview["status"]
    for each in findings[:_MAX_FINDINGS]:
        title = f"{each['severity']}: {finding_title(each)}"
        print_prose([title, f"  {each['message']}", f"  fix: {target.addressed(each['fix'])}"])
    if later := findings[_MAX_FINDINGS:]:
        print_prose([f"and {len(later)} more: {target.addressed('selector audit')}"])
    warnings = overview["warnings"] + status["warnings"]
    print_prose(f"warning: {warning}" for warning in warnings)
    print_prose([f"{overview['plateau']['state']}: {overview['plateau']['evidence']}", ""])
    print_status(status)
