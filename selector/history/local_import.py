"""Imports the sessions in the harnesses' own logs on this machine: their arm, time, repository and usage."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from selector.base import validation
from selector.base.errors import NotFound, Refused
from selector.base.records import Record
from selector.base.wording import command, counted, listed
from selector.client.backends import Backend, InMemory, call
from selector.config.prices import Price
from selector.config.settings import Written
from selector.harnesses import PRESETS
from selector.harnesses.costs import Pricer
from selector.harnesses.local_logs import LocalSession, LogScan
from selector.history.progress import Progress
from selector.operations.arms import AddArms
from selector.operations.launched import FindLaunched, Launched, LogStart
from selector.operations.local_sessions import ImportedUngraded, ImportUngraded, UngradedSession, logged_id
from selector.operations.messages import Changed

_CHUNK = 100  # sessions in one commit: a selection waits for at most one of these


class LocalImport(NamedTuple):
    """One import of the local logs. `create_bandit` is None if the bandit exists."""

    backend: Backend
    create_bandit: Callable[[Written], object] | None
    prices: Mapping[str, Price]
    add_arms: bool
    dry_run: bool
    progress: Progress


class NameReport(Record):
    """The sessions under one HARNESS:MODEL@EFFORT of the logs. `arm` is null if the bandit has none for it."""

    arm: str | None
    sessions: int = 0
    tokens: float = 0.0
    dollars: float = 0.0
    estimated: bool = False
    unpriced: int = 0


class LocalReport(Changed, kw_only=True):
    """What happened to the logs' sessions. `folders` says where each harness's logs were found."""

    applied: bool
    folders: dict[str, str] = {}
    sessions: int = 0
    new: int = 0
    changed: int = 0
    known: int = 0
    launched: int = 0  # by this bandit, which has them already
    unanswered: int = 0  # not among `sessions`
    skipped_lines: dict[str, int] = {}
    names: dict[str, NameReport] = {}


def import_local(job: LocalImport, env: Mapping[str, str] = os.environ) -> LocalReport:
    report = LocalReport([], applied=not job.dry_run)
    found = dict(_read(job, env, report))
    report.sessions = len(found)
    backend = _backend(job, [each.arm for each in found.values()], report)
    starts = [LogStart(log, each.arm, each.began) for (_, log), each in found.items()]
    launched = call(backend, FindLaunched(starts), Launched)
    if launched.by_time:
        report.warnings.append(
            f"{counted(len(launched.by_time), 'session')} began just after this bandit picked the same model, and"
            " so are taken for those picks"
        )
    ours = {*launched.by_id, *launched.by_time}
    sessions = sorted((each for (_, log), each in found.items() if log not in ours), key=lambda each: each.began)
    report.launched = len(found) - len(sessions)
    arms = _arms_by_name(backend, sessions)
    if job.add_arms and (missing := [name for name, arm in arms.items() if arm is None]):
        added = [] if job.dry_run else call(backend, AddArms(missing), Changed).changes
        report.changes += added or [f"added {listed(missing)}"]
        arms |= {name: name for name in missing}
    _send(job, backend, sessions, report)
    report.names = _name_reports(sessions, arms)
    return report


def _read(
    job: LocalImport, env: Mapping[str, str], report: LocalReport
) -> Iterator[tuple[tuple[str, str], UngradedSession]]:
    """Yield each session under its harness and the harness's own id for it."""
    scan, done, notes = LogScan(env), 0, dict[str, None]()
    readers = {name: preset.logs for name, preset in PRESETS.items() if preset.logs}
    files = {name: paths for name, logs in readers.items() if (paths := logs.files(scan))}
    if not files:
        places = ", ".join(str(logs.home(env)) for logs in readers.values())
        raise NotFound(f"{''.join(f'{each}; ' for each in scan.warnings)}found no harness's logs in {places}")
    total = max(sum(_size(path) for paths in files.values() for path in paths), 1)

    def advance(size: int) -> None:
        nonlocal done
        job.progress("Reading logs", (done := done + size) / total)

    scan.on_bytes, repository = advance, cache(lambda folder: repository_name(folder, env))
    for name, paths in files.items():
        report.folders[name] = str(readers[name].home(env))
        for session in readers[name].sessions(paths, scan):
            try:
                yield (name, session.id), _priced(session, job.prices, repository(session.folder), notes)
            except Refused as error:
                notes[f"left out a session of {name}: {error}"] = None
    report.unanswered, report.skipped_lines = scan.unanswered.total(), dict(+scan.skipped_lines)
    report.warnings += [*scan.warnings, *notes]


def _size(path: Path) -> int:
    with suppress(OSError):  # a harness may delete an old log at any moment
        return path.stat().st_size
    return 0


def _priced(session: LocalSession, prices: Mapping[str, Price], repo: str, notes: dict[str, None]) -> UngradedSession:
    cost = Pricer(prices, (session.model,)).cost(session.bills)
    if cost.note:
        notes[f"for some sessions of {session.harness}, {cost.note}"] = None
    metrics = {"duration": round(max(session.ended - session.began, 0.0), 3)}
    if tokens := sum(bill.tokens for bill in session.bills):
        metrics["tokens"] = tokens
    priced = UngradedSession(
        id=logged_id(session.harness, session.id),
        arm=f"{session.harness}:{session.model}" + f"@{session.effort}" * bool(session.effort),
        began=session.began,
        context={"repo": repo} if repo else {},
        cost=None if cost.dollars is None else round(cost.dollars, 8),
        estimated=cost.estimated,
        metrics=metrics,
    )
    priced.verify()
    return priced


def repository_name(folder: str, env: Mapping[str, str]) -> str:
    """Return the name of the repository that holds a folder, or else the folder's own.

    A worktree takes the name of its main checkout. The home folder has none, since it is named for an account.
    """
    path, home = Path(folder), Path(env.get("HOME", "/"))
    if not path.is_absolute():
        return ""
    with suppress(OSError, ValueError):
        path = next((each for each in (path, *path.parents) if each != home and (each / ".git").exists()), path)
        main, is_worktree, _ = (path / ".git").read_text().partition("/.git/worktrees/")
        path = Path(main.removeprefix("gitdir: ")) if is_worktree else path
    is_home = path == home or str(path.parent) in ("/home", "/Users")
    return "" if is_home else "".join(filter(str.isprintable, path.name)).strip()[: validation.MAX_NAME]


def _backend(job: LocalImport, names: list[str], report: LocalReport) -> Backend:
    """Return the backend, first creating a bandit if there is none (in memory, for a dry run)."""
    if job.create_bandit is None:
        return job.backend
    if not (job.add_arms and names):
        raise NotFound(
            f"there is no bandit yet. Make one with `{command('init')}`, which proposes arms from these logs"
            + ", or take every model in them as an arm with --add-arms" * bool(names)
        )
    written = {"arms": sorted(set(names))}
    report.changes.append(f"made a bandit with {listed(written['arms'])}")
    if job.dry_run:
        return InMemory(written, None, time.time)
    job.create_bandit(written)
    return job.backend


def _arms_by_name(backend: Backend, sessions: list[UngradedSession]) -> dict[str, str | None]:
    one_of_each = list({each.arm: each for each in sessions}.values())
    return call(backend, ImportUngraded(one_of_each, preview=True), ImportedUngraded).names


def _send(job: LocalImport, backend: Backend, sessions: list[UngradedSession], report: LocalReport) -> None:
    counts: Counter[str] = Counter()
    for start in range(0, len(sessions), _CHUNK):
        job.progress("Importing", start / len(sessions))
        reply = call(backend, ImportUngraded(sessions[start : start + _CHUNK], job.dry_run), ImportedUngraded)
        counts.update(new=reply.new, changed=reply.changed, known=reply.known)
    report.new, report.changed, report.known = counts["new"], counts["changed"], counts["known"]


def _name_reports(sessions: list[UngradedSession], arms: Mapping[str, str | None]) -> dict[str, NameReport]:
    reports = {name: NameReport(arm) for name, arm in arms.items()}
    for session in sessions:
        report = reports[session.arm]
        report.sessions += 1
        report.tokens += session.metrics.get("tokens", 0.0)
        report.dollars = round(report.dollars + (session.cost or 0.0), 8)
        report.estimated |= session.estimated
        report.unpriced += session.cost is None
    return dict(sorted(reports.items(), key=lambda item: (-item[1].dollars, item[0])))
