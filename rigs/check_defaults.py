"""Launch the default arms of `selector init` with the real harnesses, and check that each model is asked for by name.

It runs as rigs/check_presets.py does, and needs what that does. It skips providers that the stub does not serve.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rigs import model_stub
from rigs.check_presets import INSIDE, PROMPT, enter_namespace, environment, play_for
from rigs.preset_cases import PROGRAMS
from rigs.processes import REPO, SELECTOR
from selector.base.model_names import same_model
from selector.discovery.defaults import OFFERS

_STUBBED = ("", "anthropic", "openai")


def check(harness: str, model: str) -> bool:
    arm = f"{harness}:{model}"
    with tempfile.TemporaryDirectory(prefix="selector-", dir="/var/tmp") as scratch:
        (work := Path(scratch) / "work").mkdir()
        with model_stub.serving(play := play_for(harness, "answer", work)) as stub:
            env = environment(Path(scratch), harness, "answer", stub.url) | {"PYTHONPATH": str(REPO)}

            def call(*command: str) -> str:
                return subprocess.run(command, cwd=work, env=env, input="", capture_output=True, text=True).stdout

            call("git", "init")
            call(*SELECTOR, "init", "--arm", arm)
            options = ("--json", "--grader", "echo 1", "--timeout", "3m")
            report = json.loads(call(*SELECTOR, "run", "--prompt", PROMPT, *options) or "{}")
    asked = sorted({str(request["model"]) for request in play.requests})
    is_as_written = bool(asked) and all(same_model(model, name) for name in asked)
    passed = is_as_written and (report.get("arm"), report.get("grade")) == (arm, 1) and not report["warnings"]
    verdict = "ok" if passed else f"WRONG: {report.get('why')} {report.get('warnings')}"
    print(f"{arm:44} asked for {', '.join(asked):36} {verdict}", flush=True)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harnesses", nargs="*", metavar="HARNESS", help=f"of {', '.join(OFFERS)} [all of them]")
    parser.add_argument(INSIDE, action="store_true", help=argparse.SUPPRESS)
    harnesses = parser.parse_args().harnesses or list(OFFERS)
    for harness in harnesses:
        if harness not in OFFERS or not shutil.which(PROGRAMS[harness].name):
            parser.error(f"{harness!r} is not an installed harness; name some of {', '.join(OFFERS)}")
    enter_namespace()
    offers = [(harness, offer) for harness in harnesses for offer in OFFERS[harness] if offer.provider in _STUBBED]
    passed = [check(harness, model) for harness, offer in offers for model in offer.models().values()]
    print(f"{sum(passed)} of {len(passed)} arms launched as written")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
