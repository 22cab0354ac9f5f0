"""Says a summary's figures in a few plain lines."""

from collections.abc import Callable, Iterator

from selector.base.times import DAY
from selector.base.wording import command, counted, dollars, listed
from selector.health.exploration import enough_evidence
from selector.model.arms import Arm
from selector.model.state import State
from selector.operations.summary.records import Advice, Amount, ArmChange, Dollars, Saving, SummaryLine, Totals
from selector.operations.summary.savings import MIN_GRADES, MIN_TASKS, grades_lacking

_MAX_LINES = 3  # of one kind; --json has them all
_UNLIKE = 0.1  # a difference in the share of unknown costs that makes two sums of dollars unlike


def work_lines(now: Totals, before: Totals, seconds: float) -> Iterator[SummaryLine]:
    length = _length(seconds)
    yield SummaryLine("work", f"In the last {length}: {_work(now)}.")
    yield SummaryLine("work", f"In the {length} before: {_work(before)}.")
    if now.unrated:
        text = f"{counted(now.unrated, 'session')} from the harnesses' own logs can teach only cost, until rated."
        yield SummaryLine("work", text, command("rate"))
    shares = [each.dollars.unknown / each.sessions for each in (now, before) if each.sessions]
    if len(shares) == 2 and abs(shares[0] - shares[1]) >= _UNLIKE:
        text = (
            f"The dollars cannot be compared: {shares[0]:.0%} of sessions reported no cost, and {shares[1]:.0%} before."
        )
        yield SummaryLine("work", text)


def _length(seconds: float) -> str:
    """
    >>> _length(7 * DAY), _length(DAY), _length(5400), _length(100)
    ('7 days', '24 hours', '90 minutes', '100 seconds')
    """
    units = {"days": DAY, "hours": 3600.0, "minutes": 60.0}
    unit = next((name for name, size in units.items() if seconds >= 2 * size), "seconds")
    return f"{round(seconds / units.get(unit, 1.0), 1):,g} {unit}"


def _work(totals: Totals) -> str:
    if not totals.sessions:
        return "no sessions"
    text = (
        f"{totals.solved:,} of {counted(totals.tasks, 'task')} solved ({totals.solved / totals.tasks:.0%})"
        if totals.tasks
        else f"{counted(totals.sessions, 'session')} with no grade"
    )
    text += f", {_spending(totals.dollars)}"
    if totals.per_solved is not None:
        among = f" among the {totals.priced:,} with known costs" * (totals.priced < totals.tasks)
        text += f", or {dollars(totals.per_solved)} for each solved task{among}"
    if totals.unrated and totals.tasks:
        text += f"; {dollars(totals.unrated_dollars)} of it went on {counted(totals.unrated, 'unrated session')}"
    return text + f"; {totals.imported:,} of the sessions were imported" * bool(totals.imported)


def _spending(spent: Dollars) -> str:
    if spent.unknown and not spent.total:
        return f"at an unknown cost ({counted(spent.unknown, 'session')} reported none)"
    doubts = [
        f"{dollars(spent.estimated)} of it estimated" * bool(spent.estimated),
        f"{dollars(spent.prepaid)} of it prepaid" * bool(spent.prepaid),
        f"plus {counted(spent.unknown, 'session')} of unknown cost" * bool(spent.unknown),
    ]
    return f"for {dollars(spent.total)} ({', '.join(filter(None, doubts)) or 'none estimated or unknown'})"


def saving_lines(state: State, saving: Saving, spent: Dollars, is_default: bool) -> Iterator[SummaryLine]:
    if state.settings.kind != "one-of":
        yield SummaryLine("saved", "A many-of bandit has no single arm to compare with.")
        return
    if saving.tasks < MIN_TASKS:
        text = f"The data cannot tell: that takes {MIN_TASKS} picked and graded tasks, and there are {saving.tasks:,}."
        yield SummaryLine("saved", f"{text} Run more, or give a longer --since.")
        return
    arm, against = saving.against, f"Against always using {saving.against}{', the strongest arm' * is_default}"
    held, enough = state.arms[arm], max(round(enough_evidence(state)), MIN_GRADES)
    if saving.solved is None:
        text = f"{against}, the data cannot tell: it has too few recent grades. To find out, give it a trial."
        yield SummaryLine("saved", text, _trial(state, arm, enough + grades_lacking(state, arm)))
        return
    parts = [_tasks_solved(saving.solved)]
    if saving.dollars:
        among = f" on the {saving.priced:,} tasks with known costs" * (saving.priced < saving.tasks)
        parts.insert(0, _amount(saving.dollars, "{} saved", "{} more spent", dollars) + among)
    doubt = _estimated_shares(spent, held) if saving.dollars else ""
    yield SummaryLine("saved", f"{against}, net of exploring: {', and '.join(parts)}.{doubt}")
    if saving.dollars is None:
        whose = f"{arm} has reported too few costs" if held.costed < MIN_GRADES else "too few tasks have known costs"
        yield SummaryLine(
            "saved", f"The data cannot tell the dollars: {whose}. Post grades with --cost, or set [prices]."
        )
    if any(each and each.interval[0] < 0 < each.interval[1] for each in (saving.solved, saving.dollars)):
        # Twice the grades would narrow the interval by a third. An arm with very many needs more tasks instead.
        if held.evidence.weight < saving.tasks / 4:
            text = (
                f"Where a range spans 0, the data cannot tell which did better. More sessions of {arm} would narrow it."
            )
            yield SummaryLine("saved", text, _trial(state, arm, max(round(held.evidence.weight), enough)))
        else:
            yield SummaryLine(
                "saved", "Where a range spans 0, the data cannot tell which did better; a longer --since may."
            )


def _estimated_shares(spent: Dollars, arm: Arm) -> str:
    if not (spent.estimated or arm.estimated):
        return ""
    ours, theirs = spent.estimated / max(spent.total, 1e-9), arm.estimated / max(arm.spend, 1e-9)
    return f" {ours:.0%} of the dollars spent, and {theirs:.0%} of that arm's own, are estimated from tokens."


def _trial(state: State, arm: str, sessions: int) -> str:
    is_retired = arm not in state.settings.arms
    return command("arms", "restore", arm) if is_retired else command("explore", arm, "--sessions", sessions)


def _tasks_solved(amount: Amount) -> str:
    """
    >>> _tasks_solved(Amount(1.2, (-15, 17))), _tasks_solved(Amount(-3, (-3, -3)))
    ('about 1 more task solved (90% range: -15 to 17)', '3 fewer tasks solved')
    """
    solved = "task solved" if round(abs(amount.value)) == 1 else "tasks solved"
    return _amount(amount, f"{{}} more {solved}", f"{{}} fewer {solved}", lambda count: f"{count:,.0f}")


def _amount(amount: Amount, gain: str, loss: str, show: Callable[[float], str]) -> str:
    """
    >>> _amount(Amount(-4, (-9, 2)), "{} saved", "{} more spent", dollars)
    'about $4.00 more spent (90% range: -$2.00 to $9.00)'
    """
    sign = -1 if amount.value < 0 else 1
    text = (gain if sign > 0 else loss).format(show(abs(amount.value)))
    if amount.interval[0] == amount.interval[1]:
        return text
    low, high = (
        "-" * (each < 0 and show(-each) != show(0)) + show(abs(each))
        for each in sorted(sign * bound for bound in amount.interval)
    )
    return f"about {text} (90% range: {low} to {high})"


def change_lines(changes: list[ArmChange], has_picks: bool) -> Iterator[SummaryLine]:
    for what in ("grade", "traffic"):
        alike = [change for change in changes if change.what == what]
        yield from (SummaryLine("changed", _change(change)) for change in alike[:_MAX_LINES])
        if rest := alike[_MAX_LINES:]:
            yield SummaryLine("changed", f"The {what} of {listed(change.arm for change in rest)} changed too.")
    if not changes:
        traffic = ", and no big move of traffic" if has_picks else "; there are too few picks to compare the traffic"
        yield SummaryLine("changed", f"No change in an arm's grades stands out from the noise{traffic}.")


def _change(change: ArmChange) -> str:
    if change.what == "traffic":
        return f"{change.arm} went from {change.before:.0%} to {change.after:.0%} of the picks: {change.cause}."
    verdict, figures = (
        "better" if change.after > change.before else "worse",
        f"{change.before:.2f} to {change.after:.2f}",
    )
    since = f"in its {change.grades:,} grades since {change.since[:10]}"
    return f"{change.arm} got {verdict} on like tasks, from {figures} {since}."


def advice_lines(advice: list[Advice]) -> Iterator[SummaryLine]:
    for action, verdict in (("retire", "can be retired"), ("trial", "needs a trial")):
        alike = [each for each in advice if each.action == action]
        for each in alike[:_MAX_LINES]:
            yield SummaryLine("to do", f"{each.arm} {verdict}: {each.why}.", each.command)
        if rest := [each.arm for each in alike[_MAX_LINES:]]:
            together = command("arms", "retire", *rest) if action == "retire" else None
            yield SummaryLine("to do", f"The same goes for {listed(rest)}.", together)
    if not advice:
        yield SummaryLine("to do", "No arm can be retired, and none needs a trial.")
