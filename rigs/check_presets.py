"""Run the real harnesses through `selector run --check`, against a stub of the model APIs, and check how each ends.

It takes the harnesses from the PATH. They run in a network namespace that holds nothing but loopback, with a
throw-away HOME and dummy keys, so nothing is spent and nothing leaves the machine. It needs Linux, unshare, ip, git,
pytest, and bwrap and socat for the sandboxes.
"""

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

from rigs import model_apis, model_stub
from rigs.preset_cases import CASES, PROGRAMS, replies
from rigs.preset_fixtures import keep_fixture
from rigs.processes import REPO, SELECTOR, positive

PROMPT = "Fix the failing test"
INSIDE = "--inside-namespace"
_SILENCE = 25  # seconds; more than any harness takes to start
_CACHED = model_apis.CACHED_TOKENS
_TOKENS_A_REPLY = model_apis.INPUT_TOKENS + model_apis.OUTPUT_TOKENS
# Dollars for one reply at list prices, which are per million fresh, cached and output tokens.
_PRICES = {"claude-code": (5, 0.5, 25), "codex": (2.5, 0.25, 15), "opencode": (3, 0.3, 15), "gptme": (3, 0.3, 15)}
# What "edit" lets through: a command in the folder, a command that writes outside it, and an edit outside it.
_ALLOWED = {"claude-code": {"ran"}, "codex": {"ran"}, "gptme": {"ran", "by-edit"}}


def enter_namespace() -> None:
    """Start again in a new network namespace, and go on only once it is seen to hold nothing but loopback."""
    if INSIDE not in sys.argv:
        for tool in ("unshare", "ip", "git", "pytest", "bwrap", "socat"):
            if not shutil.which(tool):
                sys.exit(f"error: {tool} is not on the PATH; install it")
        as_root = ["--map-root-user"] if os.geteuid() else []
        os.execvp("unshare", ["unshare", "--net", *as_root, sys.executable, *sys.argv, INSIDE])
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("error: the network namespace has more than loopback, so no harness was started")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def environment(folder: Path, harness: str, case: str, url: str) -> dict[str, str]:
    """Nothing of the user's own but the PATH. Retries are cut short where a harness allows it."""
    home = folder / "home"
    codex = f'model_provider = "stub"\n[model_providers.stub]\nname = "stub"\nbase_url = "{url}/v1"\nenv_key = "KEY"\n'
    gemini = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "general": {"maxAttempts": 2}}
    for name, text in (
        (".codex/config.toml", codex + "request_max_retries = 1\nstream_max_retries = 1\n"),
        (".gemini/settings.json", json.dumps(gemini)),
        (".gitconfig", "[user]\nname = test\nemail = test@example.com\n"),
    ):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    (folder / "tmp").mkdir()
    # claude tells of a plan's limit only when it is logged in to a plan.
    on_a_plan = harness == "claude-code" and case in ("quota", "late-quota", "plan-use")
    keys = ("CLAUDE_CODE_OAUTH_TOKEN" if on_a_plan else "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY", "KEY")
    denying = {"OPENCODE_PERMISSION": '{"edit":"ask"}', "GPTME_SANDBOX": "firejail"}  # which is not installed
    return {
        **dict.fromkeys(keys, "dummy"),
        **({**denying, "GEMINI_CLI_TRUST_WORKSPACE": "true"} if case == "denied" else {}),
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "TMPDIR": str(folder / "tmp"),
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "SELECTOR_STATE": str(home / "selector"),
        "ANTHROPIC_BASE_URL": f"{url}/v1" if harness == "opencode" else url,
        "ANTHROPIC_API_BASE": url,
        "OPENAI_BASE_URL": f"{url}/v1",
        "GOOGLE_GEMINI_BASE_URL": url,
        "IS_SANDBOX": "1",  # or claude refuses full permissions to the namespace's root
        "CLAUDE_CODE_MAX_RETRIES": "2",
        "GPTME_LLM_MAX_RETRIES": "2",
        "AIDER_EDIT_FORMAT": "diff",
        "AIDER_CHECK_UPDATE": "false",
        "AIDER_SHOW_RELEASE_NOTES": "false",
    }


def arms_for(harness: str, case: str) -> tuple[str, str]:
    """The arm to run, and another of its harness."""
    program = PROGRAMS[harness]
    if case == "effort":
        model = "openai/gpt-5.4" if harness in ("gptme", "aider") else program.model
        return f"{harness}:{model}@high", f"{harness}:{model}@low"
    return f"{harness}:{program.model}", f"{harness}:{program.other_model}"


def play_for(harness: str, case: str, work: Path) -> model_stub.Play:
    program = PROGRAMS[harness]
    play = model_stub.Play(replies(harness, case, work), program.mark)
    if case == "substituted":
        play.answers_as = program.other_model.rpartition("/")[2]
        play.headers = {"openai-model": play.answers_as}
    elif case == "plan-use":
        play.headers = model_apis.quota_headers(0.92)
    return play


def check(harness: str, case: str, selector: list[str], keep: Path | None) -> bool:
    # Not under /tmp, which the sandboxes leave writable.
    with tempfile.TemporaryDirectory(prefix="selector-", dir="/var/tmp") as scratch:
        folder = Path(scratch)
        (work := folder / "work").mkdir()
        (work / "test_answer.py").write_text("def test_it():\n    from answer import ANSWER\n    assert ANSWER == 42\n")
        with model_stub.serving(play := play_for(harness, case, work)) as stub:
            env = environment(folder, harness, case, stub.url)
            env |= {"PYTHONPATH": str(REPO)} if selector == list(SELECTOR) else {}

            def call(*command: str) -> "subprocess.CompletedProcess[str]":
                return subprocess.run(command, cwd=work, env=env, input="", capture_output=True, text=True)

            call("sh", "-c", "git init && git add . && git commit -m start")
            arm, other = arms_for(harness, case)
            call(*selector, "init", "--arm", arm, "--arm", other)
            _adjust_settings(folder / "home/selector/selector.toml", harness, case)
            limit = str(_SILENCE + 10) if case == "time-out" else "4m"
            options = ("--json", "--only", arm, "--timeout", limit)
            ran = call(*selector, "run", "--prompt", PROMPT, "--check", "pytest -q", *options)
            if "result" not in (report := json.loads(ran.stdout or "{}")):
                sys.exit(f"error: selector did not run {harness}: {ran.stdout}{ran.stderr}")
            status = json.loads(call(*selector, "status", "--json").stdout)
            version = re.search(r"\d+\.\d+\.\d+", call(PROGRAMS[harness].name, "--version").stdout)
        wanted = _of_the_ending(report, ran.returncode, case) | _of_the_use(report, play, harness, case)
        wanted |= _of_the_case(report, status, play, harness, case, folder)
        faults = [fault for fault, holds in wanted.items() if not holds]
        if keep and report["transcript"]:
            keep_fixture(keep / f"{harness}-{case}", report, version[0] if version else "", folder)
    verdict = f"WRONG: {'; '.join(faults)}; {report['why']}" if faults else "ok"
    ended = report["reason"] or f"grade {report['grade']}"
    print(f"{harness:12} {case:16} exit {report['exit_code']!s:4} {ended:11} {verdict}", flush=True)
    return not faults


def _adjust_settings(path: Path, harness: str, case: str) -> None:
    permissions = CASES[case].permissions
    text = re.sub(r"(?m)^permissions = .*", f'permissions = "{permissions}"' if permissions else "", path.read_text())
    text += f'\nidle_timeout = "{_SILENCE}s"' * (case == "late-silence")
    path.write_text(text + f'\n[pools]\nplan = ["{harness}"]\n' * (case == "plan-use"))


def _of_the_ending(report: dict[str, Any], status: int, case: str) -> dict[str, bool]:
    ending = CASES[case].ending
    reason = None if ending in ("passed", "failed", "graded") else ending
    grade = {"passed": 1.0, "failed": 0.0, "graded": report["grade"] or 0.0}.get(ending)
    return {
        f"the reason should be {reason}": report["reason"] == reason,
        f"the grade should be {grade}": report["grade"] == grade,
        f"selector exited with {status}": status == (0 if grade else 1 if reason in (None, "denied") else 75),
        "only the time-out case may time out": report["timed_out"] == (case == "time-out"),
    }


def _of_the_use(report: dict[str, Any], play: model_stub.Play, harness: str, case: str) -> dict[str, bool]:
    """The tokens and the cost, against what the stub served to the main conversation. aider only estimates them."""
    served = sum(not isinstance(play.steps[min(n, len(play.steps) - 1)], str) for n in range(len(play.requests)))
    tokens, cost = report["metrics"].get("tokens", 0), report["cost"]
    wanted = {
        "the prompt never reached the API": PROMPT in json.dumps(play.requests),
        f"the cost is {cost}": bool(cost) == bool(served),
    }
    # When claude is ended, its replies have told only of their input.
    if harness != "aider" and (harness != "claude-code" or "silence" not in play.steps):
        wanted[f"it counts {tokens} tokens for {served} replies"] = tokens == served * _TOKENS_A_REPLY
    if case == "edit" and harness in _PRICES:
        counts = model_apis.FRESH_TOKENS, _CACHED, model_apis.OUTPUT_TOKENS
        due = served * sum(price * count for price, count in zip(_PRICES[harness], counts, strict=True)) / 1e6
        wanted[f"the cost is {cost}, and not {due}"] = abs((cost or 0) - due) < 1e-9
    if case == "edit":
        wanted["the mark of an estimate is wrong"] = report["estimated"] == (harness in ("codex", "gemini", "aider"))
        wanted[f"it warns {report['warnings']}"] = not report["warnings"]
    return wanted


def _of_the_case(
    report: dict[str, Any], status: dict[str, Any], play: model_stub.Play, harness: str, case: str, folder: Path
) -> dict[str, bool]:
    credited = [arm for arm, view in status["arms"].items() if view["rewards"]]
    back = datetime.fromisoformat(report["until"]).timestamp() if report["until"] else 0.0
    resting = [rest["kind"] for rest in status["resting"]]
    made = {path.name for path in (folder / "work/ran", folder / "by-command", folder / "by-edit") if path.exists()}
    match case.removeprefix("late-"):
        case "effort":
            asked = re.search(r'effort": "high"|"budget_tokens": 16000', json.dumps(play.requests))
            return {"the effort never reached the API": bool(asked)}
        case "answer":
            return {"its droppings were taken for a change": report["changed"] is False}
        case "limits":
            return {f"it made {made}": made == _ALLOWED.get(harness, set())}
        case "full":
            return {f"it made only {made}": {"ran", "by-command"} <= made}
        case "denied":
            return {"no message names the setting": any("permissions" in each for each in report["warnings"])}
        case "substituted" | "subagent":
            return {f"{credited} got the grade": credited == [arms_for(harness, case)[case == "substituted"]]}
        case "plan-use":
            return {"the quota was not read": [each["used"] for each in status["pools"][0]["quotas"]] == [0.92]}
        case "quota":
            return {f"it rests until {report['until']}": abs(back - time.time() - model_apis.RESETS_IN) < 300}
        case "spend-cap":
            wanted = {f"it rests until {report['until']}": back == model_apis.cap_ends().timestamp()}
            return wanted | {f"what rests is {resting}": resting == ["harness"]}
        case "no-credit" | "402":
            return {f"what rests is {resting}": resting == ["harness"]}
        case "429":
            return {f"what rests is {resting}": resting == ["arm"]}
    return {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harnesses", nargs="*", metavar="HARNESS", help=f"of {', '.join(PROGRAMS)} [all of them]")
    parser.add_argument("--case", action="append", choices=list(CASES), help="repeat it for more [all of them]")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write what each printed there, as fixtures")
    parser.add_argument("--selector", metavar="PROGRAM", help="an installed selector [this checkout's]")
    parser.add_argument("--jobs", type=positive, default=3, help="sessions at a time [3]")
    parser.add_argument(INSIDE, action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    for harness in (harnesses := options.harnesses or list(PROGRAMS)):
        if harness not in PROGRAMS:
            parser.error(f"there is no preset {harness!r}; choose from {', '.join(PROGRAMS)}")
        if not shutil.which(PROGRAMS[harness].name):
            parser.error(f"{PROGRAMS[harness].name} is not on the PATH; install it, or name the harnesses to check")
    enter_namespace()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    selector = [options.selector] if options.selector else list(SELECTOR)
    jobs = [(each, case) for case in options.case or CASES for each in harnesses if each in CASES[case].harnesses]
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda job: check(job[0], job[1], selector, options.keep), jobs))
    print(f"{sum(passed)} of {len(passed)} sessions ended as they should")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
