"""The [published.NAME] tables of selector.toml."""

import tomllib

import pytest

from selector import Refused, Selector
from selector.config.published import MAX_SCORES, MAX_TABLES, Score
from selector.config.settings import resolve
from selector.policies import POLICIES

TABLE = """
# From the leaderboard
[published.swe-bench]
"claude-code:claude-opus-4-7@high" = 0.82  # their own run
"gpt-5.4" = { score = 0.77, cost = 1.20 }

[published.empty]
"""


def read(text):
    return resolve({"arms": ["codex:gpt-5.4"]} | tomllib.loads(text), POLICIES).published


def test_scores_are_kept_as_written():
    scores = {"claude-code:claude-opus-4-7@high": Score(0.82), "gpt-5.4": Score(0.77, 1.2)}
    assert read(TABLE) == {"swe-bench": scores, "empty": {}}
    assert read('[published."tb-2.0"]\na = 0\nb = 1') == {"tb-2.0": {"a": Score(0.0), "b": Score(1.0)}}


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("[published.b]\nm = 82", "write 0.82"),
        ("[published.b]\nm = { score = 74.4 }", "write 0.744"),
        ("[published.b]\nm = nan", "outside 0 to 1"),
        ("[published.b]\nm = -0.1", "outside 0 to 1"),
        (f"[published.b]\nm = {10**400}", "outside 0 to 1"),
        ('[published.b]\nm = "0.8"', "without quotes"),
        ("[published.b]\nm = true", "not a number"),
        ("[published.b]\nm = [0.8, 1.2]", "not a number"),
        ("[published.b]\nm = { score = 0.8, cost = -1 }", "dollars per task"),
        ("[published.b]\nm = { score = 0.8, cost = nan }", "dollars per task"),
        ("[published.b]\nm = { score = 0.8, cost = true }", "dollars per task"),
        ("[published.b]\nm = { cost = 1 }", "has no score"),
        ("[published.b]\nm = {}", "has no score"),
        ("[published.b]\nm = { scor = 0.8 }", "did you mean 'score'"),
        ('[published.b]\n"" = 0.8', "is empty"),
        ("[published.b]\ngpt-5.4 = 0.77", '"gpt-5.4" = 0.77'),
        ("[published.b]\ngemini-2.5-pro = { score = 0.7 }", '"gemini-2.5-pro" = '),
        ('[published.terminal-bench-2.0]\n"gpt-5.4" = 0.77', '[published."terminal-bench-2.0"]'),
        ("[published.terminal-bench-2.0]", '[published."terminal-bench-2.0"]'),
        ("[published.swe.verified]\nopus = 0.77", '[published."swe.verified"]'),
        ('[published]\n"gpt-5.4" = 0.77', "[published.swe-bench]"),
        ("[published]\ngpt-5.4 = 0.77", "[published.swe-bench]"),
        ("[published]\nopus = { score = 0.77, cost = 1 }", "[published.swe-bench]"),
        ("published = 3", "not a table"),
    ],
    ids=lambda text: text[:50],
)
def test_a_mistake_is_refused_with_its_fix(text, fix):
    with pytest.raises(Refused) as refusal:
        read(text)
    assert fix in str(refusal.value)


def test_the_size_is_limited():
    too_long = {"b": {f"m{n}": 0.5 for n in range(MAX_SCORES + 1)}}
    for published in (too_long, {f"b{n}": {} for n in range(MAX_TABLES + 1)}):
        with pytest.raises(Refused, match="the limit is"):
            Selector.in_memory({"arms": ["a"], "published": published})


def test_scores_stay_out_of_alpha_and_beta():
    arm = Selector.in_memory({"arms": ["h:m"], "published": {"b": {"h:m": 0.8}}}).status().arms["h:m"]
    assert (arm.alpha, arm.beta) == (1, 1)


def test_other_edits_keep_the_table_and_its_comments(cli, home):
    cli("init", "--arm", "codex:gpt-5.4")
    path = home / "selector.toml"
    path.write_text(path.read_text() + TABLE)
    cli("arms", "add", "aider:gpt-5.4")
    cli("arms", "alias", "aider:gpt-5.4", "codex:gpt-5.4")
    cli("decay", "set", "none")
    assert TABLE in path.read_text()
    assert cli("status", "--json").json["warnings"] == []


def test_an_edit_is_logged_in_one_line_and_its_near_misses_are_warned_of(cli, home):
    cli("init", "--arm", "codex:gpt-5.4")
    cli("status")
    path = home / "selector.toml"
    path.write_text(path.read_text() + '[published.b]\n"gtp-5.4" = 0.5\n' + "".join(f"m{n} = 1\n" for n in range(300)))
    [warning] = cli("status", "--json").json["warnings"]
    assert "did you mean 'codex:gpt-5.4'" in warning
    assert "added published.b, with 301 scores" in cli("log").out
