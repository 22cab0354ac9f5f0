"""Looks for each harness on the PATH, and for the sessions in its recent logs."""

import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from selector.base.errors import Refused
from selector.base.model_names import split_effort
from selector.base.names import split_arm
from selector.base.validation import quoted, suggest
from selector.harnesses import PRESETS
from selector.harnesses.local_logs import LocalLogs, LocalSession, LogScan

RECENT_SECONDS = 30 * 86_400.0  # counted back from a harness's last use, so that a holiday hides nothing
MAX_LOG_BYTES = 64 * 2**20  # for each harness
_MIN_FILES = 5  # read whatever their size; a database is one file, and its reader picks the recent rows
MODEL_NAME = re.compile(r"\w[\w.:/@~+\[\]-]{0,199}")
_PROGRAMS = {name: preset.command.split()[0] for name, preset in PRESETS.items() if preset.command}

Progress = Callable[[str, float], None]


class Sighting(NamedTuple):
    """What there is of one harness on this machine. The logs of one that is not installed are not read."""

    harness: str
    program: str
    installed: bool
    has_logs: bool = False
    sessions: tuple[LocalSession, ...] = ()
    warnings: tuple[str, ...] = ()


def survey(env: Mapping[str, str], progress: Progress = lambda step, done: None) -> list[Sighting]:
    """Return a sighting for each preset that has a command. No harness is started."""
    sightings = []
    for name, program in _PROGRAMS.items():
        found, logs = Sighting(name, program, _is_installed(name, env)), PRESETS[name].logs
        try:
            sightings.append(_with_logs(found, logs, env, progress) if logs else found)
        except OSError as error:
            sightings.append(found._replace(warnings=(f"cannot read the logs of {name}: {error}",)))
    return sightings


def check_launchable(arm: str, env: Mapping[str, str]) -> None:
    """Raise `Refused` unless a preset can launch the arm on this machine, with no further settings."""
    harness, name = split_arm(arm)
    model, effort = split_effort(name or "")
    if not harness or not MODEL_NAME.fullmatch(model):
        raise Refused(f"{quoted(arm)} is not HARNESS:MODEL; write one such as codex:gpt-5.5@high")
    if harness not in _PROGRAMS:
        raise Refused(f"there is no preset for {quoted(harness)}{suggest(harness, _PROGRAMS)}")
    if not _is_installed(harness, env):
        raise Refused(f"`{_PROGRAMS[harness]}` is not on the PATH; add its arms later, with `selector arms add`")
    if effort and not takes_effort(harness, effort):
        raise Refused(f"{harness} cannot be given the effort {effort}; leave off @{effort}")


def takes_effort(harness: str, effort: str) -> bool:
    return PRESETS[harness].effort is not None and effort in PRESETS[harness].efforts


def _is_installed(harness: str, env: Mapping[str, str]) -> bool:
    return shutil.which(_PROGRAMS[harness], path=env.get("PATH")) is not None


def _with_logs(found: Sighting, logs: LocalLogs, env: Mapping[str, str], progress: Progress) -> Sighting:
    listing = LogScan(env)
    files = _newest_first(logs.files(listing))
    if not (files and found.installed):
        return found._replace(has_logs=bool(files), warnings=tuple(listing.warnings))
    affordable = _oldest_affordable(files)
    # A log can be touched without a new session, so if the last month has none, look further back.
    for since in dict.fromkeys((max(affordable, files[0][0] - RECENT_SECONDS), affordable)):
        scan = LogScan(env, since)
        if sessions := _read(logs, scan, f"Reading the logs of {found.harness}", progress):
            break
    last = max((session.ended for session in sessions), default=0.0)
    recent = tuple(session for session in sessions if session.ended >= last - RECENT_SECONDS)
    return found._replace(has_logs=True, sessions=recent, warnings=tuple(scan.warnings))


def _newest_first(paths: Iterable[Path]) -> list[tuple[float, int]]:
    """Return each file's time of last change and its size."""
    files = []
    for path in paths:
        with suppress(OSError):  # a running harness may have removed it
            status = path.stat()
            files.append((status.st_mtime, status.st_size))
    return sorted(files, reverse=True)


def _oldest_affordable(files: list[tuple[float, int]]) -> float:
    """Return the time since which the files fit in MAX_LOG_BYTES, or 0 if they all do."""
    total = 0
    for count, (_, size) in enumerate(files):
        total += size
        if total > MAX_LOG_BYTES and count >= _MIN_FILES:
            return files[count - 1][0]
    return 0.0


def _read(logs: LocalLogs, scan: LogScan, step: str, progress: Progress) -> list[LocalSession]:
    paths = logs.files(scan)
    total, done = sum(size for _, size in _newest_first(paths)) or 1, 0

    def on_bytes(size: int) -> None:
        nonlocal done
        done += size
        progress(step, done / total)

    scan.on_bytes = on_bytes
    return list(logs.sessions(paths, scan))
