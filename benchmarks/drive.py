"""Drive sessions from a table of real outcomes through a real daemon, and print what it learned beside the truth.

    .venv/bin/python -m benchmarks.drive TABLE

TABLE has a row for each trial, with the columns task, harness, model and reward, and perhaps category. Each session
draws a task, asks for an arm, and is graded with a random one of that arm's trials on that task. The seed fixes
those draws. The daemon's own draws are not seeded, so runs differ.
"""

import argparse
import time
from pathlib import Path
from random import Random
from statistics import fmean

from benchmarks.world import World, read_world
from rigs.processes import daemon, exit_on_error, positive, progress, scratch
from selector import Selector
from selector.cli.tables import print_table
from selector.operations.status import Status
from selector.service.creation import init


def drive(world: World, sessions: int, rng: Random) -> tuple[list[str], Status]:
    """Gives the picks in order, and the bandit as they left it."""
    picks = []
    with scratch() as top:
        state = init(top / "state", None, {"arms": list(world.trials)})
        with daemon(state), Selector.open(state) as selector:
            for number in range(1, sessions + 1):
                task = rng.choice(world.tasks)
                decision = selector.select({"category": category} if (category := world.categories[task]) else None)
                selector.reward(decision.id, rng.choice(world.trials[decision.arm][task]))
                picks.append(decision.arm)
                progress("sessions", number, sessions)
            return picks, selector.status()


def report(rates: dict[str, float], picks: list[str], status: Status) -> None:
    ranked = sorted(rates, key=lambda arm: -rates[arm])
    learned = {arm: view.belief or view for arm, view in status.arms.items()}

    def row(arm: str) -> list[str]:
        view = status.arms[arm]
        interval = "{:.2f} to {:.2f}".format(*learned[arm].interval)
        return [
            arm,
            f"{rates[arm]:.3f}",
            f"{learned[arm].mean:.3f}",
            interval,
            f"{view.p_best:.0%}",
            f"{view.rewards:,}",
        ]

    print_table(["arm", "true rate", "learned", "90% interval", "P(best)", "grades"], map(row, ranked))
    quarter = max(len(picks) // 4, 1)
    first, last = (fmean(rates[arm] for arm in part) for part in (picks[:quarter], picks[-quarter:]))
    favourite = max(ranked, key=picks.count)
    covered = sum(view.interval[0] <= rates[arm] <= view.interval[1] for arm, view in learned.items())
    print(f"\nPolicy {status.policy}, decay {status.decay}.")
    print(f"True pass rate of the picks: {first:.3f} in the first {quarter:,} sessions, and {last:.3f} in the last.")
    print(f"Picking at random gives {fmean(rates.values()):.3f}, and the best arm {rates[ranked[0]]:.3f}.")
    print(f"Picked most: {favourite}, which is truly number {ranked.index(favourite) + 1} of {len(ranked)}.")
    print(f"The 90% interval holds the true rate for {covered} of {len(ranked)} arms.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", metavar="TABLE", type=Path)
    parser.add_argument("--sessions", type=positive, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with exit_on_error():
        world, began = read_world(options.table), time.monotonic()
        picks, status = drive(world, options.sessions, Random(options.seed))
    report(world.pass_rates(), picks, status)
    print(f"{status.sessions:,} sessions on {len(world.tasks)} tasks, in {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
