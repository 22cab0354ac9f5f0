"""What the pooled policy keeps between picks never changes its answers."""

from random import Random

import numpy as np
import pytest

from selector.policies.pooled.policy import Pooled
from tests.bandits import HOUR, bandit, every_scope
from tests.support import ARMS, Clock


@every_scope
def test_a_policy_in_use_agrees_with_a_new_one_after_any_run_of_picks_and_endings(scope):
    rng, clock, pending = Random(0), Clock(), []
    selector = bandit(scope, clock, cost_weight=0.1, expire_after="30d")
    for step in range(200):
        clock.now += rng.choice([0, 0, HOUR])
        context = {"kind": rng.choice("xy")}
        if not pending or rng.random() < 0.55:
            only = rng.choice([None, None, ARMS[0]])  # with one arm, a pick may not ask the policy at all
            pending.append(selector.select(context, only=only, task=f"task-{step}" if step > 150 else None))
        elif rng.random() < 0.1:
            selector.void(pending.pop(0).id, "cancelled")
        else:
            ended = pending.pop(0)
            suits = (ended.arm == ARMS[0]) == (ended.context["kind"] == "x")
            selector.reward(ended.id, float(rng.random() < 0.2 + 0.6 * suits), cost=rng.random())
        tx = selector._backend.bandit.view()
        for asked in (context, {}):
            kept, new = (policy.estimates(tx.state, ARMS, asked, tx.now) for policy in (tx.policy, Pooled()))
            assert np.array(kept) == pytest.approx(np.array(new), abs=1e-9), step
