"""Runs a benchmark or a rig under the path at which an earlier release had it. Those paths are links to this file."""

import runpy
import sys
from pathlib import Path

MOVED = {
    "audit_benchmark": "benchmarks.audit",
    "benchmark": "benchmarks.speed",
    "check_install": "rigs.check_install",
    "check_presets": "rigs.check_presets",
    "crash_test": "rigs.crash_test",
    "drive": "benchmarks.drive",
    "fleet_benchmark": "benchmarks.fleet",
    "fleet_test": "rigs.fleet_test",
    "fuzz_api": "rigs.fuzz_api",
    "import_benchmark": "benchmarks.imports",
    "lab_benchmark": "benchmarks.lab",
    "policy_benchmark": "benchmarks.policy",
    "ranking_benchmark": "benchmarks.ranking",
}

if __name__ == "__main__":
    if (module := MOVED.get(Path(sys.argv[0]).stem)) is None:
        sys.exit("error: run this through one of the links to it, or run the module that it names")
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    runpy.run_module(module, run_name="__main__", alter_sys=True)
