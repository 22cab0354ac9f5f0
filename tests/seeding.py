"""Seeds the picks of every bandit in the tests' own process. One in another process still draws afresh.

`--picks-seed N` gives other picks, to find a test that holds only by luck.
"""

from random import Random

import pytest

from selector.service import bandit


def pytest_addoption(parser):
    parser.addoption("--picks-seed", type=int, default=0, help="the seed of the picks made in the tests' own process")


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef, request):
    _seed_picks(request.config, fixturedef.argname)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item):
    _seed_picks(item.config, item.nodeid)


def _seed_picks(config, name):
    """Each fixture and test has a seed of its own, so that its picks do not depend on what ran before it."""
    seeds = Random(f"{config.getoption('picks_seed')} {name}")
    bandit.Random = lambda: Random(seeds.random())
