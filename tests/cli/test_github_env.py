import os
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from selector.base.variables import SHELL_VARIABLES, github_env
from selector.service.creation import init
from tests.github import read_env_file
from tests.support import SELECTOR

EMPTY = dict.fromkeys(SHELL_VARIABLES, "")
_PIECES = st.sampled_from(["\n", "\r", "\r\n", "EOF", "\nEOF\n", "_", "<<", "=", "PATH=/x", " ", "'", "\x85", "é"])


@given(st.lists(st.lists(_PIECES).map("".join), max_size=3))
def test_any_text_is_read_back_as_it_was_and_sets_nothing_else(values):
    variables = {f"V{number}": value for number, value in enumerate(values)}
    assert read_env_file(github_env(variables)) == variables


def test_a_decision_is_one_plain_line_a_variable(home, cli):
    init(home, None, {"arms": ["codex:gpt-5.4@high"]})
    assert cli("select", "--id", "a<<b", "--task", "x='$y'", "--github-env").out.splitlines() == [
        "SELECTOR_ID=a<<b",
        "SELECTOR_ARM=codex:gpt-5.4@high",
        "SELECTOR_HARNESS=codex",
        "SELECTOR_MODEL=gpt-5.4",
        "SELECTOR_ARMS=codex:gpt-5.4@high",
        "SELECTOR_EFFORT=high",
        "SELECTOR_TASK=x='$y'",
        "SELECTOR_RUNG=1",
        "SELECTOR_CAP=",
    ]


def test_arms_that_look_like_the_files_own_syntax_stay_one_value(home, cli):
    init(home, None, {"kind": "many-of", "arms": (arms := ["EOF", "EOF_", "PATH=/x"])})
    variables = read_env_file(cli("select", "--count", 3, "--github-env").out)
    assert variables.keys() == EMPTY.keys()
    assert sorted(variables["SELECTOR_ARMS"].split("\n")) == arms


def test_a_failure_or_a_settled_task_empties_the_variables_of_an_earlier_step(state, cli):
    earlier = cli("select", "--id", "s", "--task", "t", "--github-env").out
    cli("reward", "s", 1)
    for words, status in (("--task t", 3), ("--only nope", 2), ("--no-such-option", 2)):
        assert read_env_file(earlier + cli("select", "--github-env", *words.split(), status=status).out) == EMPTY
    refused = cli("select", "--github-env", "--json", status=2)
    assert (read_env_file(refused.out), "keep one" in refused.err) == (EMPTY, True)


def test_it_is_utf_8_whatever_the_locale(served):
    command = [*SELECTOR, "select", "--id", "é 模型", "--github-env"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert read_env_file(printed.decode())["SELECTOR_ID"] == "é 模型"
