"""Measure how often the lab's intervals cover the truth, and how often `tune` gives advice. Prints Markdown.

    .venv/bin/python -m benchmarks.lab [SECTION ...]

Each log is 1,000 sessions of a real bandit in memory, on five arms that pass or fail.
"""

import argparse
from functools import partial
from itertools import count
from random import Random
from statistics import fmean, median

from rigs.processes import positive, progress
from selector import Selector, lab

ARMS = [f"h{n % 2}:m{n}" for n in range(5)]
RATES = {"code": [0.60, 0.55, 0.50, 0.40, 0.20], "docs": [0.50, 0.85, 0.70, 0.60, 0.40]}
ESTIMATORS = ("ips", "snips", "dr")
LOGGERS = {
    "`thompson`": ("thompson", ["code"]),
    "`pooled`": ("pooled", ["code"]),
    "`pooled`, two categories with different best arms": ("pooled", ["code", "docs"]),
}


def logged(policy: str, kinds: list[str], sessions: int, seed: int, breaks: bool = False) -> lab.Log:
    """With `breaks`, the best arm falls to 0.15 half-way."""
    rng, clock = Random(f"world {seed}"), partial(next, count(1_700_000_000, 100))
    selector = Selector.in_memory({"arms": ARMS, "policy": policy, "decay": "none"}, seed, clock=clock)
    for n in range(sessions):
        kind = rng.choice(kinds)
        decision = selector.select({"category": kind})
        broken = breaks and decision.arm == ARMS[0] and n > sessions / 2
        selector.reward(decision.id, float(rng.random() < (0.15 if broken else RATES[kind][ARMS.index(decision.arm)])))
    return lab.Log.of(selector)


def intervals(policy: str, kinds: list[str], sessions: int, seed: int) -> list[dict[str, tuple[bool, float]]]:
    """For each target that the report does not give up on, whether each interval covers, and its width."""
    log = logged(policy, kinds, sessions, seed)
    truth = {arm: fmean(RATES[each["category"]][ARMS.index(arm)] for each in log.contexts) for arm in log.arms}
    truth["uniform"] = fmean(truth.values())
    found = []
    for row in lab.estimate(log).results:
        if row["verdict"] != "cannot tell":
            ends = {name: row[f"{name}_interval"] for name in ESTIMATORS}
            found.append(
                {name: (low <= truth[row["target"]] <= high, high - low) for name, (low, high) in ends.items()}
            )
    return found


def coverage(logs: int, sessions: int) -> None:
    print("| Logged by | Targets judged | IPS | Self-normalised | Doubly robust |\n|---|---|---|---|---|")
    for name, (policy, kinds) in LOGGERS.items():
        found = []
        for seed in range(logs):
            found += intervals(policy, kinds, sessions, seed)
            progress(name, seed + 1, logs)
        cells = (f"{fmean(f[e][0] for f in found):.1%} ({median(f[e][1] for f in found):.2f})" for e in ESTIMATORS)
        print(f"| {name} | {len(found):,} of {logs * (len(ARMS) + 1):,} | {' | '.join(cells)} |", flush=True)


def advice(logs: int, sessions: int) -> None:
    print("\n| History of `thompson` with no decay | Told to decay |\n|---|---|")
    for name, breaks in (("Steady arms", False), ("The best arm breaks half-way", True)):
        told = 0
        for seed in range(logs):
            log = logged("thompson", ["code"], sessions, seed, breaks)
            told += lab.tune(log, decays=["per-arm=0.99", "per-arm=0.97"]).details["recommended"] is not None
            progress(name, seed + 1, logs)
        print(f"| {name} | {told} of {logs} |", flush=True)


def main() -> None:
    sections = {"coverage": (coverage, 200), "advice": (advice, 20)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", metavar="SECTION", nargs="*", help="coverage or advice [both]")
    parser.add_argument("--logs", type=positive, help="for each row [coverage 200, advice 20]")
    parser.add_argument("--sessions", type=positive, default=1000)
    options = parser.parse_args()
    for name in set(options.sections) - set(sections):
        parser.error(f"there is no section {name!r}; choose from {', '.join(sections)}")
    for name in options.sections or sections:
        measure, logs = sections[name]
        measure(options.logs or logs, options.sessions)


if __name__ == "__main__":
    main()
