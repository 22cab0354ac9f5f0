"""A seeded bandit on a steered clock, and ways to feed it."""

import shlex
from contextlib import closing
from random import Random

from selector import Selector
from selector.service.creation import init
from selector.store import sqlite
from tests.support import Clock

RATES = {"alpha:one": 0.7, "beta:two": 0.5, "gamma:three": 0.3}


class Bench:
    def __init__(self, rates=RATES, seed=0, **settings):
        self.rates, self.rng, self.clock = dict(rates), Random(seed), Clock(1_700_000_000.0)
        self.selector = Selector.in_memory(
            {"arms": list(rates), "policy": "thompson"} | settings, seed, clock=self.clock
        )

    def toss(self, arm):
        return float(self.rng.random() < self.rates[arm])

    def select(self, **request):
        self.clock.now += 288
        return self.selector.select(**request)

    def play(self, sessions, grade=None):
        for _ in range(sessions):
            decision = self.select()
            self.selector.reward(decision.id, (grade or self.toss)(decision.arm))
        return self

    def observe(self, rounds, arms=None, grade=None, context=None):
        """One grade for each arm in turn."""
        for _ in range(rounds):
            for arm in arms or self.rates:
                self.clock.now += 288
                self.selector.observe(arm, (grade or self.toss)(arm), context=context)
        return self

    def findings(self, check=None):
        return [each for each in self.selector.audit().findings if check in (None, each.check)]

    def faults(self):
        return [each for each in self.findings() if each.severity == "fault"]


def on_disk(bench, folder):
    """The bench's history in a real folder, where commands can be run on it."""
    tx = bench.selector._backend.bandit.view()
    init(folder, None, tx.state.written)
    sqlite.create(folder / "ledger.db")
    with closing(sqlite.SqliteLedger(folder / "ledger.db")) as ledger, ledger.transaction():
        ledger.append(list(tx.history.events()))
    return Selector.open(folder)


def left_after_fix(cli, selector, check):
    """Paste the fix of this check's first finding, applying it if it is a preview. Gives what is found then."""
    finding = next(each for each in selector.audit().findings if each.check == check)
    words = shlex.split(finding.fix)[1:]
    cli(*words, *["--apply"] * (words[0] == "amend"))
    return [each for each in selector.audit().findings if each.identity == finding.identity]
