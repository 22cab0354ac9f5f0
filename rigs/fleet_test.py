"""Three replicas under load, while daemons are killed and frozen, PostgreSQL restarts and connections are cut.

    .venv/bin/python -m rigs.fleet_test [--rounds 60]

It then checks that every acknowledged call is in the ledger exactly once, and that the replicas agree. The seed fixes
the requests, the order of the faults and their delays; where a fault lands is up to the scheduler.
"""

import argparse
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import NamedTuple

from rigs.crash_check import SETTINGS, Journal, Verdict, check, read_journals
from rigs.crash_test import one_session
from rigs.fleet import TOKEN, Replica, fleet
from rigs.postgres import Relay, Server, relay, server, url_of
from rigs.processes import positive, progress, scratch, wait_until
from selector import Selector
from selector.base import layout
from selector.model.events import Audited, Graded, Selected
from selector.service.backup import backup
from selector.store.sqlite import SqliteLedger

AUDIT_EVERY = 5  # seconds
# Shorter than the usual 10 s, so that a freeze need not be long to see the server end a frozen replica's transaction.
_IMPATIENT = "&options=-c%20idle_in_transaction_session_timeout%3D2s"


class Scene(NamedTuple):
    database: Server
    replica: Replica
    link: Relay  # that replica's, to the database
    rng: Random
    wait_for_grades: Callable[[], None]


def kill(scene: Scene) -> None:
    scene.replica.process.kill()
    if (status := scene.replica.process.wait()) != -signal.SIGKILL:
        sys.exit(f"FAILED: a daemon had ended by itself, with status {status}")
    scene.replica.start()
    scene.replica.wait()


def freeze(scene: Scene) -> None:
    scene.replica.process.send_signal(signal.SIGSTOP)
    try:
        time.sleep(scene.rng.uniform(0, 4))
    finally:
        scene.replica.process.send_signal(signal.SIGCONT)


def restart(scene: Scene, crash: bool = False) -> None:
    scene.database.stop(crash)
    time.sleep(scene.rng.uniform(0, 0.3))
    scene.database.start()


def cut_off(scene: Scene) -> None:
    scene.link.refusing = True
    scene.link.cut()
    scene.wait_for_grades()
    scene.link.refusing = False


def lose_answer(scene: Scene) -> None:
    scene.link.lose_answer()
    wait_until(lambda: scene.link.answers_to_lose <= 0, "the replica commits")


FAULTS: dict[str, Callable[[Scene], None]] = {
    "killed a daemon": kill,
    "froze a daemon": freeze,
    "restarted PostgreSQL": restart,
    "crashed PostgreSQL": lambda scene: restart(scene, crash=True),
    "cut a replica off from PostgreSQL": cut_off,
    "lost the answer to a commit": lose_answer,
}


def call_until_stopped(urls: list[str], path: Path, seed: int, stop: threading.Event) -> float:
    """Each session tries the replicas in a new order. Gives the seconds that the slowest took."""
    rng, slowest = Random(seed), 0.0
    with path.open("wb", buffering=0) as file:
        while not stop.is_set():
            began = time.monotonic()
            one_session(Selector.connect(rng.sample(urls, len(urls)), TOKEN, timeout=60), rng, Journal(file))
            slowest = max(slowest, time.monotonic() - began)
    return slowest


def fleet_test(top: Path, rounds: int, callers: int, grades: int, seed: int) -> Verdict:
    (top / "journals").mkdir(parents=True)
    rng, stop, played = Random(seed), threading.Event(), Counter[str]()
    journals = [top / f"journals/{n}" for n in range(callers)]
    settings = SETTINGS | {"audit": {"schedule": f"{AUDIT_EVERY}s"}}
    with ExitStack() as stack:
        database = stack.enter_context(server())
        name, links = database.new_database(), [stack.enter_context(relay(database)) for _ in range(3)]
        with fleet(top, [url_of(link.folder, name) + _IMPATIENT for link in links], settings) as replicas:
            urls, pool = [replica.url for replica in replicas], ThreadPoolExecutor(callers)
            calls = [pool.submit(call_until_stopped, urls, path, rng.getrandbits(64), stop) for path in journals]

            def wait_for_grades() -> None:
                goal = len(read_journals(journals).acknowledged) + grades
                wait_until(
                    lambda: any(call.done() for call in calls) or len(read_journals(journals).acknowledged) >= goal,
                    "grades are acknowledged",
                )

            try:
                for number, fault in zip(range(1, rounds + 1), _shuffled(rng), strict=False):
                    wait_for_grades()
                    chosen = rng.randrange(3)
                    FAULTS[fault](Scene(database, replicas[chosen], links[chosen], rng, wait_for_grades))
                    played[fault] += 1
                    progress("rounds", number, rounds)
                wait_for_grades()
            finally:
                stop.set()
            slowest = max(call.result() for call in calls)  # a call that failed fails the test here
            faults = list(_disagreements(replicas))
        backup(replicas[0].state, None, top / "state")
    verdict = check(top)
    shown = "grades acknowledged", "attempts at tasks", "signals", "lost", "doubled", "events replayed"
    figures = {name: verdict.figures[name] for name in shown}
    picks = _judge_picks_and_audits(top)
    figures = {**played, **figures, **picks.figures, "ms for the slowest session": round(1000 * slowest)}
    return Verdict(figures, faults + verdict.faults + picks.faults)


def _shuffled(rng: Random) -> Iterator[str]:
    """Every kind comes once before any comes again."""
    while True:
        yield from rng.sample(list(FAULTS), len(FAULTS))


def _disagreements(replicas: list[Replica]) -> Iterator[str]:
    """Each bandit.json shows the state in its daemon's memory. All must equal a fresh reader's."""
    files, deadline = [replica.state / layout.POSTERIORS for replica in replicas], time.monotonic() + 30
    while time.monotonic() < deadline:  # an audit may come in between
        with scratch() as fresh:
            backup(replicas[0].state, None, fresh / "copy")
            wanted = (fresh / "copy" / layout.POSTERIORS).read_bytes()
        if not (differing := [path for path in files if path.read_bytes() != wanted]):
            break
        time.sleep(0.2)
    yield from (f"{path} differs from what the ledger gives" for path in differing)
    yield from (f"set aside: {path}" for replica in replicas for path in replica.state.glob("*set-aside*"))


def _judge_picks_and_audits(top: Path) -> Verdict:
    """No caller dies here, so each pick was acknowledged and then graded. One that was not is a retry's double."""
    with closing(SqliteLedger(top / "state" / layout.LEDGER, read_only=True)) as ledger:
        events = list(ledger.events())
    picks = Counter(event.id for event in events if isinstance(event, Selected))
    graded = {event.id for event in events if isinstance(event, Graded)}
    audits = [event for event in events if isinstance(event, Audited)]
    doubled = [f"doubled: the pick {id}" for id, count in picks.items() if count > 1 or id not in graded]
    twice = [f"audited twice: event {b.seq}" for a, b in pairwise(audits) if b.at - a.at < AUDIT_EVERY]
    figures = {"picks": len(picks), "picks doubled": len(doubled), "audits": len(audits), "audits doubled": len(twice)}
    return Verdict(figures, doubled + twice)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=positive, default=60, help="faults, of six kinds")
    parser.add_argument("--callers", type=positive, default=6, help="threads that call at once")
    parser.add_argument("--grades", type=positive, default=50, help="between faults, so that each falls under load")
    parser.add_argument("--seed", type=int, default=0)
    options, began = parser.parse_args(), time.monotonic()
    with scratch() as top:
        figures, faults = fleet_test(top, options.rounds, options.callers, options.grades, options.seed)
    print(f"{options.callers} callers and seed {options.seed}, in {time.monotonic() - began:.0f} s")
    for name, count in figures.items():
        print(f"{count:9,}  {name}")
    if faults:
        sys.exit("\n".join([f"FAILED, with {len(faults):,} faults:", *faults[:20]]))
    print("Passed: the ledger holds every acknowledged call exactly once, and the replicas agree with it.")


if __name__ == "__main__":
    main()
