"""Run the real harnesses against a stub of the model APIs, and hold what their logs say against what it served.

"logs" runs a session with a subagent, resumes it and forks it. "terminal" runs `selector run --interactive` on a
pseudo-terminal. The harnesses run as in check_presets: with nothing but loopback, a throw-away HOME and dummy keys.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rigs import model_apis, model_stub
from rigs.check_presets import INSIDE, enter_namespace, environment
from rigs.log_cases import DONE, OLDER_RUNS, PROMPT, RUNS, LoggedRun
from rigs.log_fixtures import keep_logs
from rigs.preset_cases import PROGRAMS
from rigs.processes import REPO, SELECTOR, positive
from rigs.terminal import on_terminal, skip_first_questions
from selector.config.launch import fill
from selector.harnesses import PRESETS
from selector.harnesses.local_logs import LocalSession, LogScan
from selector.harnesses.preset import Options
from selector.runner.output import read

_EFFORT = "high"


@contextmanager
def stubbed(harness: str) -> Iterator[tuple[Path, dict[str, str], model_stub.Play]]:
    """Give a new repository, an environment in which the harness asks nothing and calls the stub, and its play."""
    mark = "exec_command" if harness == "codex" else PROGRAMS[harness].mark  # at a terminal it asks for a title too
    with (
        tempfile.TemporaryDirectory(prefix="selector-", dir="/var/tmp", ignore_cleanup_errors=True) as scratch,
        model_stub.serving(play := model_stub.Play([DONE], mark)) as stub,
    ):
        (work := Path(scratch, "work")).mkdir()
        env = skip_first_questions(environment(Path(scratch), harness, "edit", stub.url), work)
        subprocess.run("git init -q && git commit -qm start --allow-empty", shell=True, cwd=work, env=env, check=True)
        yield work, env, play


def served_tokens(replies: list[tuple[str, model_apis.Reply]]) -> list[int]:
    """In the order of `Tokens`. Only Anthropic's API reports cache writes."""
    return [
        model_apis.FRESH_TOKENS * len(replies),
        model_apis.CACHED_TOKENS * len(replies),
        sum(reply.cache_write for model, reply in replies if model.startswith("claude")),
        sum(model_apis.OUTPUT_TOKENS + reply.thinking for _, reply in replies),
    ]


def described(session: LocalSession) -> dict[str, Any]:
    tokens = [sum(counts) for counts in zip(*(t for bill in session.bills for t in bill.usage.values()), strict=True)]
    return {"id": session.id, "model": session.model, "effort": session.effort, "tokens": tokens}


def _faults(harness: str, wanted: list[dict[str, Any]], work: Path, scan: LogScan) -> list[str]:
    """Hold the sessions in the logs against those that are wanted, in the fields that each of those has."""
    if not (logs := PRESETS[harness].logs):
        return []
    sessions = sorted(logs.sessions(logs.files(scan), scan), key=lambda session: session.began)
    found = [described(session) for session in sessions]
    is_right = len(found) == len(wanted) and all(a | b == a for a, b in zip(found, wanted, strict=True))
    holds = {
        f"the logs have {found}, and not {wanted}": is_right,
        f"the folders are {[each.folder for each in sessions]}": all(each.folder == str(work) for each in sessions),
        "the times are not now": all(time.time() - 600 < each.began <= each.ended < time.time() for each in sessions),
        f"{scan.skipped_lines[harness]} lines were skipped": not scan.skipped_lines,
        f"it warns {scan.warnings}": not scan.warnings,
    }
    return [fault for fault, is_so in holds.items() if not is_so]


def check_logs(harness: str, runs: list[LoggedRun], keep: Path | None) -> list[str]:
    preset, program = PRESETS[harness], PROGRAMS[harness]
    effort, mode = preset.effort or Options(), preset.modes.get("full", Options())
    assert preset.logs
    ids, served, faults = dict[str, str](), dict[str, list[tuple[str, model_apis.Reply]]](), []
    with stubbed(harness) as (work, env, play):
        env |= dict.fromkeys(effort.env, _EFFORT)
        for run in runs:
            play.steps, play.requests, play.served = run.steps, [], []
            log = next((path for path in preset.logs.files(LogScan(env)) if path.parent.name == "chats"), "")
            values = {"model": run.model, "effort": _EFFORT, "first": ids.get("first", ""), "log": str(log)}
            words = [*(word for word in preset.command.split() if word != "-"), *mode.args, *effort.args, *run.args]
            words += ["-"] * preset.command.endswith(" -")
            prompt = "" if PROMPT in words else PROMPT
            with (transcript := work.parent / "session.out").open("w") as out:
                command = fill(words, values)
                subprocess.run(command, cwd=work, env=env, input=prompt.encode(), stdout=out, stderr=subprocess.PIPE)
            id = read(preset, transcript, env=env).session
            if ids.setdefault(run.session, id) != id:
                faults.append(f"the resumed session is {id!r}, and not {ids[run.session]}")
            served.setdefault(run.session, []).extend(play.served)
        arm = {"model": program.model, "effort": _EFFORT if preset.effort and runs[0].logs_effort else ""}
        wanted = [{"id": ids[name], **arm, "tokens": served_tokens(served[name])} for name in ids]
        faults += _faults(harness, wanted, work, LogScan(env))
        if keep:
            shutil.rmtree(keep / preset.logs.home(env).relative_to(env["HOME"]), ignore_errors=True)
            keep_logs(preset.logs.files(LogScan(env)), work.parent, keep)
            printed = subprocess.run([program.name, "--version"], env=env, capture_output=True, text=True).stdout
            facts = {"version": re.findall(r"\d+\.\d+\.\d+", printed)[0], "sessions": wanted}
            (keep / f"served-{harness}.json").write_text(json.dumps(facts) + "\n")
    return faults


def check_terminal(harness: str) -> list[str]:
    preset, prompt = PRESETS[harness], f"-v: {PROMPT}"  # which must not be taken for an option
    model = "openai/gpt-5.4" if harness == "aider" else PROGRAMS[harness].model
    arm = f"{harness}:{model}" + f"@{_EFFORT}" * bool(preset.effort)
    with stubbed(harness) as (work, env, play):
        env |= {"PYTHONPATH": str(REPO)}
        scan = LogScan(env, since=time.time())

        def selector(*arguments: str) -> Any:
            return json.loads(subprocess.run([*SELECTOR, "--json", *arguments], env=env, capture_output=True).stdout)

        selector("init", "--arm", arm)
        try:
            with on_terminal([*SELECTOR, "run", "--interactive", f"--prompt={prompt}"], work, env) as terminal:
                if not preset.interactive_prompt:
                    terminal.wait_for("Aider v")
                    terminal.pause(10)
                    terminal.enter(prompt)
                terminal.wait_for(DONE.text)
                terminal.pause(3)
                if "[s]kip" in terminal.text:
                    return ["it did not stay after its first answer"]
                terminal.quit(harness)
                terminal.wait_for("[s]kip")
                terminal.press("y")
                status = terminal.wait_for_exit()
        except TimeoutError as error:
            return [str(error)]
        view, imported = selector("status")["arms"][arm], selector("import", "--local")
        titles = (
            preset.logs.titles(env, selector("log", "--type", "finished")["events"][0]["details"]["logs"])
            if preset.logs
            else {}
        )
        asked = json.dumps(play.requests)
        holds = {
            f"it exited with {status}": status == 0,
            f"it has {view['rewards']} grades, at {view['cost']}": view["rewards"] == 1
            and (view["cost"] or not preset.logs),
            f"the import says {imported}": not preset.logs
            or (imported["launched"], imported["new"], imported["warnings"]) == (1, 0, []),
            f"its title is {titles}": not preset.logs
            or (harness == "opencode" and titles)
            or prompt in titles.values(),
            "the prompt never reached the API": prompt in asked,
            f"it asked for {play.served[0][0]}": play.served[0][0] == model.rpartition("/")[2],
            "the effort never reached the API": not preset.effort or re.search(r'effort": "high"|budget_tokens', asked),
        }
        wanted = {"model": model, "effort": _EFFORT if preset.effort else "", "tokens": served_tokens(play.served)}
        return [fault for fault, is_so in holds.items() if not is_so] + _faults(harness, [wanted], work, scan)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harnesses", nargs="*", metavar="HARNESS", help=f"of {', '.join(PROGRAMS)} [all of them]")
    parser.add_argument("--case", choices=("logs", "terminal"), help="[both]")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the logs there, as a home folder of fixtures")
    parser.add_argument("--older", action="store_true", help="the PATH has Claude Code 2.1.90 and Codex 0.118")
    parser.add_argument("--jobs", type=positive, default=2, help="harnesses at a time [2]")
    parser.add_argument(INSIDE, action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    for harness in (harnesses := options.harnesses or list(PROGRAMS)):
        if harness not in PROGRAMS:
            parser.error(f"there is no preset {harness!r}; choose from {', '.join(PROGRAMS)}")
        if not shutil.which(PROGRAMS[harness].name):
            parser.error(f"{PROGRAMS[harness].name} is not on the PATH; install it, or name the harnesses to check")
    enter_namespace()
    runs = OLDER_RUNS if options.older else RUNS
    os.environ["TZ"] = "UTC"  # as the harnesses have it, since gptme logs local time
    time.tzset()

    def check(harness: str, case: str) -> bool:
        faults = check_logs(harness, runs[harness], options.keep) if case == "logs" else check_terminal(harness)
        print(f"{harness:12} {case:9} {'WRONG: ' + '; '.join(faults) if faults else 'ok'}", flush=True)
        return not faults

    jobs = [(each, "logs") for each in harnesses if each in runs] + [(each, "terminal") for each in harnesses]
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda job: check(*job), [job for job in jobs if options.case in (None, job[1])]))
    print(f"{sum(passed)} of {len(passed)} checks passed")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
