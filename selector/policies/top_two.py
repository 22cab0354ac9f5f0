"""Top-two Thompson sampling (Russo, 2016), which aims to identify the best arm quickly, not to maximise reward.

Half the picks go to the arm that Thompson sampling draws, and half to the best of the others. The estimates come from
the pooled model.
"""

from typing import ClassVar

import numpy as np

from selector.base.names import Context
from selector.model.state import State
from selector.policies.base import Floats
from selector.policies.grid import capped, chance_of_top, normal_masses
from selector.policies.pooled.policy import Pooled
from selector.policies.soft_top import with_floor


class TopTwo(Pooled):
    default_decay_rate: ClassVar[float] = 1.0  # best-arm identification must not forget evidence
    seeks_best_arm: ClassVar[bool] = True
    clearly_worse: ClassVar[float] = 2.5

    def probabilities(self, state: State, arms: list[str], context: Context, count: int, now: float) -> Floats:
        means, deviations, _ = self.estimates(state, arms, context, now)
        best = chance_of_top(normal_masses(means, deviations))
        lead = int(best.argmax())
        others = 1 - best
        others[lead] = np.delete(best, lead).sum()  # 1 - best could round to zero here
        odds = best / others
        challenges = odds.sum() - odds
        challenges[lead] = np.delete(odds, lead).sum()
        return with_floor(capped(best * (1 + challenges), count), count, state.sessions)
