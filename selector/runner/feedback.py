"""Tells the next attempt how the last one failed its check."""

import re
from contextlib import suppress
from pathlib import Path

from selector.base.text import decode
from selector.runner.prompts import Prompt
from selector.runner.session import Result
from selector.runner.transcripts import CHECK_OUTPUT, find_transcript
from selector.store.files import replace_file, storage_errors

_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")


def keep_failure(result: Result) -> None:
    """Write the failure beside the transcript, where a resumed run finds it too."""
    if result.failed_check and result.transcript:
        output = _TERMINAL_CODES.sub("", result.failed_check.output.decode(errors="replace")).strip()
        ending = f" Its output ended with:\n\n{output}" if output else " It printed nothing."
        with suppress(OSError):
            text = f"The check {result.failed_check.what}.{ending}\n"
            replace_file(result.transcript.with_suffix(CHECK_OUTPUT), text.encode())


def with_feedback(prompt: Prompt, transcripts: Path, session_id: str, was_undone: bool) -> Prompt | None:
    """Return the prompt followed by the session's failure, or None if no check of that session is known to fail."""
    transcript = find_transcript(transcripts, session_id)
    if transcript is None or not (file := transcript.with_suffix(CHECK_OUTPUT)).exists():
        return None
    folder = "its changes have been undone" if was_undone else "its changes are still in the folder"
    with storage_errors(f"add {file} to the prompt"):
        task = prompt.text or decode(prompt.path.read_bytes())
        (scratch := prompt.scratch / "feedback").mkdir(exist_ok=True)
        failure = file.read_text(encoding="utf-8")
    return Prompt.of_text(
        f"{task.rstrip()}\n\nAn earlier attempt at this task failed, and {folder}. {failure}", scratch
    )
