"""kill -9 at random moments under load, then check that no acknowledged grade is lost and none is doubled.

    .venv/bin/python -m rigs.crash_test [--rounds 200]

All rounds use one bandit, so each starts from what the last kill left. The seed fixes the requests and the delays;
where a kill lands is up to the scheduler. This tests the death of processes, and not a power cut.
"""

import argparse
import multiprocessing
import signal
import sys
import time
from collections import Counter
from contextlib import ExitStack, nullcontext, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

from rigs.crash_check import SETTINGS, SIGNALS, Journal, check, read_journals
from rigs.processes import ARMS, daemon, positive, progress, scratch, wait_until
from selector import Selector, TaskSettled
from selector.service.creation import init

WARM_UP = 50  # grades that a round waits for, so that its kills fall under load
PROCESSES = multiprocessing.get_context("forkserver")


class Plan(NamedTuple):
    name: str
    daemon: str | None  # what the daemon is doing when it is killed
    kill_callers: bool


PLANS = (
    Plan("the daemon, while serving", "serving", kill_callers=False),
    Plan("direct callers, with no daemon", None, kill_callers=True),
    Plan("the daemon, then its callers", "serving", kill_callers=True),
    Plan("the daemon, around its start", "starting", kill_callers=False),
)


def one_session(selector: Selector, rng: Random, journal: Journal) -> None:
    """Some of the grades are observations with no id, which only their request key keeps from counting twice."""
    grade, context = rng.random(), {"category": rng.choice(("code", "docs", "triage"))}
    arm, kind = rng.choice(ARMS), rng.choice(("observed", "observed", "picked", "task"))
    if kind == "task":
        _one_task(selector, rng, journal, context)
        return
    journal.sending(grade)
    if kind == "observed":
        session = selector.observe(arm, grade, context=context, cost=0.1).id
    else:
        decision = selector.select(context)
        session, arm = decision.id, decision.arm
        selector.reward(session, grade)
    journal.acknowledged(grade, session, arm)


def _one_task(selector: Selector, rng: Random, journal: Journal, context: dict[str, str]) -> None:
    """Each attempt is graded by one signal, and then amended by a second."""
    task = f"task-{rng.getrandbits(64):x}"
    with suppress(TaskSettled):
        while True:
            decision, values = selector.select(context, task=task), []
            for name in SIGNALS:
                values.append(
                    2 * rng.randrange(5 * 10**11) / 10**12
                )  # so that their mean has 12 decimals, as the bandit keeps
                journal.sending(grade := round(fmean(values), 12))
                selector.reward(decision.id, signals={name: values[-1]})
                journal.acknowledged(grade, decision.id, decision.arm)


def call_until_stopped(state: Path, path: Path, seed: int, stay_open: bool, stop: "Connection[None, None]") -> None:
    rng, selector = Random(seed), Selector.open(state)
    with path.open("wb", buffering=0) as file, selector if stay_open else nullcontext():
        journal = Journal(file)
        while not stop.poll():
            one_session(selector, rng, journal)


def play_round(top: Path, number: int, plan: Plan, callers: int, rng: Random, start_up: float) -> list[str]:
    """Gives the processes that ended in a way that they should not have."""
    state, faults = top / "state", []
    journals = [top / f"journals/{number}-{n}" for n in range(callers)]
    # A pipe tells the callers to stop, because an Event's lock could die with a caller that holds it.
    stop, running = PROCESSES.Pipe(duplex=False)
    processes: list[BaseProcess] = [
        PROCESSES.Process(target=call_until_stopped, args=(state, path, rng.getrandbits(64), n % 2 == 0, stop))
        for n, path in enumerate(journals)
    ]

    def warm() -> bool:
        return len(read_journals(journals).acknowledged) >= WARM_UP or not all(p.is_alive() for p in processes)

    with ExitStack() as stack:
        stack.enter_context(stop)
        stack.enter_context(running)
        server = stack.enter_context(daemon(state)) if plan.daemon == "serving" else None
        for process in processes:
            process.start()
            stack.callback(process.kill)
        wait_until(warm, "the callers are at work")
        if plan.daemon == "starting":
            server = stack.enter_context(daemon(state, wait=False))
        if server:
            # Load slows a start down, so the span reaches well past the time that an idle one takes.
            time.sleep(rng.uniform(0, 3 * start_up if plan.daemon == "starting" else 0.3))
            server.kill()
            if server.wait() != -signal.SIGKILL:
                faults.append(f"round {number}: the daemon had ended by itself, with status {server.returncode}")
        for process in rng.sample(processes, callers) if plan.kill_callers else ():
            time.sleep(rng.uniform(0, 0.05))
            process.kill()
        running.close()
        for process in processes:
            process.join(60)
            if process.exitcode != (-signal.SIGKILL if plan.kill_callers else 0):
                faults.append(f"round {number}: a caller failed or hung, with status {process.exitcode}")
    return faults


def crash_test(top: Path, rounds: int, callers: int, seed: int) -> list[str]:
    (top / "journals").mkdir(parents=True)
    state = init(top / "state", None, SETTINGS)
    PROCESSES.set_forkserver_preload(["selector.client.selector", "selector.client.direct"])
    began = time.monotonic()
    with daemon(state):
        start_up = time.monotonic() - began
    rng, played = Random(seed), Counter[str]()
    faults: list[str] = []
    for number in range(1, rounds + 1):
        plan = PLANS[(number - 1) % len(PLANS)]
        faults += play_round(top, number, plan, callers, rng, start_up)
        played[plan.name] += 1
        progress("rounds", number, rounds)
        if faults:
            break
    Selector.open(state).status()  # a kill may leave bandit.json behind, until the next call
    verdict = check(top)
    print(f"{played.total()} rounds with {callers} callers and seed {seed}, in {time.monotonic() - began:.0f} s")
    for name, count in played.items():
        print(f"{count:9,}  killed {name}")
    for name, count in verdict.figures.items():
        print(f"{count:9,}  {name}")
    return faults + verdict.faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=positive, default=200)
    parser.add_argument("--callers", type=positive, default=4, help="processes that call at once")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder, and leave it for a look")
    options = parser.parse_args()
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} already exists; name a new folder")
    with nullcontext(options.keep.absolute()) if options.keep else scratch() as top:
        faults = crash_test(top, options.rounds, options.callers, options.seed)
    if faults:
        sys.exit("\n".join([f"FAILED, with {len(faults):,} faults:", *faults[:20]]))
    print("Passed: the ledger, its snapshot and bandit.json hold every acknowledged grade exactly once.")


if __name__ == "__main__":
    main()
