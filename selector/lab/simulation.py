"""Simulate policies in an environment with known means, and measure their regret."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from selector.base.wording import counted
from selector.lab import plots
from selector.lab.comparison import Runs, estimate_of, standings, verdict
from selector.lab.feedback import Feedback, Lag
from selector.lab.logs import Log
from selector.lab.player import Player, Run, check_rounds, random_stream
from selector.lab.policies import Maker, Named, makers, policy_errors
from selector.lab.policies.live import Live
from selector.lab.reports import Column, Report
from selector.lab.worlds import BernoulliArms, Tasks, World

_DEFAULT_MEANS = [round(0.6 - 0.03 * n, 2) for n in range(12)]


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
    environment = Tasks(world) if isinstance(world, Log) else BernoulliArms(_DEFAULT_MEANS if world is None else world)
    best = int(np.argmax(environment.means))
    lag, best_mean = Lag(feedback, environment.arms, best), environment.means[best]
    trial = partial(play, environment, check_rounds(rounds), lag, best)
    played = runs.of({name: partial(trial, make) for name, make in makers(policies, lag.seconds).items()})
    behind = standings(
        {name: [run.total for run in policy_runs] for name, policy_runs in played.items()}, lower_is_better=True
    )
    rows = []
    for name, gap in behind.items():
        regret = estimate_of([run.total for run in played[name]])
        rows.append(
            {
                "policy": name,
                "regret": regret.mean,
                "interval": regret.interval,
                "mean_reward": best_mean - regret.mean / rounds,
                "best_arm_share": np.mean([run.picks[best] / rounds for run in played[name]]),
                "steps_per_round": 1.0,
                "behind": gap.mean,
                "behind_interval": gap.interval,
            }
        )
    notes = list(world.notes) if isinstance(world, Log) else []
    if isinstance(environment, Tasks) and environment.left_out:
        notes.append(f"{counted(environment.left_out, 'task')} that not every arm has tried left out.")
    lines = {name: (played[name][0].marks, np.array([run.curve for run in played[name]])) for name in behind}
    return Report(
        f"{counted(rounds, 'session')} on {counted(len(environment.arms), 'arm')}, {counted(runs.seeds, 'seed')};"
        f" delay: {feedback}",
        rows,
        [
            *verdict(behind),
            f"Regret is the grade lost against always using {environment.arms[best]}, whose mean is {best_mean:.3f}.",
        ],
        notes,
        {"rounds": rounds, "best_arm": environment.arms[best], "feedback": str(feedback), "seeds": runs.seeds},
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
    """Run one policy on one seed.

    Each round scores the true mean of the chosen arm, or if `against` is given, the regret relative to that arm.
    """
    with policy_errors(make):
        player = Player(make(world.arms, rounds, random_stream(seed, "policy")), lag, random_stream(seed, "feedback"))
        reward_rng, offered = random_stream(seed, "luck"), None
        for context, grades, means, retired in world.rounds(rounds, random_stream(seed, "world")):
            if (len(means), retired) != offered and isinstance(player.policy, Live):
                player.policy.offer(*(offered := (len(means), retired)))
            arm = player.choice(context)
            score = means[arm] if against is None else means[against] - means[arm]
            player.play(arm, grades[arm][int(reward_rng.random() * len(grades[arm]))], context, score)
    return player.run(rounds)
