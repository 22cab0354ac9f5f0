"""Policies in a world whose truth is known, so that regret can be counted."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from selector.base.wording import counted
from selector.lab import plots
from selector.lab.comparison import Runs, estimate_of, standings, verdict
from selector.lab.feedback import Feedback, Lag
from selector.lab.logs import Log
from selector.lab.player import Player, Run, check_rounds, dice
from selector.lab.policies import Maker, Named, faults_of, makers
from selector.lab.policies.live import Live
from selector.lab.reports import Column, Report
from selector.lab.worlds import Coins, Tasks, World

_DOZEN = [round(0.6 - 0.03 * n, 2) for n in range(12)]


def simulate(
    world: Log | Sequence[float] | None = None,
    policies: Iterable[Named] = (),
    *,
    rounds: int = 2000,
    feedback: Feedback | None = None,
    runs: Runs | None = None,
) -> Report:
    """Compare the regret of policies in a simulated environment whose true means are known.

    Args:
        world: The environment. With a log of per-task outcomes, each round draws one of the tasks that every arm has
            tried. A sequence of numbers gives the pass rates of synthetic Bernoulli arms. The default is 12 such arms,
            from 0.6 down in steps of 0.03.
        policies: The policies to compare, in the forms that `replay` accepts. The default is every built-in policy.
        rounds: The number of sessions in each run.
        feedback: How grades are delayed or lost. By default they arrive immediately.
        runs: The seeds and the parallelism. The default is 10 seeds.

    Returns:
        A report with one row for each policy, lowest regret first. Regret is measured against always using the arm with
        the highest mean.

    Raises:
        Refused: An argument is invalid, no task was tried by every arm, or a policy chooses an invalid arm.
    """
    feedback, runs = feedback or Feedback(), runs or Runs()
    made = Tasks(world) if isinstance(world, Log) else Coins(_DOZEN if world is None else world)
    best = int(np.argmax(made.means))
    lag, top = Lag(feedback, made.arms, best), made.means[best]
    trial = partial(play, made, check_rounds(rounds), lag, best)
    played = runs.of({name: partial(trial, make) for name, make in makers(policies, lag.seconds).items()})
    behind = standings({name: [run.total for run in some] for name, some in played.items()}, lower_is_better=True)
    rows = []
    for name, gap in behind.items():
        regret = estimate_of([run.total for run in played[name]])
        rows.append(
            {
                "policy": name,
                "regret": regret.mean,
                "interval": regret.interval,
                "mean_reward": top - regret.mean / rounds,
                "best_arm_share": np.mean([run.picks[best] / rounds for run in played[name]]),
                "steps_per_round": 1.0,
                "behind": gap.mean,
                "behind_interval": gap.interval,
            }
        )
    notes = list(world.notes) if isinstance(world, Log) else []
    if isinstance(made, Tasks) and made.left_out:
        notes.append(f"{counted(made.left_out, 'task')} that not every arm has tried left out.")
    lines = {name: (played[name][0].marks, np.array([run.curve for run in played[name]])) for name in behind}
    return Report(
        f"{counted(rounds, 'session')} on {counted(len(made.arms), 'arm')}, {counted(runs.seeds, 'seed')};"
        f" delay: {feedback}",
        rows,
        [
            *verdict(behind),
            f"Regret is the grade lost against always using {made.arms[best]}, whose mean is {top:.3f}.",
        ],
        notes,
        {"rounds": rounds, "best_arm": made.arms[best], "feedback": str(feedback), "seeds": runs.seeds},
        (
            Column("policy", "policy"),
            Column("regret", "regret", ",.1f"),
            Column("interval", "95% interval", ",.1f"),
            Column("mean_reward", "reward", ".3f"),
            Column("best_arm_share", "on best", ".0%"),
        ),
        partial(plots.curves, lines=lines, x_label="session", y_label="regret"),
    )


def play(world: World, rounds: int, lag: Lag, against: int | None, make: Maker, seed: int) -> Run:
    """The score is what the arm that ran is truly worth, or with `against`, how far that falls short of that arm."""
    with faults_of(make):
        player = Player(make(world.arms, rounds, dice(seed, "policy")), lag, dice(seed, "feedback"))
        luck, offered = dice(seed, "luck"), None
        for context, grades, means, retired in world.rounds(rounds, dice(seed, "world")):
            if (len(means), retired) != offered and isinstance(player.policy, Live):
                player.policy.offer(*(offered := (len(means), retired)))
            arm = player.choice(context)
            score = means[arm] if against is None else means[against] - means[arm]
            player.play(arm, grades[arm][int(luck.random() * len(grades[arm]))], context, score)
    return player.run(rounds)
