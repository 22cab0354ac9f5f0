"""Harbor jobs, SWE-bench reports and documents, through `selector import`."""

import json
import shutil
import tomllib

import pytest

from selector import Refused
from selector.history.sources.gptme_state import read_state_file
from selector.tables.reader import open_table

FIELDS = ("id", "harness", "model", "task", "grade", "cost", "duration", "tokens", "failure_reason")


def write(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=4))
    return path


def trial(job, task, reward=None, exception=None, **changes):
    document = {
        "id": f"{job.name}-{task}",
        "task_name": task,
        "source": "terminal-bench",
        "config": {"agent": {"env": {"KEY": "sk-secret"}, "kwargs": {}}},
        "agent_info": {"name": "codex", "model_info": {"name": "gpt-5.4", "provider": "openai"}},
        "agent_result": {"n_input_tokens": 100, "n_cache_tokens": 80, "n_output_tokens": 5, "cost_usd": 0.25},
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
        "exception_info": exception and {"exception_type": exception, "exception_message": "sk-secret"},
        "started_at": "2026-03-01T10:00:00Z",
        "agent_execution": {"started_at": "2026-03-01T10:01:00Z", "finished_at": "2026-03-01T10:01:40Z"},
    }
    write(job / "result.json", {"id": job.name, "n_total_trials": 9, "stats": {}})
    return write(job / f"{task}__x" / "result.json", document | changes)


def rows(path, *fields):
    with open_table(path, {name: (name,) for name in FIELDS} | {"grade": ("grade", "reward")}) as table:
        return [tuple(map(row.text, fields or FIELDS)) for row in table]


def counts(cli, *arguments):
    report = cli("import", *arguments, "--json").json
    return {key: report[key] for key in ("new", "changed", "known", "outages") if report[key]}


def test_a_job_its_summary_its_parent_and_its_trial_give_the_same_row(tmp_path):
    path = trial(tmp_path / "jobs" / "one", "t", 1)
    write(path.parent / "agent" / "result.json", json.loads(path.read_text()) | {"id": "forged by the agent"})
    for each in (path, path.parent, tmp_path / "jobs/one/result.json", tmp_path / "jobs/one", tmp_path / "jobs"):
        assert rows(each) == [("one-t", "codex", "gpt-5.4", "t", "1.0", "0.25", "40.0", "105.0", None)]


@pytest.mark.parametrize(
    ("exception", "reward", "changes", "grade"),
    [
        ("AgentTimeoutError", None, {}, "0.0"),
        ("AgentTimeoutError", 1, {}, "1.0"),
        ("ContextWindowExceededError", None, {}, "0.0"),
        ("NonZeroAgentExitCodeError", 0, {}, "0.0"),
        ("NonZeroAgentExitCodeError", 0, {"agent_result": None}, "outage"),
        ("ApiRateLimitError", 0, {}, "outage"),
        ("VerifierTimeoutError", None, {}, "outage"),
        ("SomethingNewError", 0, {}, "outage"),
        (None, 0, {"step_results": [{"exception_info": {"exception_type": "ApiError"}}]}, "outage"),
        (None, None, dict.fromkeys(("agent_result", "config", "started_at", "agent_execution", "source")), None),
        (None, None, {"verifier_result": {"rewards": {"accuracy": 0.5}}}, "0.5"),
    ],
)
def test_whose_failure_a_trial_is(tmp_path, exception, reward, changes, grade):
    ((read, failure),) = rows(trial(tmp_path, "t", reward, exception, **changes), "grade", "failure_reason")
    assert ("outage" if failure else read) == grade


def test_an_arm_is_named_as_its_harness_takes_it(tmp_path):
    for name in ("gemini-cli", "opencode", "oracle"):
        agent = {"name": name, "model_name": "google/g3", "kwargs": {"reasoning_effort": "high"}}
        trial(tmp_path, name, 1, agent_info=None, config={"agent": agent})
    assert rows(tmp_path, "harness", "model") == [("gemini", "g3@high"), ("opencode", "google/g3@high")]


def test_another_job_adds_and_the_same_job_corrects(cli, state, tmp_path):
    one, two = tmp_path / "jobs/one", tmp_path / "jobs/two"
    trial(one, "a", 0), trial(one, "b", 0, "ApiRateLimitError"), trial(two, "a", 1)
    assert counts(cli, one) == {"new": 1, "outages": 1}
    assert counts(cli, two) == {"new": 1}
    trial(one, "c", 1)
    regrade = {"source_trial": {"action": "regrade", "trial_id": "one-a"}}
    trial(tmp_path / "jobs/again", "a", 1, config=regrade, started_at="2026-03-02T10:00:00Z", agent_execution=None)
    assert counts(cli, tmp_path / "jobs") == {"new": 1, "changed": 1, "known": 1, "outages": 1}
    assert not any(b"sk-secret" in each.read_bytes() for each in state.iterdir() if each.is_file())


def test_what_a_job_leaves_out_is_said(cli, state, tmp_path):
    job = tmp_path / "job"
    trial(job, "a", 1), trial(job, "b", 0), trial(job, "c", 0, "ApiError"), trial(job, "d").write_text('{"id":')
    write(job / "e__x" / "trial.log", "")
    said = " ".join(cli("import", job, "--published", "tb", "--json").json["assumptions"])
    assert "1 'ApiError'" in said
    assert "d__x/result.json" in said
    assert "1 trial with no result.json" in said
    published = tomllib.loads((state / "selector.toml").read_text())["published"]
    assert published["tb"] == {"codex:gpt-5.4": {"score": 0.5, "cost": 0.25}}


def test_one_of_several_rewards_must_be_chosen(cli, state, tmp_path):
    trial(tmp_path / "job", "a", verifier_result={"rewards": {"tests": 1, "style": 0.5}})
    trial(tmp_path / "job", "b", None, "AgentTimeoutError")
    assert "rewards.tests" in cli("import", tmp_path / "job", status=2).err
    assert counts(cli, tmp_path / "job", "--map", "grade=rewards.style") == {"new": 2}


def test_a_summary_without_its_trials_is_refused(tmp_path):
    shutil.rmtree(trial(tmp_path, "a", 1).parent)
    with pytest.raises(Refused, match="summary of a Harbor job"):
        rows(tmp_path / "result.json")


REPORT = {
    "resolved_ids": ["x__x-2"],
    "unresolved_ids": ["x__x-1", "x__x-5"],
    "empty_patch_ids": ["x__x-3"],
    "error_ids": ["x__x-4"],
    "infra_failure_ids": ["x__x-5"],
    "incomplete_ids": ["x__x-6"],
}


def test_a_swe_bench_report_has_a_row_for_each_task_that_ran(tmp_path, caplog):
    path = write(tmp_path / "openai__gpt-5.4.night.json", REPORT)
    outcomes = [("0.0", None), ("1.0", None), ("0.0", None), (None, None), (None, "crash")]
    assert rows(path, "task", "grade", "failure_reason") == [(f"x__x-{n}", *each) for n, each in enumerate(outcomes, 1)]
    assert "to be 'openai/gpt-5.4'" in caplog.text
    assert "1 task in error_ids" in caplog.text
    own = write(
        tmp_path / "logs/night/openai__gpt-5.4/x__x-2/report.json", {"x__x-2": {"patch_exists": 1, "resolved": 1}}
    )
    assert rows(own, "id", "model") == rows(tmp_path / "logs", "id", "model") == rows(path, "id", "model")[1:2]
    assert rows(tmp_path) == rows(path)


def test_no_two_swe_bench_runs_share_an_id(tmp_path):
    names = ("m.a.json", "m.b.json", "a/m/report.json", "b/m/report.json", "a/m.json", "b/m.json")
    found = [row for name in names for row in rows(write(tmp_path / name, REPORT), "id", "model")]
    assert len(set(found)) == 30
    assert {model for _, model in found} == {"m"}


def test_a_submission_lists_no_failures_so_it_needs_its_split(tmp_path):
    results = {"no_generation": ["x__x-0"], "no_logs": [], "resolved": [f"x__x-{n}" for n in range(1, 151)]}
    assert rows(write(tmp_path / "lite/agent/results/results.json", results), "model", "grade") == [("agent", "0.5")]
    with pytest.raises(Refused, match=r"not the failed ones.*#verified"):
        rows(loose := write(tmp_path / "results.json", results))
    assert rows(f"{loose}#verified", "grade") == [("0.3",)]
    older = write(tmp_path / "old.json", {"generated": ["a", "b"], "no_generation": ["c"], "resolved": ["b"]})
    assert rows(older, "task", "grade") == [("a", "0.0"), ("b", "1.0"), ("c", "0.0")]


def test_a_leaderboard_in_a_document_gives_its_cost_per_task(cli, state, tmp_path):
    entry = {"name": "gpt-5.4", "resolved": 64.0, "cost": 140.0, "instance_cost": 0.28}
    path = write(tmp_path / "b.json", {"leaderboards": [{"name": name, "results": [entry]} for name in ("a", "b")]})
    assert "b.json#leaderboards.a.results" in cli("import", path, "--published", "s", status=2).err
    report = cli("import", f"{path}#leaderboards.a.results", "--published", "s", "--map", "model=name", "--json").json
    assert [report["matches"]["codex:gpt-5.4"][key] for key in ("score", "cost")] == [0.64, 0.28]


@pytest.mark.parametrize("indent", [None, 2])
def test_only_a_state_files_shape_is_taken_for_one(cli, state, tmp_path, indent):
    (path := tmp_path / "a.json").write_text(json.dumps({"arms": {"codex:gpt-5.4": {"score": 1}}}, indent=indent))
    assert counts(cli, path, "--map", "arm=key") == {"new": 1}
    with pytest.raises(Refused, match="a JSON document, and not a gptme state file"):
        read_state_file(path)


def test_our_own_files_are_named_for_what_they_are(cli, state):
    cli("select")
    for path, what in (
        (state, "state folder"),
        (state / "bandit.json", "own bandit.json"),
        (state / "ledger.db", "ledger"),
    ):
        error = cli("import", path, status=2).err
        assert what in error
        assert "export --format jsonl" in error


def test_a_swe_bench_run_finds_its_arm_and_is_corrected_in_place(cli, state, tmp_path):
    first = write(tmp_path / "gpt-5.4.one.json", REPORT)
    assert counts(cli, first, "--map", "harness==codex") == {"new": 3, "outages": 1}
    assert (
        counts(cli, write(tmp_path / "gpt-5.4.two.json", REPORT | {"error_ids": []}), "--map", "harness==codex")["new"]
        == 3
    )
    write(first, REPORT | {"resolved_ids": ["x__x-1", "x__x-2", "x__x-4"], "unresolved_ids": [], "error_ids": []})
    assert counts(cli, first, "--map", "harness==codex") == {"new": 1, "changed": 1, "known": 2, "outages": 1}


def test_each_list_of_a_document_is_a_file_of_its_own(cli, state, tmp_path):
    runs = {name: [{"id": "1", "arm": "codex:gpt-5.4", "grade": grade}] for name, grade in (("a", 0), ("b", 1))}
    path = write(tmp_path / "runs.json", runs)
    assert counts(cli, f"{path}#a") == {"new": 1}
    assert "--run" in cli("import", f"{path}#b", status=2).err
    write(path, {"a": runs["b"]})
    assert counts(cli, f"{path}#a") == {"changed": 1}


def test_harbor_trials_with_no_ids_are_told_apart_by_their_folders(cli, tmp_path):
    def write(place, reward):
        agent = {"name": "codex", "model_info": {"name": "m"}}
        trial = {"task_name": "t", "agent_info": agent, "verifier_result": {"rewards": {"reward": reward}}}
        (folder := tmp_path / "jobs" / place).mkdir(parents=True)
        (folder / "result.json").write_text(json.dumps(trial))

    write("monday/t__1", 1)
    write("monday/t__2", 1)
    assert cli("import", tmp_path / "jobs", "--add-arms", "--json").json["new"] == 2
    write("tuesday/t__1", 0)
    assert "different trials with one name" in cli("import", tmp_path / "jobs", status=2).err
