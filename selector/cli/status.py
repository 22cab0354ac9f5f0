"""`selector status`, `log` and `explain`: show the bandit's estimates and its history."""

import click

from selector.cli.common import Body, Target, arm_option, command, complete_arm, context_option
from selector.cli.status_view import print_status
from selector.cli.tables import beta, print_prose, print_table


@command("status")
@context_option("Show the figures for tasks with this key and value, such as category=code. Can be repeated.")
@click.option(
    "--watch",
    is_flag=True,
    help="Keep refreshing, and include the audit's findings. With --json, print one line for each change.",
)
def status_command(target: Target, context: dict[str, str], watch: bool) -> None:
    """Show each arm's estimated grade, cost and session counts."""
    if watch:
        from selector.cli.watch import watch_status

        watch_status(target, context)
    else:
        target.show(target.read("status", context=context or None), print_status)


@command("log")
@click.option("-n", "--limit", type=int, metavar="N", help="How many events to show [20].")
@click.option("--id", "session_id", metavar="ID", help="Show only this session's events.")
@arm_option("--arm", help="Show only this arm's events.", multiple=False)
@click.option(
    "--type", "kind", metavar="TYPE", help="Show only events of this type: selected, graded, voided, configured, ..."
)
@click.option("--before", type=int, metavar="SEQ", help="Show only events before this event number, to page backwards.")
def log_command(
    target: Target, limit: int | None, session_id: str | None, arm: str | None, kind: str | None, before: int | None
) -> None:
    """Show the latest events."""
    reply = target.read("log", limit=limit, id=session_id, arm=arm, type=kind, before=before)
    target.show(reply, lambda log: _print_events(log["events"]))


@command("explain")
@click.argument("subject", metavar="ID|ARM", shell_complete=complete_arm)
@click.option("--task", is_flag=True, help="Take ID as a task's, even if a session or an arm has that name.")
def explain_command(target: Target, subject: str, task: bool) -> None:
    """Explain a pick, a task's attempts or an arm's estimate."""
    target.show(target.read("explain", subject=subject, task=task or None), _print_explanation)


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
            probabilities = sorted(decision["probabilities"].items(), key=lambda item: -item[1])
            rows = [[arm, "picked" * (arm in decision["arms"]), f"{p:.1%}"] for arm, p in probabilities]
            click.echo()
            print_table(["arm", "", "chance"], rows + [[*item, ""] for item in session["left_out"].items()], left=2)
        click.echo()
        _print_events(session["events"])
    elif contexts := explanation["arm"] and explanation["arm"]["view"]["contexts"]:
        busiest = sorted(contexts.items(), key=lambda item: -item[1]["evidence"])[:20]
        click.echo()
        print_table(
            ["context", "posterior", "mean", "kept", "grades"],
            ([key, beta(c), f"{c['mean']:.3f}", f"{c['evidence']:.1f}", f"{c['rewards']:,}"] for key, c in busiest),
        )
        if len(contexts) > len(busiest):
            click.echo(f"and {len(contexts) - len(busiest):,} more contexts, which --json lists")
