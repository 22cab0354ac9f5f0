import csv
import gzip

import pytest

from selector import Selector
from tests.health.benches import Bench, left_after_fix
from tests.support import ARMS, shared


def duplicates(*arms):
    return [each.arm for each in Bench(dict.fromkeys(arms)).findings("duplicate-arms")]


@pytest.mark.parametrize(
    "twin", ["h:anthropic/sonnet-4-6", "h:Sonnet_4.6", "h:sonnet-4-6-20260217", "h:sonnet-4-6-latest"]
)
def test_another_spelling_of_an_arm_is_a_duplicate(twin):
    assert duplicates("h:sonnet-4-6", twin) == [twin]


@pytest.mark.parametrize(
    "arms",
    [
        ("h:gpt-5", "h:gpt-5-mini", "h:gpt-5.1", "h:gpt-51", "other:gpt-5"),
        ("h:sonnet-4-20250101", "h:sonnet-4-20260101"),
        ("c", "c++", "c#", "use-git", "never-use-git"),
    ],
)
def test_arms_that_differ_are_no_duplicates(arms):
    assert duplicates(*arms) == []


@pytest.mark.parametrize(
    "table", ["terminal-bench-1/outcomes.csv", "terminal-bench-2/outcomes.csv.gz", "openhands-index/outcomes.csv.gz"]
)
def test_real_arms_are_no_duplicates(table):
    with (gzip.open if table.endswith(".gz") else open)(shared(f"data/{table}"), "rt") as file:
        arms = {f"{row['harness']}:{row['model']}" for row in csv.DictReader(file)}
    assert len(arms) >= 12
    assert duplicates(*sorted(arms)) == []


@pytest.mark.parametrize(("old", "new", "arm"), [(f'"{ARMS[0]}",', "", ARMS[0]), ("rate = 0.99", "rate = 0.9", None)])
def test_an_edit_that_retires_an_arm_or_changes_decay_is_a_note(cli, state, old, new, arm):
    selector, file = Selector.open(state), state / "selector.toml"
    selector.observe(ARMS[0], 1)
    file.write_text(file.read_text().replace(old, new))
    findings = cli("audit", "--json").json["findings"]
    assert [(each["check"], each["severity"], each["arm"]) for each in findings] == [("settings-changed", "note", arm)]
    assert not left_after_fix(cli, selector, "settings-changed")


def test_the_same_changes_by_command_are_not_noted(state):
    selector = Selector.open(state)
    selector.retire_arms(ARMS[0])
    selector.set_decay(rate=0.9)
    assert not selector.audit().findings
