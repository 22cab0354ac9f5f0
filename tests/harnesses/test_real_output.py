"""Everything that the real programs printed in the preset check, read again."""

import json
import os
import shutil
import time
from datetime import datetime
from pathlib import Path

import pytest

from rigs.preset_cases import CASES, PROGRAMS
from selector.config.launch import LaunchSettings
from selector.harnesses import PRESETS
from selector.runner.ending import SessionFacts, classify
from selector.runner.output import read
from selector.runner.usage import add_usage
from tests.runner.stubs import FIXTURES, facts


def replayed(harness, case, monkeypatch):
    name = f"{harness}-{case}"
    known, out = facts(name), Path("session.out")
    for suffix, written in known["written"].items():
        if (FIXTURES / f"{name}{suffix}").exists():
            os.utime(shutil.copy(FIXTURES / f"{name}{suffix}", out.with_suffix(suffix)), (written, written))
    if (FIXTURES / f"{name}.log").exists():
        first = json.loads(out.read_text().splitlines()[0])
        log = Path(
            f".codex/sessions/1/2/3/rollout-{first['thread_id']}.jsonl"
            if harness == "codex"
            else f".gemini/tmp/work/chats/session-1-{first['session_id'][:8]}.jsonl"
        )
        log.parent.mkdir(parents=True)
        shutil.copy(FIXTURES / f"{name}.log", log)
    monkeypatch.setattr(time, "time", lambda: max(known["written"].values()))
    reading = read(PRESETS[harness], out, known["exit_code"] != 0 or "silence" in CASES[case].steps, {"HOME": "."})
    told = SessionFacts(
        known["exit_code"], known["timed_out"], 25 if case == "late-silence" else None, known["changed"]
    )
    ending = classify(PRESETS[harness], reading, told._replace(is_preset=True))
    add_usage(ending, reading, LaunchSettings(), f"{harness}:{PROGRAMS[harness].model}")
    return ending


def of_case(case):
    return pytest.mark.parametrize("harness", CASES[case].harnesses)


@pytest.mark.parametrize(("harness", "case"), [(each, case) for case in CASES for each in CASES[case].harnesses])
def test_each_session_ends_as_it_should_and_has_a_cost_if_a_model_answered(harness, case, monkeypatch):
    ending, wanted = replayed(harness, case, monkeypatch), CASES[case].ending
    assert ending.reason == (None if wanted in ("passed", "failed", "graded") else wanted)
    assert bool(ending.cost) == (CASES[case].steps[0] in ("edit", "begin", "done"))
    assert bool(ending.served) == (case == "substituted" or (case == "effort" and harness == "gptme"))
    if ending.reason == "rate-limit" and "quota" not in case:
        assert ending.whole_account == ("429" not in case)


@of_case("late-spend-cap")
def test_a_spend_cap_rests_until_the_day_that_it_names(harness, monkeypatch):
    back = datetime.fromisoformat(replayed(harness, "late-spend-cap", monkeypatch).until).timestamp()
    assert (back % 86400, (back - time.time()) // 86400) == (0, 4)


@of_case("plan-use")
def test_the_use_of_a_plan_is_read(harness, monkeypatch):
    (quota,) = replayed(harness, "plan-use", monkeypatch).quotas
    assert (quota.used, quota.resets) == (0.92, pytest.approx(time.time() + 3 * 3600, abs=60))


@pytest.mark.parametrize("harness", ["claude-code", "codex", "gemini", "opencode"])
def test_a_session_that_was_denied_some_tools_and_worked_anyway_says_so(harness, monkeypatch):
    ending = replayed(harness, "limits", monkeypatch)
    assert (ending.reason, ending.denied) == (None, True)


def test_a_time_out_while_opencode_waits_to_retry_is_the_limit_that_it_waits_for(monkeypatch):
    replayed("opencode", "late-quota", monkeypatch)
    Path("session.out").write_text("".join(Path("session.out").read_text().splitlines(keepends=True)[:3]))
    reading = read(PRESETS["opencode"], Path("session.out"), True)
    assert classify(PRESETS["opencode"], reading, SessionFacts(143, timed_out=True)).reason == "rate-limit"
