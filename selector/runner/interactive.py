"""Runs one decision at the user's terminal, and reads what it cost from the harness's own log afterwards."""

import os
import signal
import subprocess
import sys
import termios
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from selector.base.model_names import split_effort
from selector.base.wording import counted, dollars
from selector.harnesses.local_logs import LocalSession, LogScan
from selector.harnesses.preset import Preset
from selector.harnesses.reading import Reading
from selector.runner.commands import Launch
from selector.runner.ending import Ending
from selector.runner.processes import GRACE, Exit
from selector.runner.session import CannotStart, Decision, Result, Runner, SaveEnding
from selector.runner.usage import add_usage
from selector.runner.workspace import FolderState

_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_CLOCK_SLACK = 1.0  # a log may give its times in whole seconds


class InteractiveRunner(Runner):
    def _work(
        self, decision: Decision, launch: Launch, env: Mapping[str, str], before: FolderState | None, keep: SaveEnding
    ) -> Result:
        arm, began = decision["arm"], time.time()
        if cap := decision.get("cap"):
            launch.notes.append(f"a session at a terminal is not stopped at its cap of {dollars(cap)}")
        ended = hand_over_terminal(launch.command, env, self.limit, self.signals)
        how = "timed out" if ended.timed_out else f"exited with {ended.code}"
        result = Result(ending := Ending(f"it {how}"), ended.code, ended.timed_out)
        ending.metrics["duration"] = round(ended.seconds, 3)
        sessions = sessions_since(launch.reader, env, began)
        ending.worked = bool(sessions)
        add_usage(ending, _reading_of(sessions), self.commands.settings, arm)
        ending.logs = [each.id for each in sessions]
        ending.notes += _notes(launch.reader, sessions, arm)
        self._compare_folder(result, before)
        if ended.interrupted:  # such as by a closed window, which says nothing of the work
            result.problem = "it was interrupted, so it waits for a grade; `selector rate` asks for one"
        elif not (sessions or result.changed) and (ended.code or (self.checks and launch.reader.logs)):
            ending.void("cancelled", f"it {how} with no sign of work")
        return result


def hand_over_terminal(command: list[str], env: Mapping[str, str], limit: float | None, signals: list[int]) -> Exit:
    """Run the command in our own process group, so that Ctrl-C and Ctrl-Z reach it as they would from a shell."""
    start, stopped_at, timed_out = time.monotonic(), None, False
    with _terminal_restored():
        try:
            # If our output goes to a pipe, as with --json, the harness still needs the screen.
            process = subprocess.Popen(command, env=env, stdout=None if os.isatty(1) else sys.stderr)
        except OSError as error:
            raise CannotStart(f"{command[0]} could not start: {error.strerror}") from None
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
            signals[:] = [number for number in signals if number not in _FROM_THE_KEYBOARD]  # those are the harness's
            if stopped_at is None and (signals or (timed_out := time.monotonic() - start >= (limit or float("inf")))):
                stopped_at = time.monotonic()
                process.terminate()
            elif stopped_at is not None and time.monotonic() - stopped_at > GRACE:
                process.kill()
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    return Exit(code, time.monotonic() - start, timed_out, bool(signals), False, 0.0)


@contextmanager
def _terminal_restored() -> Iterator[None]:
    """A harness that is killed leaves the terminal in raw mode."""
    before = termios.tcgetattr(0)
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal is gone
            termios.tcsetattr(0, termios.TCSADRAIN, before)


def sessions_since(preset: Preset, env: Mapping[str, str], began: float) -> list[LocalSession]:
    """Return the conversations that the harness has begun in this folder since then.

    A log may name the repository's root, so if none names this folder, those of the nearest one above it count.
    """
    if preset.logs is None:
        return []
    scan, here = LogScan(env, since=began - _CLOCK_SLACK), Path.cwd().resolve()
    by_folder: dict[str, list[LocalSession]] = {}
    for each in preset.logs.sessions(preset.logs.files(scan), scan):
        if each.began >= scan.since:
            by_folder.setdefault(each.folder and os.path.realpath(each.folder), []).append(each)
    return next((by_folder[name] for name in (*map(str, (here, *here.parents)), "") if name in by_folder), [])


def _reading_of(sessions: list[LocalSession]) -> Reading:
    reading = Reading(time.time(), recognised=bool(sessions))
    reading.bills = dict(enumerate(bill for each in sessions for bill in each.bills))
    for each in sessions:
        reading.answers[each.model] += int(sum(bill.tokens for bill in each.bills)) + 1
    return reading


def _notes(preset: Preset, sessions: list[LocalSession], arm: str) -> Iterator[str]:
    if preset.logs is None:
        yield "this harness keeps no log that selector can read, so the cost is unknown"
    elif not sessions:
        yield f"{preset.name} logged no new conversation with an answer in this folder, so the cost is unknown"
    elif len(sessions) > 1:
        yield f"{counted(len(sessions), 'conversation')} began in this folder meanwhile, and all count as this session"
    asked = split_effort(arm)[1]
    if asked and (other := next((each.effort for each in sessions if each.effort not in ("", asked)), None)):
        yield f"the log gives the effort {other}, and {arm} is credited all the same"
