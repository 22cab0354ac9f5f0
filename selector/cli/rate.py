"""`selector rate`: go through the recent sessions that have no grade, with one key for each."""

import os
import sys
import termios
import tty
from contextlib import suppress
from datetime import datetime

import click

from selector.base.names import harness_of
from selector.base.wording import command as command_line
from selector.base.wording import counted, dollars, listed
from selector.cli.common import Body, Target, command
from selector.cli.sessions import print_receipt
from selector.harnesses import preset_of
from selector.runner.output import printable

GRADES = {"y": 1.0, "p": 0.5, "n": 0.0}
DROP, SKIP, QUIT = "d", "s", "q"
_QUESTION = "Did it do the job? [y]es, [p]artly, [n]o, [d]on't count it, [s]kip"
_SYNONYMS = {"1": "y", "0": "n", "\x03": QUIT, "\x04": QUIT, "": QUIT}  # Ctrl-C, Ctrl-D, and a closed terminal
_MOST = 1000


@command("rate")
@click.option("--since", metavar="TIME", default="7d", help="How far back to go: a duration, or a date [7d].")
def rate_command(target: Target, since: str) -> None:
    """Grade recent sessions that have no grade, with one key each.

    Yes is a grade of 1, partly 0.5 and no 0. A session that you don't count is voided, and keeps its cost. Without a
    terminal, or with --json, the sessions are only listed.
    """
    reply = target.read("ungraded", since=since, limit=_MOST)
    if reply["total"] > _MOST:
        target.warn(f"these are the latest {_MOST:,} of {reply['total']:,} sessions with no grade")
    if without_arm := reply["without_arm"]:
        target.warn(
            f"{counted(sum(without_arm.values()), 'session')} cannot be rated, since there is no arm for"
            f" {listed(without_arm)}; `selector import --local --add-arms` adds them"
        )
    if reply["sessions"] and sys.stdin and sys.stdin.isatty() and not target.json:
        _go_through(target, reply["sessions"])
    else:
        target.show(reply, lambda _: _print_list(target, reply["sessions"], since))


def _print_list(target: Target, sessions: list[Body], since: str) -> None:
    for session in sessions:
        click.echo(f"{session['id']}  {_describe(session)}")
    if sessions:
        by_hand = target.addressed(command_line("reward", "ID", "GRADE"))
        click.echo(f"To rate them with one key each, run this at a terminal. Without one: {by_hand}")
    else:
        click.echo(f"No session since {since} waits for a grade. `selector import --local` finds those run by hand.")


def _go_through(target: Target, sessions: list[Body]) -> None:
    rated, titles = 0, _titles(sessions)
    for number, session in enumerate(sessions, 1):
        click.echo(f"\n{click.style(f'{number} of {len(sessions)}', bold=True)}  {_describe(session)}")
        if title := next(filter(None, map(titles.get, session["logs"])), ""):
            click.echo(f"  > {printable(' '.join(title[:2000].split()), 300)}")
        if (key := ask_for_rating(can_quit=True)) == QUIT:
            break
        if key != SKIP:
            print_receipt(post_rating(target, session["id"], key))
            rated += key in GRADES
    fix = target.addressed(command_line("reward", "ID", "GRADE", "--amend"))
    click.echo(f"\nRated {rated:,} of {counted(len(sessions), 'session')}." + f" To change one: {fix}" * bool(rated))


def _titles(sessions: list[Body]) -> dict[str, str]:
    """Look up what the sessions were about in this machine's logs, by the harnesses' own ids."""
    titles: dict[str, str] = {}
    for harness in {harness_of(session["arms"][0]) for session in sessions if session["logs"]}:
        if logs := preset_of(harness).logs:
            titles |= logs.titles(os.environ, {log for session in sessions for log in session["logs"]})
    return titles


def _describe(session: Body) -> str:
    """Say when it ran, by this machine's clock, and on what."""
    seconds, cost = session["metrics"].get("duration"), session["cost"]
    parts = [
        f"{datetime.fromisoformat(session['time']).astimezone():%a %d %b %H:%M}",
        listed(session["arms"]),
        *(f"{key}={value}" for key, value in session["context"].items()),
        "" if seconds is None else f"{seconds / 60:,.0f} min" if seconds >= 90 else f"{seconds:.0f} s",
        "" if cost is None else "~" * session["estimated"] + dollars(cost),
        "" if session["has_ended"] else "(it may still be running)",
    ]
    return "  ".join(filter(None, parts))


def ask_for_rating(can_quit: bool = False) -> str:
    """Wait for one key at the terminal, and return it. Keys typed before the question are dropped."""
    terminal, key = sys.stdin.fileno(), None
    try:
        before = termios.tcgetattr(terminal)
        tty.setcbreak(terminal, termios.TCSAFLUSH)
        try:
            click.echo(f"{_QUESTION}{', [q]uit' * can_quit}: ", nl=False, err=True)
            while key not in (*GRADES, DROP, SKIP, QUIT):
                # An arrow key or a paste comes as several bytes, and none of them is an answer.
                typed = os.read(terminal, 4096).decode(errors="replace").lower()
                typed = typed.rstrip("\r\n") or typed
                key = _SYNONYMS.get(typed, typed)
        finally:
            termios.tcsetattr(terminal, termios.TCSADRAIN, before)
    except (KeyboardInterrupt, termios.error, OSError):
        key = QUIT
    assert key
    with suppress(OSError):
        click.echo(key, err=True)
    return key


def post_rating(target: Target, session_id: str, key: str) -> Body:
    """Send the rating through the outbox, so that it is kept if the bandit cannot be reached."""
    ending = {"grade": GRADES[key]} if key in GRADES else {"reason": "cancelled"}
    posted = target.post({"id": session_id, **ending})
    if posted.refused:
        target.warn(f"the bandit refused the rating, which is kept in {posted.kept}: {posted.error}")
    elif posted.kept:
        target.warn(f"the rating is kept in {posted.kept}, and the next command delivers it. {posted.error}")
    unsent: Body = {"id": session_id, "result": "refused" if posted.refused else "kept", "arms": {}, "resting": []}
    return (posted.receipt or unsent) | ending
