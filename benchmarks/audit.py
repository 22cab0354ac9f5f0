"""Measure how soon the audit finds each fault, and how seldom it blames a healthy bandit. Prints Markdown.

    .venv/bin/python -m benchmarks.audit TABLE [SECTION ...]

TABLE is as for drive.py. Each run takes a random dozen of its arms, at 300 sessions a day, with the category as
context. A fault begins after 1,000 healthy sessions, and is looked for every 10 sessions for 1,000 more.
Each run has a seed of its own, so --jobs changes no figure.
"""

import argparse
import json
import logging
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from random import Random
from statistics import median
from typing import Any, NamedTuple, TypeVar

from benchmarks import audit_runs as runs
from benchmarks.audit_runs import PER_DAY, WARM_UP, Run, Setup
from benchmarks.world import read_world
from rigs.processes import exit_on_error, positive, progress

T = TypeVar("T")
Trial = Callable[[Setup, Random], T]

FAULTS: dict[str, tuple[str, Trial[int | None]]] = {
    "Global 0.99 from the start, `decay-scope` silenced, within 200 sessions": ("forgotten-evidence", runs.story),
    "Decay becomes global": ("forgotten-evidence", runs.global_decay),
    "Decay becomes global, and the worst arm has a long record": ("inflated-posterior", runs.inflated_posterior),
    "A backfill adds 4,000 to an arm's beta": ("impossible-evidence", runs.impossible_evidence),
    "The leader's updates are dropped": ("frozen-posterior", runs.frozen_posterior),
    "One grade is edited in `ledger.db`": ("ledger-mismatch", runs.ledger_mismatch),
    "A new arm's runner always exits early": ("never-graded", runs.never_graded),
    "Every grade is 1.0": ("saturated-rewards", partial(runs.saturated, 1.0)),
    "Every grade is 0.3": ("saturated-rewards", partial(runs.saturated, 0.3)),
    "One harness gets 0.25 from the start": ("constant-grade", runs.constant_grade),
    "No reward is posted": ("missing-rewards", runs.missing_rewards),
    "No reward is posted for the leader": ("missing-rewards", runs.missing_for_one_arm),
    "The three leading arms, of one harness, lose 64% of their successes": (
        "harness-drop",
        partial(runs.harness_drop, 0),
    ),
    "The same, where each has a record of 100 grades": ("harness-drop", partial(runs.harness_drop, 100)),
    "An arm is added again under another spelling": ("duplicate-arms", runs.duplicate_arms),
}
ACCUSING_NOTES = ("declining", "constant-grade", "inert-guard")
DROPS = (0.1, 0.2, 0.3, 0.4)
HEALTHY = ("Pass or fail", "Hard categories go from 20% to 60%", "A judge's grades, with little noise", "3% are voided")


class Fall(NamedTuple):
    sessions: int | None  # until `declining`
    grades: int  # sessions of the fallen arm until then
    blamed_widely: bool


class Watch(NamedTuple):
    alarms: set[str]
    looks: int
    converged: list[bool]  # for each look that said so, whether it was wrong


def fall(size: float, setup: Setup, rng: Random) -> Fall:
    run = Run(setup, rng).play(WARM_UP)
    leader = run.leader()
    run.weaken([leader], 1 - size / max(run.rates[leader], size))
    sessions = run.until(lambda: run.selector.plateau().state == "declining", 1000)
    widely = any(each.check in ("declining", "harness-drop") and not each.arm for each in run.selector.audit().findings)
    return Fall(sessions, run.picks[WARM_UP:].count(leader), widely)


def watch(variant: str, sessions: int, every: int, setup: Setup, rng: Random) -> Watch:
    run = Run(setup, rng)
    rates = {arm: run.rates[arm] for arm in run.arms}
    if variant == HEALTHY[1]:
        run.shift_mix(0.2)
    elif variant == HEALTHY[2]:
        run.grade = lambda arm, task: round(min(max(rng.gauss(0.2 + 0.6 * rates[arm], 0.08), 0.0), 1.0), 2)
    elif variant == HEALTHY[3]:
        run.grade = lambda arm, task: None if rng.random() < 0.03 else run.real_grade(arm, task)
    alarms, converged, looks = set[str](), [], sessions // every
    tolerance = run.insides().state.settings.explore.tolerance
    for look in range(looks):
        if variant == HEALTHY[1] and look == looks // 2:
            run.shift_mix(0.6)
        findings, plateau = run.play(every).selector.audit().findings, run.selector.plateau()
        alarms |= {each.check for each in findings if each.severity == "fault" or each.check in ACCUSING_NOTES}
        alarms |= {plateau.state} & {"declining"}
        if plateau.state == "converged":
            behind = (max(rates.values()) - rates[plateau.leader]) * (0.6 if variant == HEALTHY[2] else 1)
            converged.append(behind > tolerance)
    return Watch(alarms, looks, converged)


def seeded(trial: Trial[T], setup: Setup, seed: str) -> T:
    logging.getLogger("selector").setLevel(logging.ERROR)  # the injected faults draw warnings
    return trial(setup, Random(seed))


class Bench:
    def __init__(self, setup: Setup, options: argparse.Namespace, mapper: Callable[..., Iterable[Any]]) -> None:
        self._setup, self._options, self._map = setup, options, mapper
        self._watched: dict[str, list[Watch]] = {}

    def repeat(self, name: str, trial: Trial[T], usual: int) -> list[T]:
        count, results = self._options.runs or usual, []
        seeds = [f"{self._options.seed}/{name}/{number}" for number in range(count)]
        for result in self._map(partial(seeded, trial, self._setup), seeds):
            results.append(result)
            progress(name, len(results), count)
        return results

    def watched(self, variant: str) -> list[Watch]:
        if variant not in self._watched:
            self._watched[variant] = self.repeat(variant, partial(watch, variant, 2000, 50), 125)
        return self._watched[variant]

    def faults(self) -> None:
        rows = []
        for name, (check, trial) in FAULTS.items():
            delays = self.repeat(name, trial, 100)
            found = [delay for delay in delays if delay is not None]
            rows.append([name, f"`{check}`", share(len(found), len(delays)), middle(found)])
        print_markdown(["Fault", "Check", "Found", "Median sessions"], rows)

    def drops(self) -> None:
        rows = []
        for size in DROPS:
            falls = self.repeat(f"A drop of {size}", partial(fall, size), 200)
            found = [each for each in falls if each.sessions]
            sessions, grades = middle([each.sessions or 0 for each in found]), middle([each.grades for each in found])
            widely = share(sum(each.blamed_widely for each in found), len(found))
            rows.append([str(size), share(len(found), len(falls)), sessions, grades, widely])
        header = ["Drop of the leader", "`declining` within 1,000 sessions", "Median sessions", "Of which the leader's"]
        print_markdown([*header, "Blamed on more than that arm"], rows)

    def healthy(self) -> None:
        watched = {variant: self.watched(variant) for variant in HEALTHY}
        print_alarms("2,000 healthy sessions, audited every 50", watched)

    def year(self) -> None:
        days = self._options.days
        trials = {variant: partial(watch, variant, days * PER_DAY, PER_DAY) for variant in HEALTHY}
        watched = {variant: self.repeat(f"{days} days: {variant}", trial, 10) for variant, trial in trials.items()}
        print_alarms(f"{days} healthy days, audited daily", watched)

    def converged(self) -> None:
        rows = []
        for variant in (HEALTHY[0], *HEALTHY[2:]):  # a change of mix moves the truth
            watched = self.watched(variant)
            said = [wrong for each in watched for wrong in each.converged]
            looks, ever = sum(each.looks for each in watched), sum(any(each.converged) for each in watched)
            rows.append([variant, share(len(said), looks), share(sum(said), len(said)), share(ever, len(watched))])
        header = ["Grades", "Looks that say `converged`", "Of those, leader beyond the tolerance", "Runs ever wrong"]
        print_markdown(header, rows)


SECTIONS = {
    section.__name__: section for section in (Bench.faults, Bench.drops, Bench.healthy, Bench.year, Bench.converged)
}


def share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} ({part:,} of {whole:,})" if whole else "-"


def middle(values: list[int]) -> str:
    return f"{median(values):,.0f}" if values else "-"


def print_alarms(title: str, watched: dict[str, list[Watch]]) -> None:
    rows = []
    for name, some in (watched | {"All": list(chain(*watched.values()))}).items():
        checks = Counter(check for each in some for check in each.alarms)
        raised = ", ".join(f"`{check}` {count}" for check, count in sorted(checks.items()))
        rows.append([name, share(sum(bool(each.alarms) for each in some), len(some)), raised or "-"])
    print_markdown([title, "Ever a false alarm", "Raised"], rows)


def print_markdown(header: Sequence[str], rows: list[list[str]]) -> None:
    print("".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)), flush=True)


def setting(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    try:
        return key, json.loads(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"""{text} is not KEY=JSON; write one such as 'policy="thompson"'""") from None


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", metavar="TABLE", type=Path)
    parser.add_argument("sections", metavar="SECTION", nargs="*", help=f"any of {', '.join(SECTIONS)} [all]")
    parser.add_argument("--runs", type=positive, help="for each row [faults 100, drops 200, healthy 125, year 10]")
    parser.add_argument("--days", type=positive, default=365, help="in the section year [365]")
    parser.add_argument("--set", metavar="KEY=JSON", type=setting, action="append", default=[], help="a setting")
    parser.add_argument("--jobs", type=positive, default=1, help="processes [1]")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_intermixed_args(arguments)
    for name in set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {name!r}; choose from {', '.join(SECTIONS)}")
    with exit_on_error():
        world = read_world(options.table)
        setup = Setup(world, world.pass_rates(), dict(options.set))
        settings = Run(setup, Random(0)).insides().state.settings
        exploring = "on" if settings.explore.auto else "off"
        print(f"Policy {settings.policy}, decay {settings.decay}, automatic exploration {exploring}.\n")
        with ExitStack() as stack:
            mapper = stack.enter_context(ProcessPoolExecutor(options.jobs)).map if options.jobs > 1 else map
            bench = Bench(setup, options, mapper)
            for name in options.sections or SECTIONS:
                SECTIONS[name](bench)
    print(f"{sum(os.times()[:4]):,.0f} s of CPU.", file=sys.stderr)


if __name__ == "__main__":
    main()
