from collections import Counter
from random import Random

import pytest

from selector.policies.sampler import draw


@pytest.mark.parametrize("probabilities", [[0, 0.7, 0.05, 0.25, 0], [1, 0, 0.6, 0.3, 0.1], [0.9, 0.9, 1, 0.2, 0]])
def test_each_arm_is_included_with_its_chance(probabilities):
    vector, count, rng, picks = (
        dict(zip("abcde", probabilities, strict=True)),
        round(sum(probabilities)),
        Random(0),
        Counter(),
    )
    for _ in range(10_000):
        picked = draw(vector, count, rng)
        assert len(set(picked)) == count
        picks.update(picked)
    for arm, chance in vector.items():
        assert abs(picks[arm] / 10_000 - chance) <= 4 * (chance * (1 - chance) / 10_000) ** 0.5


def test_neighbours_in_the_list_are_picked_together_too():
    rng = Random(0)
    assert len({frozenset(draw(dict.fromkeys("abcd", 0.5), 2, rng)) for _ in range(200)}) == 6
