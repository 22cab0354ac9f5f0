"""`selector select`, `reward`, `observe` and `void`: start and end one session."""

from collections.abc import Callable

import click

from selector.base.errors import Refused
from selector.base.variables import github_env, variables_of
from selector.cli.common import (
    Body,
    F,
    Target,
    arm_option,
    command,
    complete_arm,
    context_option,
    number,
    number_option,
)

_REASONS = ("rate-limit", "auth", "crash", "not-run", "cancelled", "bad-grade", "denied")
# Makes a grade of -1 fail as an invalid grade, not as an unknown option.
_NEGATIVE_NUMBERS = {"ignore_unknown_options": True}


def _named_numbers(noun: str, meaning: str, example: str) -> Callable[[F], F]:
    def read(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, float] | None:
        numbers: dict[str, float] = {}
        for name, equals, text in (each.partition("=") for each in texts):
            if not equals or numbers.setdefault(name, number(f"{noun} {name}", text)) != float(text):
                raise Refused(f"give the {noun} {name[:40]!r} once, as NAME=NUMBER, such as {example}")
        return numbers or None

    text = f"{meaning}, such as {example}. Can be repeated."
    return click.option(f"--{noun}", f"{noun}s", multiple=True, metavar="NAME=NUMBER", callback=read, help=text)


_metrics = _named_numbers("metric", "Another measurement", "duration=310")


@command("select")
@click.option("--id", metavar="ID", help="Your own id for the session. Repeating it returns the same arm.")
@context_option("An attribute of the task, such as category=code. Can be repeated.")
@arm_option("--only", help="Pick only this arm, or the arms of this harness or pool. Can be repeated.")
@arm_option("--exclude", help="Do not pick this arm, harness or pool. Can be repeated.")
@click.option("--count", type=int, metavar="N", help="Pick N arms. Needs a many-of bandit, whose sessions use several.")
@click.option(
    "--shell",
    is_flag=True,
    help="Print code for eval that sets SELECTOR_ID, _ARM, _HARNESS, _MODEL, _EFFORT, _ARMS, _TASK, _RUNG and _CAP.",
)
@click.option("--github-env", is_flag=True, help='Print the same variables as NAME=value, for >> "$GITHUB_ENV".')
@click.option("--force-explore", is_flag=True, help="Give this session to an under-explored or stale arm.")
@click.option(
    "--task", metavar="ID", help="Make this the next attempt at a task. Exits with 3 once the task is settled."
)
@click.option("--ladder", "rungs", type=int, metavar="N", help="The most graded attempts at the task [ladder.rungs].")
def select_command(target: Target, only: tuple[str, ...], shell: bool, github_env: bool, **fields: object) -> None:
    """Pick the arm for a session that you launch yourself."""
    forms = [
        flag for flag, given in (("--shell", shell), ("--github-env", github_env), ("--json", target.json)) if given
    ]
    if len(forms) > 1:
        raise Refused(f"{forms[0]} and {forms[1]} both say how to print the decision; keep one")
    decision = target.change("select", only=only or None, **fields)
    target.show(decision, _print_exports if shell else _print_github_env if github_env else _print_decision)


@command("reward", context_settings=_NEGATIVE_NUMBERS)
@click.argument("session_id", metavar="ID")
@click.argument("words", metavar="[GRADE]", nargs=-1)
@_named_numbers("signal", "A part of the grade that [grade] weighs", "review=0.5")
@number_option("--cost", "USD", "What the session cost.")
@arm_option("--ran", help="The arm that really ran, if it was not the one picked.")
@context_option("Correct an attribute of the task. An empty value removes it.")
@click.option("--amend", is_flag=True, help="Replace the session's grade, or grade a session that was voided.")
@_metrics
def reward_command(target: Target, session_id: str, words: tuple[str, ...], **fields: object) -> None:
    """Grade a session, from 0 to 1.

    In a many-of bandit, give one GRADE for all its arms, or ARM=GRADE for each. With --signal or --amend, ID may be a
    task's, which stands for its winning attempt.
    """
    if not (words or fields["signals"]):
        raise Refused("no grade was given; add a GRADE from 0 to 1, or --signal NAME=NUMBER")
    extra, grade = _arms_and_grade(words) if words else ([], None)
    if extra:
        raise Refused(f"reward takes an id and one grade, and {extra[0][:40]!r} is one word too many")
    receipt = target.change("reward", id=session_id, grade=grade, **fields)
    target.show(receipt, print_receipt)


@command("observe", context_settings=_NEGATIVE_NUMBERS)
@click.argument("words", metavar="ARM... GRADE", nargs=-1, required=True, shell_complete=complete_arm)
@click.option("--id", "session_id", metavar="ID", help="Your own id for the session, so that a repeat counts once.")
@context_option("An attribute of the task, such as category=code. Can be repeated.")
@number_option("--cost", "USD", "What the session cost.")
@_metrics
def observe_command(target: Target, words: tuple[str, ...], session_id: str | None, **fields: object) -> None:
    """Grade a session that the selector did not pick.

    In a many-of bandit, name the arms that were active together and one GRADE, or give ARM=GRADE for each.
    """
    arms, grade = _arms_and_grade(words)
    receipt = target.change("observe", arms=arms, grade=grade, id=session_id, **fields)
    target.show(receipt, print_receipt)


@command("void")
@click.argument("session_id", metavar="ID")
@click.option("--reason", required=True, type=click.Choice(_REASONS), help="Why there is no grade.")
@click.option("--amend", is_flag=True, help="Retract the grade that the session already has.")
@click.option(
    "--for", "--until", "until", metavar="TIME", help="Pause what failed, for a duration such as 2h or until a time."
)
def void_command(target: Target, session_id: str, **fields: object) -> None:
    """End a session without a grade, so that it does not count for or against its arm.

    With --for or --until, a rate limit pauses the arm's pool (the arms that share its quota), an auth failure or a
    denial pauses its harness, and a crash pauses the arm. Otherwise they are paused only after repeated failures.
    """
    target.show(target.change("void", id=session_id, **fields), print_receipt)


def _arms_and_grade(words: tuple[str, ...]) -> tuple[list[str], float | dict[str, float]]:
    for word in words:
        if word.startswith("--"):
            _refuse_option(word.partition("=")[0])
    if not all("=" in word for word in words):
        return list(words[:-1]), number("grade", words[-1])
    grades = {arm: number("grade", grade) for arm, _, grade in (word.rpartition("=") for word in words)}
    if len(grades) < len(words):
        raise Refused("one arm is graded twice; keep one grade for it")
    return [], grades


def _refuse_option(name: str) -> None:
    from selector.base.validation import quoted, suggest

    options = [option for param in click.get_current_context().command.params for option in param.opts]
    raise Refused(f"there is no option {quoted(name)}{suggest(name, (o for o in options if o.startswith('--')))}")


def _print_decision(decision: Body) -> None:
    lines = [("arm", arm) for arm in decision["arms"]] + [("id", decision["id"]), ("why", decision["reason"])]
    if plan := decision.get("plan"):
        lines += [("rung", decision["rung"]), ("plan", plan["text"])]
    click.echo("\n".join(f"{label:4} {value}" for label, value in lines))


def _print_exports(decision: Body) -> None:
    quoted = {name: value.replace("'", "'\\''") for name, value in variables_of(decision).items()}
    click.echo("export " + " ".join(f"{name}='{value}'" for name, value in quoted.items()))


def _print_github_env(decision: Body) -> None:
    click.echo(github_env(variables_of(decision)).encode(), nl=False)  # the runner reads UTF-8, whatever the locale


def print_receipt(receipt: Body) -> None:
    result = receipt["result"]
    click.echo(f"{receipt['id']}: {'already on the record, and counted once' if result == 'unchanged' else result}")
    if signals := receipt.get("signals"):
        grade = "no grade yet" if receipt["grade"] is None else f"grade {receipt['grade']:.3g}"
        click.echo(f"  {grade}, from {', '.join(f'{name}={value:g}' for name, value in signals.items())}")
    for arm, shift in receipt["arms"].items():
        before, after = shift["before"], shift["after"]
        if before != after:
            click.echo(f"  {arm}: mean {before['mean']:.3f} -> {after['mean']:.3f}, evidence {after['evidence']:.1f}")
    for rest in receipt["resting"]:
        click.echo(f"  {rest}")
