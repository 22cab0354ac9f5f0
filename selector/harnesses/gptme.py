"""The preset for gptme, run with `--output-format json`.

Its errors go to stderr, and its exit code distinguishes only some of them.
"""

import re
from collections.abc import Iterable, Mapping

from selector.base.model_names import answers_to
from selector.harnesses.logs.gptme import LOGS, session_with
from selector.harnesses.preset import DEFAULT_EXITS, Options, Preset
from selector.harnesses.reading import Bill, Reading, Tokens
from selector.harnesses.transcript import events, get_number, get_path, get_str, get_time

_USAGE = ("input_tokens", "cache_read_tokens", "cache_creation_tokens", "output_tokens")
_EDITED = re.compile(r"Saved to |Appended to |Patch successfully applied")
_NO_SANDBOX = re.compile(r"Error executing tool '(\w+)': GPTME_SANDBOX")
_LOG_ENTRY = re.compile(r"(?:· |\[[\d:]+\] | {11})?(ERROR|WARNING) +(.*)")


def read(text: Iterable[str], reading: Reading) -> None:
    for event in events(text):
        role, metadata = get_str(event, "role"), event.get("metadata")
        reading.recognised |= get_str(event, "type") == "message"
        reading.last_event_at = get_time(event, "timestamp") or reading.last_event_at
        if role == "assistant":
            reading.record_answer()
            reading.answers[get_str(metadata, "served_model") or get_str(metadata, "model")] += 1
        elif role == "system" and get_path(metadata, "error"):
            reading.record_failure(get_str(event, "content"))
        elif role == "system":
            reading.edited |= bool(_EDITED.match(get_str(event, "content")))
            reading.denied.update(_NO_SANDBOX.findall(get_str(event, "content")[:100]))
        requested, served = get_str(metadata, "model"), get_str(metadata, "served_model")
        # If another model answered, gptme still uses the price of the requested one.
        is_substitute = bool(requested and served) and not answers_to(requested, served)
        usage = {served if is_substitute else requested: Tokens.from_keys(get_path(metadata, "usage"), *_USAGE)}
        when = get_str(event, "timestamp") or len(reading.bills)
        reading.record_bill(
            (when, hash(get_str(event, "content"))),
            Bill(usage, get_number(metadata, "cost"), price_unknown=is_substitute),
        )


def read_errors(text: Iterable[str], reading: Reading) -> None:
    """Record the log entry after "Fatal error occurred", or a final retry warning, as the failure.

    A log entry may be wrapped over several lines.
    """
    entry, is_fatal, is_wanted = "", False, False
    for line in text:
        if found := _LOG_ENTRY.match(line):
            is_wanted = is_fatal or (reading.errors_came_last and "retrying" in found[2].lower()) or "transient" in line
            is_fatal, entry = found[2].startswith("Fatal error occurred"), found[2] if is_wanted else entry
        elif is_wanted and line.startswith(" ") and len(entry) < 4000:
            entry += line
        else:
            is_wanted = False
    if entry and (reading.errors_came_last or "retrying" not in entry):
        reading.record_failure(entry)


def read_log(reading: Reading, env: Mapping[str, str]) -> None:
    """Find the session's id, which gptme does not print, by the time of its last message."""
    if reading.last_event_at:
        reading.session = session_with(reading.last_event_at, env)


PRESET = Preset(
    name="gptme",
    command="gptme -n -m {model} --output-format json",
    interactive="gptme -m {model}",
    interactive_prompt=("--", "{prompt}"),
    logs=LOGS,
    read=read,
    read_errors=read_errors,
    read_log=read_log,
    exits={**DEFAULT_EXITS, 1: "crash", 76: "auth", 77: "crash"},
    # The shell is the only code-running tool that uses the sandbox. It refuses to run if bwrap is missing.
    modes={"edit": Options(("--tools", "read,save,append,patch,shell,complete"), {"GPTME_SANDBOX": "bwrap"})},
    mode_flags=("-t", "--tools"),
    effort=Options(env={"GPTME_THINKING_EFFORT": "{effort}"}),
    generated_files=(".gptme/*",),
)
