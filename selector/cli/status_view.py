"""Prints a bandit's status as a table with notes, for `status` and `status --watch`."""

from collections.abc import Iterator

import click

from selector.base.names import context_key
from selector.base.wording import counted, dollars
from selector.cli.common import Body
from selector.cli.tables import headers_that_fit, print_prose, print_table


def print_status(status: Body) -> None:
    def rank(item: tuple[str, Body]) -> tuple[bool, float]:
        view = item[1]
        return view["state"] == "retired", -(view["belief"]["worth"] if view["belief"] else view["mean"])

    arms = sorted(status["arms"].items(), key=rank)
    click.echo(f"{status['kind']} bandit, policy {status['policy']}, {_decay_line(status)}")
    click.echo(f"{counted(status['sessions'], 'session')} graded, {status['pending']:,} pending{_ungraded(status)}")
    context = status.get("context")  # an older daemon sends neither this nor `stopped`
    print_prose([*_headlines(status), ""])
    best = max(view["p_best"] for _, view in arms)
    rows = [_arm_row(name, view, bool(context)) for name, view in arms]
    headers = [header for header in rows[0] if header == "P(best)" or any(row[header] for row in rows)]
    headers = headers_that_fit(rows, headers, optional=("pending", "picks", "kept", "90% interval"))
    print_table(
        headers,
        ([row[header] for header in headers] for row in rows),
        styles=[
            "dim" if view["state"] == "retired" else "bold" if view["p_best"] == best > 0 else "" for _, view in arms
        ],
    )
    if notes := list(_notes(status)):
        print_prose(["", *notes])


def _headlines(status: Body) -> Iterator[str]:
    if context := status.get("context"):
        grades = sum(view["rewards"] for view in status["arms"].values())
        yield f"the figures below are for {context_key(context)}, which has {counted(grades, 'grade')}"
    if stopped := status.get("stopped"):
        yield f"No session can start{' there' if context else ''}: {stopped}"


def _arm_row(name: str, view: Body, in_context: bool) -> dict[str, str]:
    retired = view["state"] == "retired"
    return {
        "arm": f"{name} (retired)" if retired else name,
        "belief": f"{view['belief']['mean']:.3f}" if view["belief"] else "",
        "mean": f"{view['mean']:.3f}",
        "90% interval": "{:.2f} - {:.2f}".format(*(view["belief"] or view)["interval"]),
        "P(best)": "" if retired else f"{view['p_best']:.0%}",
        "next pick": f"{view['chance']:.0%}" if in_context and not retired else "",
        "cost": "" if view["cost"] is None else _cost_mark(view) + dollars(view["cost"]),
        "kept": f"{view['evidence']:,.1f}",
        "picks": "" if in_context else f"{view['selections']:,}",
        "grades": f"{view['rewards']:,}",
        "pending": "" if in_context else f"{view['pending']:,}",
    }


def _cost_mark(view: Body) -> str:
    if view.get("logged") and view["uncosted"] == view["rewards"]:
        return "*"
    return "~" * bool(view["spend_estimated"])


def change_lines(changes: list[Body]) -> Iterator[str]:
    for change in changes:
        since = f", and recovered at {change['recovered']}" if change["recovered"] else ""
        yield f"{change['arm']} dropped from {change['before']:.2f} to {change['after']:.2f} at {change['at']}{since}"


def _notes(status: Body) -> Iterator[str]:
    arms = status["arms"]
    if any(view["spend_estimated"] and view["cost"] is not None for view in arms.values()):
        yield "~ marks a cost that is estimated from tokens, in whole or in part"
    if any(_cost_mark(view) == "*" for view in arms.values()):
        yield "* marks the mean cost of the ungraded sessions in the harnesses' own logs"
    yield from change_lines(status["changes"])
    yield from (f"{name} is not picked: it is {view['barred']}" for name, view in arms.items() if view["barred"])
    yield from _availability(status)
    for budget in status["budgets"]:
        held = (
            f"${budget['reserved']:,.2f} reserved" if budget.get("reserved") else f"${budget['expected']:,.2f} expected"
        )
        yield (
            f"{budget['period']} budget: ${budget['spent']:,.2f} spent and {held},"
            f" of ${budget['limit']:,.2f}; ${budget['allowance']:,.2f} a session until {budget['resets']}"
        )
    if status["frontier"] and sum(view["cost"] is not None for view in arms.values()) > 1:
        yield "cost-quality frontier:"
        yield from (f"  {dollars(each['cost']):>8}  {each['grade']:.3f}  {each['arm']}" for each in status["frontier"])
    if ladders := status.get("ladders"):
        yield "today's ladders:"
        for ladder in ladders:
            yield f"  {context_key(ladder['context']) or 'no context'}: {ladder['plan']['text']}"
    differing = [name for name, view in arms.items() if view["belief"] and view["belief"]["why"]]
    if differing:
        yield "belief and mean differ most for these (`selector explain ARM` covers any):"
        for name in sorted(differing, key=lambda arm: -abs(arms[arm]["belief"]["mean"] - arms[arm]["mean"]))[:3]:
            yield f"  {name}: {arms[name]['belief']['why']}"


def _availability(status: Body) -> Iterator[str]:
    for rest in status["resting"]:
        who = rest["name"] if rest["kind"] == "arm" else f"the {rest['kind']} {rest['name']}"
        how = f"rests until {rest['until']}" if rest["until"] else "gets one probe at a time"
        yield f"{who} {how} ({rest['reason']})"
    for pool in status["pools"]:
        if used := [f"{pool['used'][what]:,.0f} of {limit:,.0f} {what}" for what, limit in pool["allowed"].items()]:
            yield f"the pool {pool['name']} has used {' and '.join(used)}, until {pool['resets']}"
        for quota in pool["quotas"]:
            yield (
                f"the pool {pool['name']} has used {quota['used']:.0%} of its {quota['window']} quota, which leaves an"
                f" estimated {quota['sessions_left']:,.0f} sessions until {quota['resets']}"
            )
        if pool["prepaid"]:
            yield f"the pool {pool['name']} is prepaid, so its costs count toward no budget"


def _decay_line(status: Body) -> str:
    decay, days = status["decay"], status["memory_days"]
    if decay["scope"] == "none":
        return "no decay"
    rule = f"decay {decay['scope']} " + (f"{decay['rate']}" if "rate" in decay else f"(half-life {decay['half_life']})")
    if days is None:
        return rule
    who = "the busiest arm remembers" if decay["scope"] == "per-arm" else "it remembers"
    return f"{rule}:\n{who} about {days:,.{0 if days >= 10 else 1}f} days at today's traffic"


def _ungraded(status: Body) -> str:
    counts: dict[str, int] = {}
    for view in status["arms"].values():
        for reason, count in view["ungraded"].items():
            counts[reason] = counts.get(reason, 0) + count
    return "".join(f", {count:,} {reason}" for reason, count in sorted(counts.items()))
