"""The commands that show what the bandit believes, and what happened: status, log and explain."""

import click

from selector.cli.common import Body, Target, arm_option, command, complete_arm
from selector.cli.status_view import print_status
from selector.cli.tables import beta, print_prose, print_table


@command("status")
@click.option(
    "--watch", is_flag=True, help="Keep it up to date, with the audit's findings. --json gives a line each time."
)
def status_command(target: Target, watch: bool) -> None:
    """Show what the bandit believes of each arm."""
    if watch:
        from selector.cli.watch import watch_status

        watch_status(target)
    else:
        target.show(target.read("status"), print_status)


@command("log")
@click.option("-n", "--limit", type=int, metavar="N", help="How many events [20].")
@click.option("--id", "session_id", metavar="ID", help="Only this session's.")
@arm_option("--arm", help="Only this arm's.", multiple=False)
@click.option("--type", "kind", metavar="TYPE", help="Only of this type: selected, graded, voided, configured, ...")
@click.option("--before", type=int, metavar="SEQ", help="Only those before this event's number, for paging back.")
def log_command(
    target: Target, limit: int | None, session_id: str | None, arm: str | None, kind: str | None, before: int | None
) -> None:
    """Show the latest events."""
    reply = target.read("log", limit=limit, id=session_id, arm=arm, type=kind, before=before)
    target.show(reply, lambda log: _print_events(log["events"]))


@command("explain")
@click.argument("subject", metavar="ID|ARM", shell_complete=complete_arm)
def explain_command(target: Target, subject: str) -> None:
    """Say why a session got its arm, or where an arm's evidence went."""
    target.show(target.read("explain", subject=subject), _print_explanation)


def _print_events(events: list[Body]) -> None:
    for event in events:
        session = f"{event['id']}  " if event["id"] else ""
        when = click.style(f"{event['seq']:>5}  {event['at']}", dim=True)
        click.echo(f"{when}  {event['type']:10}  {session}{event['summary']}")
    if not events:
        click.echo("no events match")


def _print_explanation(explanation: Body) -> None:
    print_prose(explanation["summary"])
    if session := explanation["session"]:
        if decision := session["decision"]:
            chances = sorted(decision["probabilities"].items(), key=lambda item: -item[1])
            rows = [[arm, "picked" * (arm in decision["arms"]), f"{chance:.1%}"] for arm, chance in chances]
            click.echo()
            print_table(["arm", "", "chance"], rows + [[*item, ""] for item in session["left_out"].items()], left=2)
        click.echo()
        _print_events(session["events"])
    elif contexts := explanation["arm"]["view"]["contexts"]:
        busiest = sorted(contexts.items(), key=lambda item: -item[1]["evidence"])[:20]
        click.echo()
        print_table(
            ["context", "posterior", "mean", "kept", "grades"],
            ([key, beta(c), f"{c['mean']:.3f}", f"{c['evidence']:.1f}", f"{c['rewards']:,}"] for key, c in busiest),
        )
        if len(contexts) > len(busiest):
            click.echo(f"and {len(contexts) - len(busiest):,} more contexts, which --json lists")
