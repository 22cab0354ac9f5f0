"""Run the real harnesses under a cap, against a stub that never lets them finish, and count the replies beyond it.

The harnesses run as in check_presets: with nothing but loopback, a throw-away HOME and dummy keys.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from rigs import model_apis
from rigs.check_local_logs import stubbed
from rigs.check_presets import INSIDE, PROMPT, enter_namespace
from rigs.preset_cases import PROGRAMS, replies
from rigs.processes import REPO, SELECTOR

PRICE = 1000.0  # dollars for a million tokens of any kind
REPLY = PRICE * (model_apis.INPUT_TOKENS + model_apis.OUTPUT_TOKENS) / 1e6
SECONDS = 1.0  # for each reply, which is quicker than a real model


def check(harness: str, is_native: bool) -> bool:
    """With `is_native`, the prices are the harness's own, so that it can be told its cap."""
    program = PROGRAMS[harness]
    with stubbed(harness) as (work, env, play):
        (work / "test_answer.py").touch()
        looping = replies(harness, "too-long", work)[:1] if harness == "aider" else []
        play.steps, play.delay = looping or [program.run(f"echo {n}") for n in range(20)], SECONDS
        (state := Path(env["SELECTOR_STATE"])).mkdir()
        prices = "" if is_native else f'[prices]\n"{program.model}" = {{ input = {PRICE}, output = {PRICE} }}\n'
        cap = 0.005 if is_native else 1.5 * REPLY  # the second reply reaches it
        settings = f'arms = ["{harness}:{program.model}"]\npermissions = "full"\nbudget = {{ session = {cap} }}\n'
        (state / "selector.toml").write_text(settings + prices)
        command = [*SELECTOR, "run", "--json", "--prompt", PROMPT, "--check", "false", "--timeout", "3m"]
        ran = subprocess.run(command, cwd=work, env=env | {"PYTHONPATH": str(REPO)}, input=b"", capture_output=True)
    report, asked = json.loads(ran.stdout), len(play.requests)
    is_right = "cap" in report["why"] and report["grade"] == 0 and report["cost"] >= cap and asked <= 3
    verdict = "ok" if is_right else f"WRONG: {report['why']}; {report['warnings']}"
    way = "its own flag" if is_native else "stopped"
    print(f"{harness:12} {way:12} cap ${cap:.4f}, reported ${report['cost'] or 0:.4f}, {asked} requests: {verdict}")
    return bool(is_right)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harnesses", nargs="*", metavar="HARNESS", help=f"of {', '.join(PROGRAMS)} [all of them]")
    parser.add_argument(INSIDE, action="store_true", help=argparse.SUPPRESS)
    harnesses = parser.parse_args().harnesses or list(PROGRAMS)
    enter_namespace()
    runs = [(each, False) for each in harnesses] + [("claude-code", True)] * ("claude-code" in harnesses)
    sys.exit(not all([check(*run) for run in runs]))  # noqa: C419


if __name__ == "__main__":
    main()
