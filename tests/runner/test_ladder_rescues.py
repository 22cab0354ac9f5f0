"""What a ladder cannot undo by itself, and must say."""

import pytest

from tests.runner.ladders import WIN, refs, sh
from tests.support import needs

pytestmark = needs("git")


@pytest.mark.parametrize(("move", "name"), [("mv data/db db", "db"), ("mv data data2; echo >> data2/keep", "data2/db")])
def test_an_ignored_file_that_a_failed_attempt_moved_is_kept_for_good(repository, climb, move, name):
    sh("echo data/ > .gitignore; mkdir data; echo precious > data/db; echo other > data/keep")
    warnings = climb(move, WIN)["attempts"][0]["warnings"]
    assert any("refs/selector/t/rescued-1" in each and name in each for each in warnings)
    assert sh(f"git show refs/selector/t/rescued-1:{name}").strip() == "precious"


def test_ordinary_work_is_not_rescued(repository, climb):
    assert climb("mv code moved; echo new > file", WIN)["solved"]
    assert not [ref for ref in refs() if "rescued" in ref]


def test_resuming_after_a_false_pass_warns_of_its_change(repository, climb, agents, cli):
    climb(WIN)
    cli("reward", "t", 0, "--amend")
    assert "was taken back" in cli("run", "--task", "t", *agents(WIN, "touch more")).err
