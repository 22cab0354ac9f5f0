"""Tasks on the dashboard: what today's ladder is expected to do, and where recent tasks ended on theirs."""

from collections import Counter, defaultdict

from selector.base.names import Context
from selector.base.records import Record
from selector.engine.transaction import Transaction
from selector.health.window import Sample
from selector.model.events import Reset
from selector.model.plans import LadderPlan
from selector.operations.tasks import first_pick, has_ladders, usual_plan

Attempts = list[Sample]  # one task's, by rung


class RungTally(Record):
    """Of the `tasks` that reached a rung, those that it `solved`, and those that are `unsolved` and went no further.

    `arms` counts its attempts. They cost `spend` dollars, apart from the `uncosted` ones, and `spend_estimated` of that
    was estimated from token counts.
    """

    rung: int
    tasks: int
    solved: int
    unsolved: int
    arms: dict[str, int]
    spend: float
    spend_estimated: float
    uncosted: int


class TaskOverview(Record):
    """`ladders` is today's ladder cut off after each of its rungs, so the last is the whole of it.

    `single` has each arm's chance of solving a task in one attempt, and its expected cost, on the same terms.
    `rungs` covers the tasks among the recent grades that the audit reads.
    """

    ladders: list[LadderPlan]
    single: dict[str, tuple[float, float | None]]
    rungs: list[RungTally]


def recent_tasks(tx: Transaction, samples: list[Sample]) -> list[Attempts]:
    """Group the samples by task. A task is left out if the window, or a reset, may have cut off an attempt."""
    tasks = defaultdict[str, Attempts](list)
    for sample in samples:
        if sample.outcome.task:
            tasks[sample.outcome.task].append(sample)
    reset = next(tx.history.latest(tx.state.seq + 1, (Reset,)), None) if tasks else None
    ordered = (sorted(attempts, key=lambda each: each.outcome.rung) for attempts in tasks.values())
    return [
        each for each in ordered if each[0].outcome.rung == 1 and not (reset and each[0].credit.place.seq < reset.seq)
    ]


def task_overview(tx: Transaction, context: Context, tasks: list[Attempts]) -> TaskOverview | None:
    """Return None if the bandit is not used for tasks."""
    if not (tasks or has_ladders(tx.state)):
        return None
    fitting = [each for each in tasks if context.items() <= each[0].outcome.context.items()]
    rungs = _tally_rungs(fitting, tx.state.settings.ladder.solved)
    if (pick := first_pick(tx, context)) is None:
        return TaskOverview([], {}, rungs)
    assert pick.planner
    order = [step.arm for step in usual_plan(pick).steps]
    plans = {arm: pick.planner.plan([arm]) for arm in tx.state.settings.arms}
    ladders = [pick.planner.plan(order[: count + 1]) for count in range(len(order))]
    return TaskOverview(ladders, {arm: (plan.chance, plan.cost) for arm, plan in plans.items()}, rungs)


def _tally_rungs(tasks: list[Attempts], passing_grade: float) -> list[RungTally]:
    attempts, solved, unsolved = defaultdict[int, Attempts](list), Counter[int](), Counter[int]()
    for task in tasks:
        # An amendment can make an earlier attempt the winner. The later ones were still made, and paid for.
        for rung, attempt in enumerate(task, 1):
            attempts[rung].append(attempt)
        winner = next((rung for rung, each in enumerate(task, 1) if each.grade >= passing_grade), None)
        (solved if winner else unsolved)[winner or len(task)] += 1
    return [
        RungTally(
            rung=rung,
            tasks=len(made),
            solved=solved[rung],
            unsolved=unsolved[rung],
            arms=dict(Counter(each.arm for each in made).most_common()),
            spend=round(sum(each.outcome.cost or 0.0 for each in made), 6),
            spend_estimated=round(sum(each.outcome.cost or 0.0 for each in made if each.outcome.estimated), 6),
            uncosted=sum(each.outcome.cost is None for each in made),
        )
        for rung, made in sorted(attempts.items())
    ]
