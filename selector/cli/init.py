"""`selector init`, which creates a bandit from the arms that it is given, or from those that it proposes."""

import os
import sys
from typing import TYPE_CHECKING

import click

from selector.base.errors import Refused
from selector.cli.common import Body, Target, command, number_option
from selector.cli.decay import SCOPE_HELP, SCOPES, half_life_option, rate_option

if TYPE_CHECKING:
    from selector.discovery.proposal import Proposal

_ARM_FORM = "selector init --arm HARNESS:MODEL --arm HARNESS:MODEL"
_FIRST_RUN = 'selector run --prompt "Fix the failing test" --check "pytest -q"'
_PERMISSIONS = '  permissions = "edit": a harness may change the working folder, and run commands in a sandbox only.'
_NO_SANDBOX = ("gemini", "opencode", "aider")
_GPTME_EDITS = "    gptme has no limit on where it edits: it can write outside the folder."
_TRANSCRIPTS = '  keep_transcripts = "30d": older transcripts are deleted.'


class NotAccepted(Refused):
    """No bandit was made. Under --json, the problem also holds what was proposed."""

    def __init__(self, message: str, proposal: "Proposal") -> None:
        super().__init__(message)
        self.proposal = proposal

    def problem(self) -> dict[str, object]:
        return super().problem() | _as_json(self.proposal)


@command("init")
@click.option(
    "--arm",
    "arms",
    multiple=True,
    metavar="ARM",
    help="A choice for the bandit, as HARNESS:MODEL. Repeat it for each one.",
)
@click.option("--yes", "-y", is_flag=True, help="Accept the proposed arms without asking.")
@click.option(
    "--kind", type=click.Choice(("one-of", "many-of")), help="Whether each session uses one arm [default] or several."
)
@click.option(
    "--policy", metavar="POLICY", help="The algorithm that picks arms: pooled [default], thompson or top-two."
)
@number_option("--worth", "USD", "What a solved task is worth, such as 20. Without it, cost does not sway the picks.")
@click.option("--decay", "scope", type=SCOPES, help=f"{SCOPE_HELP} [per-arm for one-of, global for many-of]")
@rate_option
@half_life_option
def init_command(
    target: Target,
    arms: tuple[str, ...],
    yes: bool,
    kind: str | None,
    policy: str | None,
    worth: float | None,
    **decay: object,
) -> None:
    """Create a bandit with the arms to choose from.

    With no --arm, it proposes arms from the harnesses on the PATH and the models in their recent logs, and adds
    published scores for the models that it knows. It starts no harness, and writes nothing until you accept.
    """
    from selector.base.validation import check_worth
    from selector.service.creation import init

    if worth is not None:
        check_worth("--worth", worth)
    options = _given(kind=kind, policy=policy, decay=_given(**decay))
    if not arms:
        _init_from_proposal(target, options, worth, yes)
        return
    folder = init(target.local_root("init"), target.name, _written(list(arms), options, worth))
    target.did("The bandit was made")
    lines = [
        _worth_line(worth),
        _PERMISSIONS,
        "    gemini, opencode and aider have no sandbox, so they run no commands.",
        _GPTME_EDITS,
        _TRANSCRIPTS,
        f"To run a session: {_FIRST_RUN}",
        "  With --ladder 3, it tries up to three arms, until one passes the check.",
        'Or, before a session of your own: eval "$(selector select --shell)"',
        'After grading it: selector reward "$SELECTOR_ID" GRADE',
    ]
    target.show(target.read("status"), lambda status: _welcome(status, folder, lines))


def _init_from_proposal(target: Target, options: Body, worth: float | None, yes: bool) -> None:
    from selector.cli.init_questions import ask_arms, ask_worth
    from selector.cli.init_view import print_proposal
    from selector.discovery.leaderboards import leaderboards, published_for
    from selector.service.creation import check_new, init

    root = target.local_root("init")
    if options.get("kind") == "many-of":
        raise Refused("only the arms of a one-of bandit are proposed; name those of a many-of bandit with --arm")
    check_new(root, target.name, options)
    proposal, has_logs = _find(target)
    if not target.json:
        print_proposal(proposal)
    if not yes:
        if target.json or not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)):
            raise NotAccepted("nothing was changed; accept these arms with --yes, or name others with --arm", proposal)
        proposal = ask_arms(proposal)
        worth = ask_worth() if worth is None else worth
    arms = [each.arm for each in proposal.arms]
    published = published_for(arms)
    credits = {name: leaderboards()[name].credit for name in published}
    folder = init(root, target.name, _written(arms, options, worth) | _given(published=published or None), credits)
    target.did("The bandit was made")
    lines = [*_settings_lines(proposal, worth), "", *_next_steps(target, has_logs)]
    target.show(target.read("status") | _as_json(proposal), lambda status: _welcome(status, folder, lines))


def _find(target: Target) -> tuple["Proposal", bool]:
    """Return a proposal with at least one arm, and whether any harness has logs."""
    from selector.cli.progress import progress_bar
    from selector.discovery.proposal import propose
    from selector.discovery.survey import survey

    with progress_bar() as progress:
        sightings = survey(os.environ, progress)
    for warning in (warning for each in sightings for warning in each.warnings):
        target.warn(warning)
    proposal = propose(sightings, [name for name, value in os.environ.items() if value.strip()])
    if proposal.arms:
        return proposal, any(each.has_logs for each in sightings)
    cause = "there are no arms to propose."
    if not any(each.installed for each in sightings):
        cause = f"no harness is on the PATH; install one of {', '.join(sorted(each.program for each in sightings))}."
    raise NotAccepted(" ".join([cause, *proposal.notes, f"To name the arms yourself: {_ARM_FORM}"]), proposal)


def _written(arms: list[str], options: Body, worth: float | None) -> Body:
    launching = {"permissions": "edit", "keep_transcripts": "30d"}
    return {"arms": arms} | options | _given(cost_weight=_cost_weight(worth) if worth else None) | launching


def _cost_weight(worth: float) -> float:
    return float(f"{1 / worth:.4g}")


def _welcome(status: Body, folder: os.PathLike[str], lines: list[str]) -> None:
    click.echo(f"Made a {status['kind']} bandit in {folder}. Its settings are in selector.toml there.")
    click.echo("\n".join(lines))


def _worth_line(worth: float | None) -> str:
    if worth:
        return f"  cost_weight = {_cost_weight(worth)}: a solved task is worth ${worth:,g}."
    return "  Cost does not sway the picks. If a solved task is worth $20, add cost_weight = 0.05."


def _settings_lines(proposal: "Proposal", worth: float | None) -> list[str]:
    """Describe what was written, with only the cautions that apply to these arms."""
    harnesses = {each.arm.partition(":")[0] for each in proposal.arms}
    lines = [_worth_line(worth)]
    if scored := sum(bool(each.scores) for each in proposal.arms):
        lines.append(f"  [published] has scores for {scored} of the {len(proposal.arms)} arms.")
    lines.append(_PERMISSIONS)
    if unboxed := [harness for harness in _NO_SANDBOX if harness in harnesses]:
        lines.append(f"    With no sandbox, and so no commands: {', '.join(unboxed)}.")
    return [*lines, *[_GPTME_EDITS] * ("gptme" in harnesses), _TRANSCRIPTS]


def _next_steps(target: Target, has_logs: bool) -> list[str]:
    steps = {"See each arm's command, at no cost": "selector run --dry-run --prompt test"}
    if has_logs:
        steps["Learn costs from your logs"] = "selector import --local"
    steps["Run a first task"] = _FIRST_RUN
    return [f"{purpose}: {target.addressed(line)}" for purpose, line in steps.items()]


def _as_json(proposal: "Proposal") -> Body:
    import msgspec

    return {"proposal": msgspec.to_builtins(proposal)}


def _given(**values: object) -> Body:
    return {key: value for key, value in values.items() if value is not None}
