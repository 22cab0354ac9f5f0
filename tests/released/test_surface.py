"""A program written against a release keeps working, and what a release stored keeps opening."""

import re

import pytest

from tests.released.surface import SURFACES, golden, snapshot

UPDATE = "run: .venv/bin/python -m tests.released.surface"


@pytest.mark.parametrize("name", SURFACES)
def test_nothing_released_is_gone_and_nothing_is_added_by_accident(name):
    released, today = set(golden(name)), set(SURFACES[name]())
    # A required parameter may become optional, since every call that gave it still works.
    kept = today | {re.sub(r"\((\w+) = .*\) (at \d+|by name)$", r"(\1) \2", line) for line in today}
    assert sorted(released - kept) == [], "these were released, and must stay"
    assert sorted(today - released) == [], f"if these are meant to be released, {UPDATE}"


def test_the_state_changes_only_with_the_snapshots_version():
    assert snapshot() == golden("snapshot"), f"raise SNAPSHOT_SHAPE if State has changed, then {UPDATE}"
