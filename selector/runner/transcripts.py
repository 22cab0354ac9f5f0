"""Saves the output of harnesses as transcripts, and deletes old ones."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from selector.base import layout
from selector.base.times import parse_duration
from selector.runner.processes import Sink
from selector.store.files import storage_errors

CHECK_OUTPUT = ".check"  # the suffix of the file, beside a transcript, that says how its check failed
_OUR_NAME = re.compile(r"\d{8}T\d{6}Z-.*-[0-9a-f]{4}\.out")


def transcript_folder(root: Path, bandit: str | None) -> Path:
    """Create and return the bandit's transcript folder. Each bandit has its own, since each sets its own retention."""
    folder = root / layout.TRANSCRIPTS / (bandit or "")
    with storage_errors(f"keep transcripts in {folder}"):
        for each in (root, root / layout.TRANSCRIPTS, folder):
            each.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not os.access(folder, os.W_OK):
            raise PermissionError("it is read-only")
    return folder


def new_transcript(folder: Path, session_id: str) -> Path:
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    return folder / f"{stamp}-{_name(session_id)}-{os.urandom(2).hex()}.out"


def find_transcript(folder: Path, session_id: str) -> Path | None:
    return max(folder.glob(f"*Z-{_name(session_id)}-????.out"), default=None)


def _name(session_id: str) -> str:
    return re.sub(r"[^\w-]", "_", session_id)[:48]


def prune(folder: Path, keep: str | None) -> None:
    """Delete the transcripts that were last written more than `keep` ago. Files that we did not name are left alone."""
    if keep is None or keep == "forever":
        return
    cutoff = time.time() - parse_duration(keep)
    for transcript in folder.glob("*.out"):
        files = transcript.with_suffix(".err"), transcript.with_suffix(CHECK_OUTPUT), transcript
        with suppress(OSError):  # another run may be pruning too
            if _OUR_NAME.fullmatch(transcript.name) and all(p.stat().st_mtime < cutoff for p in files if p.exists()):
                for path in files:
                    path.unlink(missing_ok=True)


class StreamRecorder:
    """Writes a harness's stdout or stderr to a file, and shows it as it arrives."""

    def __init__(self, file: BinaryIO, show: Sink) -> None:
        self._file, self._show = file, show
        self.failure: str | None = None

    def __call__(self, chunk: bytes) -> None:
        left = chunk
        try:
            while left and not self.failure:
                left = left[self._file.write(left) :]
        except OSError as error:
            self.failure = error.strerror
        self._show(chunk)
