"""What `init` asks at a terminal. Ctrl-C and the end of input raise `click.Abort`."""

import os

import click

from selector.base.errors import Refused
from selector.base.validation import check_worth, quoted
from selector.cli.common import number
from selector.cli.init_view import print_arms
from selector.discovery.proposal import Proposal, ProposedArm, cheapest_first, describe
from selector.discovery.survey import check_launchable

_CHOICES = "Enter accepts; or type `drop 2 3`, `add HARNESS:MODEL` or `no`"


def ask_arms(proposal: Proposal) -> Proposal:
    """Let the user drop and add arms until they accept. Raises `Refused` if they decline."""
    arms = proposal.arms
    while True:
        answer = click.prompt(f"Use these arms? {_CHOICES}", default="", show_default=False)
        verb, *words = answer.replace(",", " ").split() or ["yes"]
        if verb.lower() in ("y", "yes") and not words:
            return Proposal(arms, proposal.notes)
        if verb.lower() in ("n", "no", "q", "quit") and not words:
            raise Refused("nothing was changed; to name the arms yourself, give --arm HARNESS:MODEL for each one")
        try:
            arms = _edited(arms, verb.lower(), words)
        except Refused as error:
            click.echo(f"  {error}")
        else:
            print_arms(arms)


def _edited(arms: list[ProposedArm], verb: str, words: list[str]) -> list[ProposedArm]:
    if verb not in ("add", "drop") or not words:
        raise Refused("that is none of the choices, so the arms are as they were")
    if verb == "add":
        for word in words:
            check_launchable(word, os.environ)
        new = [word for word in dict.fromkeys(words) if all(word != each.arm for each in arms)]
        return cheapest_first([*arms, *(describe(arm, "added") for arm in new)])
    named = {name: each.arm for place, each in enumerate(arms, 1) for name in (str(place), each.arm)}
    if unknown := [word for word in words if word not in named]:
        raise Refused(f"there is no arm {quoted(unknown[0])}; give a number from 1 to {len(arms)}")
    dropped = {named[word] for word in words}
    if len(dropped) == len(arms):
        raise Refused("that would leave no arm; add another first")
    return [each for each in arms if each.arm not in dropped]


def ask_worth() -> float | None:
    """Return the dollars that a solved task is worth, or None if cost is not to count."""
    click.echo("A stronger arm is picked when its better chance is worth its price. With 0, cost is ignored.")
    while True:
        answer = click.prompt("What is a solved task worth to you, in dollars?", default="20", prompt_suffix=" ")
        try:
            worth = number("worth", answer.strip().strip("$"))
            return check_worth("the worth", worth) if worth else None
        except Refused as error:
            click.echo(f"  {error}")
