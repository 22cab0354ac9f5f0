"""gptme, with `--output-format json`. Its errors are on stderr, and its exit code tells only some of them apart."""

import re
from collections.abc import Iterable

from selector.base.model_names import answers_to
from selector.harnesses.preset import USUAL_EXITS, Options, Preset
from selector.harnesses.reading import Bill, Reading, Tokens
from selector.harnesses.transcript import amount, dig, events, moment, word

_USAGE = ("input_tokens", "cache_read_tokens", "cache_creation_tokens", "output_tokens")
_EDITED = re.compile(r"Saved to |Appended to |Patch successfully applied")
_NO_SANDBOX = re.compile(r"Error executing tool '(\w+)': GPTME_SANDBOX")
_LOG_ENTRY = re.compile(r"(?:· |\[[\d:]+\] | {11})?(ERROR|WARNING) +(.*)")


def read(text: Iterable[str], reading: Reading) -> None:
    for event in events(text):
        role, about = word(event, "role"), event.get("metadata")
        reading.recognised |= word(event, "type") == "message"
        reading.dated = moment(event, "timestamp") or reading.dated
        if role == "assistant":
            reading.answered()
            reading.answers[word(about, "served_model") or word(about, "model")] += 1
        elif role == "system" and dig(about, "error"):
            reading.failed(word(event, "content"))
        elif role == "system":
            reading.edited |= bool(_EDITED.match(word(event, "content")))
            reading.denied.update(_NO_SANDBOX.findall(word(event, "content")[:100]))
        asked, served = word(about, "model"), word(about, "served_model")
        is_other = bool(asked and served) and not answers_to(asked, served)  # and it prices the one that it asked for
        usage = {served if is_other else asked: Tokens.under(dig(about, "usage"), *_USAGE)}
        when = word(event, "timestamp") or len(reading.bills)
        reading.bill((when, hash(word(event, "content"))), Bill(usage, amount(about, "cost"), priced_blind=is_other))


def read_errors(text: Iterable[str], reading: Reading) -> None:
    """The entry after "Fatal error occurred", or a last warning of a retry. An entry is wrapped over several lines."""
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
        reading.failed(entry)


PRESET = Preset(
    name="gptme",
    command="gptme -n -m {model} --output-format json",
    read=read,
    read_errors=read_errors,
    exits={**USUAL_EXITS, 1: "crash", 76: "auth", 77: "crash"},
    # Of its tools that run code, only the shell goes through the sandbox. Without bwrap, it refuses to run.
    modes={"edit": Options(("--tools", "read,save,append,patch,shell,complete"), {"GPTME_SANDBOX": "bwrap"})},
    mode_flags=("-t", "--tools"),
    effort=Options(env={"GPTME_THINKING_EFFORT": "{effort}"}),
    droppings=(".gptme/*",),
)
