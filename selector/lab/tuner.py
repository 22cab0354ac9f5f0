"""Find the decay that would have done best on a bandit's history."""

from collections.abc import Sequence
from functools import partial

import msgspec

from selector.base.errors import Refused
from selector.base.times import DAY
from selector.base.wording import counted, listed
from selector.config.decay import Decay
from selector.config.settings import DEFAULT_POLICY, resolve
from selector.lab import plots
from selector.lab.comparison import Estimate, Runs, estimate_of, is_significant, paired
from selector.lab.feedback import Feedback, Lag
from selector.lab.logs import Log
from selector.lab.player import check_rounds
from selector.lab.policies import label_of, live_settings, makers
from selector.lab.reports import Column, Report
from selector.lab.simulation import play
from selector.lab.worlds import FittedHistory
from selector.policies import POLICIES

_MIN_GRADES = 50
_MAX_DEFAULT_ROUNDS = 5000
_MIN_GAIN = 0.002  # the smallest gain in mean grade that justifies a change
_COUNT_DECAYS = (
    "none",
    "per-arm=0.999",
    "per-arm=0.997",
    "per-arm=0.99",
    "per-arm=0.97",
    "per-arm=0.9",
    "global=0.999",
    "global=0.99",
)


def tune(
    log: Log,
    policy: str | None = None,
    *,
    decays: Sequence[str] = (),
    rounds: int | None = None,
    feedback: Feedback | None = None,
    runs: Runs | None = None,
) -> Report:
    """Find the decay that would have earned the most on a history, or that decay makes no difference.

    Every candidate runs in a simulation fitted to the history, and is compared with the current decay on the same
    seeds. A change is recommended only if its gain is statistically significant and at least 0.002 a session.

    Args:
        log: The history.
        policy: `pooled`, `thompson` or `top-two`, optionally with the decay to beat, as in `thompson:per-arm=0.99`.
            Both default to those of the bandit that the log came from, or else to the default settings.
        decays: The candidates, such as `per-arm=0.99`, `global=0.999`, `time=30d` or `none`. The default is `none` and
            a range of per-arm and global rates, plus two half-lives if the history spans three days or more.
        rounds: The number of most recent grades to use, which is also the length of each run. The default is all of
            them, up to 5,000.
        feedback: How grades are delayed or lost. By default they arrive immediately.
        runs: The seeds and the parallelism. The default is 20 seeds.

    Returns:
        A report with one row for each decay, largest gain first. `details["recommended"]` holds the decay setting to
        adopt, or None if the current one should stay.

    Raises:
        Refused: There are fewer than 50 grades or two arms, the policy has no decay, or an argument is invalid.
    """
    feedback, runs = feedback or Feedback(), runs or Runs(seeds=20)
    if len(log) < _MIN_GRADES or len(log.arms) < 2:
        raise Refused(
            f"{counted(len(log), 'grade')} on {counted(len(log.arms), 'arm')} is too little data to tune on; keep your"
            f" settings until there are {_MIN_GRADES} on two or more"
        )
    name, current = _policy_and_decay(log, policy)
    rounds = check_rounds(min(len(log), _MAX_DEFAULT_ROUNDS) if rounds is None else rounds)
    if rounds < _MIN_GRADES:
        raise Refused(
            f"the last {counted(rounds, 'grade')} would be too little data to tune on; ask for {_MIN_GRADES} or more"
        )
    log = log.taking(range(max(len(log) - rounds, 0), len(log)))
    times = [time for time in log.times if time is not None]
    span = times[-1] - times[0] if len(times) == len(log) else 0.0
    by_time = [f"time={max(round(span / DAY / part), 1)}d" for part in (3, 10)] if span >= 3 * DAY else []
    rules = {label_of(name, current): current}
    for text in decays or (*_COUNT_DECAYS, *by_time):
        rule = _policy_and_decay(log, f"{name}:{text}")[1]
        rules[label_of(name, rule)] = rule
    world = FittedHistory(log)
    lag = Lag(feedback, world.arms, max(range(len(world.arms)), key=world.means.__getitem__))
    trial = partial(play, world, rounds, lag, None)
    played = runs.of(
        {label: partial(trial, make) for label, make in makers(rules, span / len(log) or lag.seconds).items()}
    )
    scores = {label: [run.mean for run in by_seed] for label, by_seed in played.items()}
    gains = {
        label: paired(by_seed, scores[label_of(name, current)], len(scores) - 1) for label, by_seed in scores.items()
    }
    order = sorted(gains, key=lambda label: -gains[label].mean)
    winner = next((each for each in order if is_significant(gains[each]) and gains[each].mean >= _MIN_GAIN), None)
    rows = [
        {
            "decay": str(rules[label]),
            "current": rules[label] == current,
            "mean_reward": estimate_of(scores[label]).mean,
            "gain": gains[label].mean,
            "interval": gains[label].interval,
            "steps_per_round": 1.0,
        }
        for label in order
    ]
    found = (
        f"Its arms clearly changed {counted(world.changes, 'time')}." if world.changes else "No arm clearly changed."
    )
    return Report(
        f"Decay for {name} on the last {counted(len(log), 'grade')}, against {current}; {counted(runs.seeds, 'seed')}",
        rows,
        [found, *_advice(current, rules[winner] if winner else None, gains[winner or order[0]], world.changes)],
        list(log.notes),
        {
            "policy": name,
            "current": msgspec.to_builtins(current),
            "recommended": msgspec.to_builtins(rules[winner]) if winner else None,
            "changes": world.changes,
            "seeds": runs.seeds,
        },
        (
            Column("decay", "decay"),
            Column("mean_reward", "reward", ".4f"),
            Column("gain", "gain", "+.4f"),
            Column("interval", "95% interval", "+.4f"),
        ),
        partial(
            plots.intervals,
            rows={str(rules[each]): gains[each] for each in order},
            label="gain in mean grade",
            mark=0.0,
        ),
    )


def _policy_and_decay(log: Log, policy: str | None) -> tuple[str, Decay]:
    name = policy or log.settings.get("policy", DEFAULT_POLICY)
    if (written := live_settings(name)) is None:
        raise Refused(f"the policy {name!r} has no decay to tune; name one of {listed(POLICIES)}")
    decay = resolve(written | {"arms": ["any"]}, POLICIES).decay
    return written["policy"], decay if written["decay"] else log.settings.get("decay", decay)


def _advice(current: Decay, better: Decay | None, gain: Estimate, changes: int) -> list[str]:
    if gain.interval is None:
        return ["One seed cannot tell a gain from noise; ask for more with --seeds."]
    if better is None:
        return [f"Any gain over {current} is noise, or under {_MIN_GAIN} a session. Keep your settings."]
    fields = ", ".join(
        f"{key} = {msgspec.json.encode(value).decode()}" for key, value in msgspec.to_builtins(better).items()
    )
    caution = [] if changes else ["That holds only while your models stay as they are."]
    return [
        f"{better} earns {gain.mean:.3f} more a session.",
        *caution,
        "For selector.toml:",
        f"decay = {{ {fields} }}",
    ]
