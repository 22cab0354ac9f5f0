import pytest

from scripts import build_leaderboards
from selector.discovery.leaderboards import published_for, scores_of
from tests.support import shared


@pytest.mark.parametrize(
    ("arm", "entry"),
    [
        ("claude-code:claude-opus-4-7", "claude-opus-4.7"),
        ("claude-code:claude-opus-4-7[1m]@xhigh", "claude-opus-4.7"),
        ("claude-code:claude-haiku-4-5-20251001", "claude-haiku-4.5"),
        ("claude-code:us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4.5"),
        ("gptme:openrouter/z-ai/glm-5@z-ai", "glm-5"),
        ("gemini:gemini-3.1-pro-preview-customtools", "gemini-3.1-pro"),
        ("codex:gpt-5.1-codex-max@high", "gpt-5.1-codex-max"),
        ("codex:gpt-5.4-mini", None),
        ("claude-code:opus", None),
    ],
)
def test_an_arm_gets_its_own_models_entry_however_it_is_spelled(arm, entry):
    tables = published_for([arm])
    assert {name for table in tables.values() for name in table} == ({entry} if entry else set())
    assert scores_of(arm) == {name: table[entry] for name, table in tables.items()}


def test_a_good_harness_is_no_advantage():
    results = [("a", "good", 80), ("a", "poor", 60), ("b", "good", 70)]
    runs = [{"model": model, "harness": harness, "pct": pct} for model, harness, pct in results]
    assert build_leaderboards.model_scores(runs) == {"a": 0.7, "b": 0.6}


def test_the_shipped_table_is_what_the_script_builds():
    for origin in build_leaderboards.ORIGINS.values():
        shared(f"data/{origin.folder}/runs.csv")
    assert build_leaderboards.render(shared("data")) == build_leaderboards.TABLE.read_text()
