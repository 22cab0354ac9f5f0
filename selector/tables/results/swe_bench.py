"""Turns SWE-bench's reports into rows. They name neither a harness nor a model, so the name comes from the path."""

import re
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from selector.base.errors import Refused
from selector.base.wording import counted, listed

# The number of tasks in each, for the leaderboard's files, which do not list the failures.
SPLITS = {"verified": 500, "bash-only": 500, "lite": 300, "multilingual": 300, "multimodal": 517, "test": 2294}

_PLAIN_NAMES = re.compile(r"((final|eval|evaluation|output)[._-])?(reports?|results?|summary)|per_instance_details|\d+")
_PLAIN_FOLDERS = ("results", "result", "reports", "output", "outputs")
_INSTANCE_ID = re.compile(r"[\w.-]+__[\w.-]+")
_DOT_OUTSIDE_VERSION = re.compile(r"(?<!\d)\.|\.(?!\d\d?(?!\d))")

Row = dict[str, Any]


class SweRun(NamedTuple):
    name: str  # the start of its sessions' ids
    model: str
    by_place: bool = False  # the file's name does not tell it from other runs


def is_report(document: Any) -> bool:
    return _is_run_report(document) or _is_by_instance(document) or _is_submission(document)


def report_rows(document: Any, path: Path, split: str | None, notes: list[str]) -> list[Row]:
    """Return a row for each task, in the order of their names, since under decay the last rows weigh most."""
    run = _run_of(path, document)
    notes.append(
        f"a SWE-bench report names no arm, so its model was taken from its path to be {run.model!r}; if that is wrong,"
        " give --map arm==HARNESS:MODEL"
    )
    if run.by_place:
        notes.append("its name is not MODEL.RUN.json, so the run is known by its path; import it from one place")
    if _is_run_report(document):
        outcomes = _from_run_report(document, notes)
    elif _is_by_instance(document):
        outcomes = {task: _from_instance(report) for task, report in document.items()}
    elif "generated" in document:
        tasks = [task for key in document for task in _ids(document, key)]
        outcomes = _graded(tasks, False) | _graded(_ids(document, "resolved"), True)
        broken = [task for key in ("install_fail", "reset_failed") for task in _ids(document, key)]
        outcomes |= {task: {"failure_reason": "crash"} for task in broken}
    else:
        return [{"id": run.name, "model": run.model, "grade": _share_resolved(document, path, split, notes)}]
    return [
        {"id": f"{run.name}/{task}", "model": run.model, "task": task} | outcomes[task] for task in sorted(outcomes)
    ]


def _is_run_report(document: Any) -> bool:
    """Terminal-Bench's results have the same two lists, beside a record of each trial."""
    return (
        isinstance(document, dict)
        and all(isinstance(document.get(key), list) for key in ("resolved_ids", "unresolved_ids"))
        and not (isinstance(document.get("results"), list) and "accuracy" in document)
    )


def _is_by_instance(document: Any) -> bool:
    return (
        isinstance(document, dict)
        and bool(document)
        and all(
            isinstance(report, dict)
            and "resolved" in report
            and ("patch_exists" in report or _INSTANCE_ID.fullmatch(task))
            for task, report in document.items()
        )
        and any("patch_exists" in report or "api_calls" in report for report in document.values())
    )


def _is_submission(document: Any) -> bool:
    return (
        isinstance(document, dict)
        and isinstance(document.get("resolved"), list)
        and bool({"no_generation", "no_logs", "generated"} & document.keys())
    )


def _ids(document: dict[str, Any], key: str) -> list[str]:
    ids = document.get(key) or []
    if not isinstance(ids, list) or not all(isinstance(each, str) for each in ids):
        raise Refused(f"{key[:60]!r} in this SWE-bench report is not a list of task ids; correct it")
    return ids


def _graded(tasks: list[str], resolved: bool) -> dict[str, Row]:
    return {task: {"grade": float(resolved), "resolved": resolved} for task in tasks}


def _from_run_report(report: dict[str, Any], notes: list[str]) -> dict[str, Row]:
    resolved, errors = _ids(report, "resolved_ids"), _ids(report, "error_ids")
    if both := sorted(set(resolved) & set(_ids(report, "unresolved_ids"))):
        raise Refused(f"the task {both[0][:100]!r} is both resolved and unresolved; correct the report")
    outcomes: dict[str, Row] = {task: {"grade": None, "resolved": False} for task in errors}
    outcomes |= _graded(_ids(report, "unresolved_ids") + _ids(report, "empty_patch_ids"), False)
    for task in _ids(report, "infra_failure_ids"):
        outcomes[task] = {"grade": None, "resolved": False, "failure_reason": "crash"}
    outcomes |= _graded(resolved, True)
    if unclear := sum(row["grade"] is None and "failure_reason" not in row for row in outcomes.values()):
        notes.append(
            f"left {counted(unclear, 'task')} in error_ids ungraded, since either a bad patch or a broken container"
            " puts one there; to count them as failures, as SWE-bench does, give --map grade=resolved"
        )
    return outcomes


def _from_instance(report: dict[str, Any]) -> Row:
    failure = "crash" if report.get("infra_failure") is True else None
    resolved = report["resolved"]
    return {"grade": resolved, "resolved": resolved, "cost": report.get("cost") or None, "failure_reason": failure}


def _share_resolved(document: dict[str, Any], path: Path, split: str | None, notes: list[str]) -> float:
    resolved = len(set(_ids(document, "resolved")))
    in_path = path.parts[-4].lower() if len(path.parts) > 3 else ""  # SPLIT/SUBMISSION/results/results.json
    split = (split or in_path).lower()
    if resolved > SPLITS.get(split, -1):
        raise Refused(
            f"this SWE-bench submission lists {counted(resolved, 'resolved task')} but not the failed ones; name its"
            f" split, as in FILE#verified (one of {listed(SPLITS)})"
        )
    notes.append(
        f"a submission does not list its failed tasks, so it is one row: {resolved:,} resolved of the {SPLITS[split]:,}"
        f" in {split!r}. That suits --published and --as-prior"
    )
    return resolved / SPLITS[split]


def _run_of(path: Path, document: Any) -> SweRun:
    """Name the run as SWE-bench does, MODEL.RUN, or else by its folder, so that no two runs share their ids."""
    stem = path.name.removesuffix(".gz").removesuffix(".json")
    if len(path.parts) > 4 and list(document) == [path.parent.name]:  # RUN/MODEL/TASK/report.json
        run, model = path.parts[-4:-2]
        return SweRun(f"{model}.{run}", model.replace("__", "/"))
    if not _PLAIN_NAMES.fullmatch(stem.lower()) and (model := model_in(stem)) != stem:
        return SweRun(stem, model.replace("__", "/"))
    folder = path.parent.parent if path.parent.name.lower() in _PLAIN_FOLDERS else path.parent
    name = folder.name if _PLAIN_NAMES.fullmatch(stem.lower()) else stem
    place = blake2b(bytes(path.parent / stem), digest_size=4).hexdigest()
    return SweRun(f"{name[:100]}.{place}", name.replace("__", "/"), by_place=True)


def model_in(stem: str) -> str:
    """Take the run off MODEL.RUN, where either may have dots of its own.

    >>> [model_in(each) for each in ("gpt-5.4.nightly", "gpt-5.4.v1.2", "gpt-5.4.1", "gpt-5.4.20260301", "gpt-5.4")]
    ['gpt-5.4', 'gpt-5.4', 'gpt-5.4', 'gpt-5.4', 'gpt-5.4']
    """
    if dots := [match.start() for match in _DOT_OUTSIDE_VERSION.finditer(stem) if match.start()]:
        return stem[: dots[-1]]
    return stem.rpartition(".")[0] if stem.count(".") > 1 else stem
