"""Prints the arms that `init` proposes."""

from collections.abc import Sequence

import click

from selector.base.wording import counted, dollars
from selector.cli.tables import print_prose, print_table
from selector.discovery.leaderboards import leaderboards
from selector.discovery.proposal import Proposal, ProposedArm


def print_proposal(proposal: Proposal) -> None:
    print_prose(proposal.notes)
    print_arms(proposal.arms)


def print_arms(arms: Sequence[ProposedArm]) -> None:
    boards = {name: board for name, board in leaderboards().items() if any(name in each.scores for each in arms)}

    def row(number: int, each: ProposedArm) -> list[str]:
        why = f"in {counted(each.sessions, 'session')}" if each.origin == "logs" else each.origin
        price = f"{dollars(each.price.input)}/{dollars(each.price.output)}" if each.price else "unknown"
        scores = (f"{each.scores[name]:.0%}" if name in each.scores else "-" for name in boards)
        return [str(number), each.arm, why, price.replace(".00", ""), *scores]

    click.echo()
    headers = ["", "arm", "why", "price", *(board.heading for board in boards.values())]
    print_table(headers, (row(number, each) for number, each in enumerate(arms, 1)), left=3)
    legend = ["Prices are list prices for a million tokens, in/out."]
    legend += [f"{board.heading} is {board.title}, as of {board.date}." for board in boards.values()]
    if not boards:
        newest = max(board.date for board in leaderboards().values())
        legend.append(f"The published scores that come with selector end at {newest}, and have none of these models.")
    click.echo()
    print_prose([" ".join(legend)])
    click.echo()
