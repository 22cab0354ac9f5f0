"""Run Schemathesis against the OpenAPI document of a real daemon, on a throw-away folder and on loopback.

    .venv/bin/python -m rigs.fuzz_api [--examples N] [--seed N]

It fails on a 500, on a reply that the document does not allow, on a traceback in the daemon's log, and if the ledger no
longer adds up afterwards. Some names in each request are swapped for real ones, so that calls get past the first check.
"""

import argparse
import json
import sys
from collections import Counter
from random import Random
from typing import Any

import schemathesis
from hypothesis import HealthCheck, given, seed, settings
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from rigs.processes import ARMS, daemon, positive, progress, scratch
from selector import Selector
from selector.service.creation import init

REAL: dict[str, list[Any]] = {
    **{field: [*ARMS] for field in ("arm", "name", "ran", "subject")},
    **{field: [ARMS[:1], ARMS[1:]] for field in ("arms", "only", "exclude")},
    "id": ["a", "b", "c"],
    "grade": [0, 0.5, 1],
    "until": ["1s"],
    "origin": ["a file"],
    "key": [None],
}


def fuzz(operation: Any, token: str, examples: int, number: int, statuses: Counter[int]) -> None:
    rng = Random(number)

    @seed(number)
    @settings(max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(operation.as_strategy() | operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE))
    def call(case: Any) -> None:
        if isinstance(case.body, dict):
            case.body |= {key: rng.choice(REAL[key]) for key in case.body if key in REAL and rng.random() < 0.8}
        if case.query and rng.random() < 0.9:
            case.query.pop("bandit", None)
        response = case.call(headers={"Authorization": f"Bearer {token}"})
        statuses[response.status_code] += 1
        assert response.status_code != 500, f"{case.path} gave 500 for {case.query} and {case.body!r}"
        case.validate_response(response, checks=[content_type_conformance, response_schema_conformance])

    call()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--examples", type=positive, default=100, help="for each route and method [100]")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    statuses: Counter[int] = Counter()
    with (
        scratch() as top,
        daemon(state := init(top / "state", None, {"arms": ARMS}), options=("--listen", "127.0.0.1:0")),
    ):
        log, token = top / "daemon.log", (state / "admin.token").read_text().strip()
        ready = next(entry for entry in map(json.loads, log.read_text().splitlines()) if entry["event"] == "ready")
        url = next(address for address in ready["listening"] if address.startswith("http"))
        schema = schemathesis.openapi.from_url(f"{url}/openapi.json", headers={"Authorization": f"Bearer {token}"})
        operations = [result.ok() for result in schema.get_all_operations()]  # type: ignore[union-attr]
        for done, operation in enumerate(operations, 1):
            fuzz(operation, token, options.examples, options.seed, statuses)
            progress("Routes", done, len(operations))
        if "Traceback" in log.read_text():
            sys.exit(f"error: the daemon logged a traceback:\n{log.read_text()[-3000:]}")
        if unsound := [
            each.message for each in Selector.open(state).audit().findings if each.check == "ledger-mismatch"
        ]:
            sys.exit(f"error: {unsound[0]}")
    print(f"{statuses.total():,} requests to {len(operations)} routes, by status: {dict(sorted(statuses.items()))}")


if __name__ == "__main__":
    main()
