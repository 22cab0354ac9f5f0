import time
from contextlib import closing

import pytest

from selector import Selector
from selector.base.times import DAY
from selector.operations.grades import Observe
from selector.operations.select import Select
from selector.service.bandit import Bandit
from selector.service.creation import init
from selector.store.sqlite import SqliteLedger
from tests.support import ARMS


@pytest.mark.parametrize("days", [-400, 400])
@pytest.mark.parametrize("decay", ["none", {"half_life": "30d"}])
def test_a_clock_that_jumps_and_comes_back_loses_no_grade(home, days, decay):
    selector = Selector.open(init(home, None, {"arms": ARMS, "decay": decay, "budget": {"daily": 99}}))
    before = selector.select(only=ARMS[0]).id
    with closing(SqliteLedger(home / "ledger.db")) as ledger:
        jumped = Bandit(ledger, clock=lambda: time.time() + days * DAY)
        jumped.run([Select(id="during", only=ARMS[:1]), Observe(1.0, ARMS[:1], cost=1.0)])
    for session in (before, "during", selector.select(only=ARMS[0]).id):
        selector.reward(session, 1, cost=1)
    times, status = [event.at for event in selector.log().events], selector.status()
    assert times == sorted(times)
    assert status.arms[ARMS[0]].rewards == 4
    assert [finding.check for finding in selector.audit().findings] == ["clock-ahead"] * (days > 0)
    assert any("clock has not reached" in warning for warning in status.warnings) == (days > 0)
    assert selector.rebuild("none").arms[ARMS[0]].after.alpha == 5
