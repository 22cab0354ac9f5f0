"""Compare policies on a log, under one feedback condition or a grid of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, get_args

import numpy as np

from selector.base.errors import Refused
from selector.base.validation import quoted, suggest
from selector.base.wording import counted, listed
from selector.lab import plots
from selector.lab.comparison import Runs, estimate_of, standings, verdict, widened
from selector.lab.feedback import Feedback, Lag
from selector.lab.logs import Log
from selector.lab.player import MAX_ROUNDS, Player, Run, check_rounds, random_stream
from selector.lab.policies import Maker, Named, makers, policy_errors
from selector.lab.replay import per_arm, queue, rejection
from selector.lab.reports import Column, Report, Row
from selector.policies.base import Floats

Method = Literal["per-arm", "queue", "rejection"]

_DEFAULT_ROUNDS = 5000
_MIN_GRADES_PER_ARM = 10  # on average; below this, the report warns
_MAX_STEP_RATIO = 1.5  # warn above this multiple of the steps per round of instant feedback on a uniform log
_GRID = (
    Feedback(),
    Feedback({"": "fixed:100"}),
    Feedback({"": "geometric:100"}),
    Feedback({"": "pareto:0.5"}),
    Feedback({"pass": "geometric:500"}),
    Feedback({"fail": "geometric:500"}),
    Feedback(losses={"best": 0.5}),
    Feedback(losses={"best": 0.9}),
)


@dataclass(frozen=True)
class _Replay:
    log: Log
    method: Method
    rounds: int
    lag: Lag
    max_steps: int | None
    shuffle: bool

    def __call__(self, make: Maker, seed: int) -> Run:
        with policy_errors(make):
            return self._play(make, seed)

    def _play(self, make: Maker, seed: int) -> Run:
        log = self.log.shuffled(random_stream(seed, "order")) if self.shuffle else self.log
        horizon = max(min(self.rounds, len(log) // len(log.arms)), 1) if self.method == "rejection" else self.rounds
        policy, delays = make(log.arms, horizon, random_stream(seed, "policy")), random_stream(seed, "feedback")
        if self.method == "queue":
            player = Player(policy, Lag(Feedback(), log.arms, 0), delays)
            return queue.play(log, player, self.rounds, self.lag, self.max_steps, delays)
        player = Player(policy, self.lag, delays)
        if self.method == "rejection":
            return rejection.play(
                log, player, self.rounds, rejection.keep_probabilities(log), random_stream(seed, "thinning")
            )
        return per_arm.play(log, player, self.rounds)


def replay(
    log: Log,
    policies: Iterable[Named] = (),
    *,
    method: Method = "per-arm",
    rounds: int | None = None,
    feedback: Feedback | None = None,
    max_steps: int | None = None,
    shuffle: bool = False,
    runs: Runs | None = None,
) -> Report:
    """Compare policies by replaying a log against each of them.

    Args:
        log: The sessions to replay.
        policies: The policies to compare. Each is a subclass of `Policy` or a name: `pooled`, `thompson` or `top-two`,
            optionally with a decay as in `pooled:global=0.99`; `uniform`, `epsilon-greedy[:EPSILON]`, `ucb1`, `se`,
            `pse` or `opse`; or `FILE.py:CLASS`. The default is every built-in policy.
        method: `per-arm` serves the chosen arm's next logged reward, so every decision counts. `queue` counts a round
            only when feedback arrives for the arm that the policy is choosing. `rejection` makes one pass and keeps the
            events on which the policy chooses the logged arm. Only `rejection` uses contexts.
        rounds: The number of rounds in each run. The default is the length of the log, up to 5,000, or for `rejection`,
            as many as match.
        feedback: How grades are delayed or lost. By default they arrive immediately.
        max_steps: For the `queue` method, the number of steps after which a run is reported as stalled.
        shuffle: Whether each seed replays the events in its own random order.
        runs: The seeds and the parallelism. The default is 10 seeds.

    Returns:
        A report with one row for each policy, highest mean reward first. Policies that stalled come last.

    Raises:
        Refused: An argument is invalid, a policy chooses an invalid arm, or the method is `rejection` and the log is
            not random enough for it.
    """
    feedback, runs = feedback or Feedback(), runs or Runs()
    if max_steps is not None and method != "queue":
        raise Refused(f"a step limit applies only to the queue replay, since {method} always ends; use --method queue")
    setup = _setup(log, method, rounds, feedback, max_steps, shuffle)
    played = runs.of({name: partial(setup, make) for name, make in makers(policies, setup.lag.seconds).items()})
    finished = {
        name: policy_runs for name, policy_runs in played.items() if not any(run.stalled for run in policy_runs)
    }
    behind = standings({name: [run.mean for run in policy_runs] for name, policy_runs in finished.items()})
    for name, gap in behind.items():
        error = _log_error(setup.log, finished[next(iter(behind))], finished[name])
        behind[name] = widened(gap, error, len(behind) - 1)
    rows = [
        _row(setup, name, played[name])
        | {"behind": behind[name].mean if name in behind else None}
        | {"behind_interval": behind[name].interval if name in behind else None}
        for name in {**behind, **played}
    ]
    best = log.arms[log.best]
    return Report(
        f"{method} replay of {counted(len(setup.log), 'event')}, {counted(runs.seeds, 'seed')}; delay: {feedback}",
        rows,
        [*verdict(behind), f"The best arm of the log is {best}."],
        [*_notes(setup), *_warnings(rows)],
        {"method": method, "events": len(setup.log), "best_arm": best, "feedback": str(feedback), "seeds": runs.seeds},
        (
            Column("policy", "policy"),
            Column("status", "status"),
            Column("mean_reward", "reward", ".4f"),
            Column("interval", "95% interval", ".3f"),
            Column("best_arm_share", "on best", ".0%"),
            Column("rounds", "rounds", ",.0f"),
            Column("steps_per_round", "steps/round", ",.1f"),
        ),
        partial(
            plots.curves,
            lines=_curves({name: played[name] for name in behind}),
            x_label="round",
            y_label="mean reward so far",
        ),
    )


def grid(
    log: Log,
    policies: Iterable[Named] = (),
    *,
    methods: Sequence[Method] = ("queue", "per-arm"),
    conditions: Sequence[Feedback] = (),
    every: str = Feedback.every,
    rounds: int | None = None,
    max_steps: int | None = None,
    shuffle: bool = False,
    runs: Runs | None = None,
) -> Report:
    """Replay a log for every combination of policy, feedback condition and replay method.

    Args:
        log: The sessions to replay.
        policies: The policies to compare, in the forms that `replay` accepts. The default is `pooled`, `thompson`,
            `epsilon-greedy`, `ucb1` and `opse`.
        methods: The replay methods, as described under `replay`.
        conditions: The kinds of delayed or lost feedback. The default is immediate feedback and seven common kinds.
        every: The time from one step to the next in the default conditions. It is ignored if `conditions` is given.
        rounds: The number of rounds in each run, with the same default as in `replay`.
        max_steps: For the `queue` method, the number of steps after which a run is reported as stalled.
        shuffle: Whether each seed replays the events in its own random order.
        runs: The seeds and the parallelism. The default is 10 seeds.

    Returns:
        A report with one row for each combination. Its plot is a heat map of the share of rounds on the best arm.

    Raises:
        Refused: An argument is invalid, a policy chooses an invalid arm, or a method is `rejection` and the log is not
            random enough for it.
    """
    runs, policies = runs or Runs(), [policies] if isinstance(policies, str) else list(policies)
    policies = policies or ["pooled", "thompson", "epsilon-greedy", "ucb1", "opse"]
    feedbacks = {str(each): each for each in conditions or (replace(default, every=every) for default in _GRID)}
    setups = {
        (method, condition): _setup(log, method, rounds, feedback, max_steps, shuffle)
        for method in methods
        for condition, feedback in feedbacks.items()
    }
    trials = {
        (*cell, name): partial(setup, make)
        for cell, setup in setups.items()
        for name, make in makers(policies, setup.lag.seconds).items()
    }
    rows = [
        {"method": method, "feedback": condition} | _row(setups[method, condition], name, played)
        for (method, condition, name), played in runs.of(trials).items()
    ]
    names = list(dict.fromkeys(row["policy"] for row in rows))
    shares = np.array([row["best_arm_share"] if row["status"] == "finished" else np.nan for row in rows])
    panels = dict(
        zip(dict.fromkeys(methods), shares.reshape(-1, len(feedbacks), len(names)).transpose(0, 2, 1), strict=True)
    )
    warned = sum(bool(row["warnings"]) for row in rows)
    return Report(
        f"Share of rounds on the best arm ({log.arms[log.best]}) by delay, {counted(runs.seeds, 'seed')}",
        rows,
        [],
        [*_log_notes(log), *[f"{warned} of these results come with warnings, which --json lists."] * bool(warned)],
        {"events": len(log), "best_arm": log.arms[log.best], "seeds": runs.seeds},
        (
            Column("method", "method"),
            Column("feedback", "delay"),
            Column("policy", "policy"),
            Column("status", "status"),
            Column("mean_reward", "reward", ".3f"),
            Column("best_arm_share", "on best", ".0%"),
            Column("steps_per_round", "steps/round", ",.1f"),
        ),
        partial(plots.heat_maps, panels=panels, rows=names, columns=list(feedbacks)),
    )


def _setup(
    log: Log, method: Method, rounds: int | None, feedback: Feedback, max_steps: int | None, shuffle: bool
) -> _Replay:
    if method not in get_args(Method):
        raise Refused(f"there is no method {quoted(method)}{suggest(method, get_args(Method))}")
    if max_steps is not None and max_steps < 1:
        raise Refused(f"a limit of {max_steps} steps is out of range; give 1 or more")
    default = MAX_ROUNDS if method == "rejection" else min(len(log), _DEFAULT_ROUNDS)
    lag, usable = Lag(feedback, log.arms, log.best), rejection.checked(log, shuffle) if method == "rejection" else log
    return _Replay(usable, method, check_rounds(default if rounds is None else rounds), lag, max_steps, shuffle)


def _row(setup: _Replay, name: str, played: list[Run]) -> Row:
    """Summarise one policy's runs. A stalled run contributes the rounds that it did play."""
    log, stalls = setup.log, [run.stalled for run in played if run.stalled]
    rounds, steps = sum(run.rounds for run in played), sum(run.steps for run in played)
    scored = [run for run in played if run.rounds]
    reward = widened(estimate_of([run.mean for run in scored]), _log_error(log, scored)) if scored else None
    shares = (
        np.mean([np.divide(run.picks, run.rounds) for run in scored], axis=0) if scored else np.zeros(len(log.arms))
    )
    ran_out = per_arm.ran_out(log, played) if setup.method == "per-arm" else {}
    warnings = [f"stalled in {len(stalls)} of {counted(len(played), 'run')}: {stalls[0]}."] if stalls else []
    if rounds and not stalls and steps / rounds > _MAX_STEP_RATIO * len(log.arms):
        warnings.append(
            f"it took {steps / rounds:,.0f} steps a round, where instant feedback on a uniform log takes"
            f" {len(log.arms)}. The replay dropped most of what it chose, and so drives this result; compare per-arm."
        )
    if ran_out:
        reused = listed((f"{arm} ({passes:.1f} passes)" for arm, passes in ran_out.items()), most=2)
        warnings.append(f"the events ran out, and were served again, for {reused}.")
    return {
        "policy": name,
        "status": "stalled" if stalls else "finished",
        "mean_reward": reward and reward.mean,
        "interval": reward and reward.interval and np.clip(reward.interval, 0, 1).tolist(),
        "best_arm_share": shares[log.best],
        "rounds": rounds / len(played),
        "steps": steps / len(played),
        "steps_per_round": steps / rounds if rounds else None,
        "shares": dict(zip(log.arms, shares, strict=True)),
        "ran_out": list(ran_out),
        "warnings": warnings,
    }


def _log_error(log: Log, played: list[Run], others: list[Run] | None = None) -> float:
    """Return the standard error that sampling noise in the log adds to a mean reward, or to a lead over `others`."""

    def picks(runs: list[Run]) -> Floats:
        return np.asarray(np.mean([run.picks for run in runs], axis=0))

    mine, theirs = picks(played), picks(others) if others else np.zeros(len(log.arms))
    used = np.minimum(np.maximum(mine, theirs), [len(rewards) for rewards in log.by_arm])
    shares = mine / mine.sum() - theirs / max(theirs.sum(), 1)
    return float(np.sqrt(shares**2 @ (log.noise / np.maximum(used, 1))))


def _log_notes(log: Log) -> Iterator[str]:
    yield from log.notes
    if len(log.arms) == 1:
        yield "The log has grades of only one arm, so no policy has a choice to make."
    elif len(log) < _MIN_GRADES_PER_ARM * len(log.arms):
        yield f"{counted(len(log), 'grade')} on {len(log.arms):,} arms is too little data to tell policies apart."
    if retired := [arm for arm in log.arms if arm in log.retired]:
        yield f"Policies may choose {listed(retired)} throughout, although retired in the bandit."


def _notes(setup: _Replay) -> Iterator[str]:
    yield from _log_notes(setup.log)
    if setup.method == "rejection" and any(setup.log.probabilities):
        if rejection.keep_probabilities(setup.log):
            yield "The log is not uniform, so matches were thinned by its probabilities."
        elif problem := rejection.unevenness(setup.log, setup.shuffle):
            yield f"The log's probabilities are uniform, but {problem}. Missing or sorted rows bias this replay."
    if setup.method == "queue" and (problem := rejection.unevenness(setup.log, setup.shuffle)):
        yield f"The log is not uniform ({problem}), and the queue replay favours the arms that it has more of."


def _warnings(rows: list[Row]) -> Iterator[str]:
    """Yield the rows' warnings. Running out of events is common, so it is reported once for all policies."""
    yield from (f"{row['policy']}: {warning}" for row in rows if not row["ran_out"] for warning in row["warnings"])
    if short := [row for row in rows if row["ran_out"]]:
        arms = listed(dict.fromkeys(arm for row in short for arm in row["ran_out"]), most=4)
        yield (
            f"Under {listed(row['policy'] for row in short)}, the events of {arms} ran out and were served again, so"
            " those results rest on fewer grades than rounds."
        )


def _curves(played: dict[str, list[Run]]) -> plots.Curves:
    lines = {}
    for name, policy_runs in played.items():
        x = min(policy_runs, key=lambda run: run.rounds).marks[1:]
        lines[name] = x, np.array([np.interp(x, run.marks, run.curve) / x for run in policy_runs])
    return lines
