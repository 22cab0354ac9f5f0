"""The preset for aider, which prints plain text.

aider ends each answer with a line of token counts, so an error that is quoted inside an answer is not taken for a
failure. It does not report which model answered, and it only estimates the tokens when it streams.
"""

import re
from collections.abc import Iterable

from selector.harnesses.failures import Failure
from selector.harnesses.preset import Options, Preset
from selector.harnesses.reading import Bill, Reading, Tokens

_ERROR = re.compile(r"litellm\.(\w+(?:Error|Timeout)|Timeout):")
_COUNT = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)([kM]?) (sent|cache hit|cache write|received)")
_COST = re.compile(r"\$([0-9]{1,6}\.[0-9]{1,12})\s+session\.$")
_SCALES = {"": 1, "k": 1e3, "M": 1e6}
_ERROR_LINES = 12  # the most lines that one error may be wrapped over


def read(text: Iterable[str], reading: Reading) -> None:
    report, error, used = "", list[str](), Tokens()
    for line in text:
        reading.recognised |= line.startswith("Aider v")
        reading.edited |= line.startswith("Applied edit to ")
        if _ERROR.match(line):
            reading.recognised, error = True, [line]
            reading.record_failure(line)
        elif line.startswith("Tokens: ") and (tokens := _tokens(line[:200])):
            reading.recognised, error = True, []
            if tokens.output:  # after a failure, aider also prints this line, with no tokens received
                reading.record_answer()
            used = Tokens(*map(sum, zip(used, tokens, strict=True)))
            reading.record_bill("total", Bill({"": used}, estimated=True))
        elif line.startswith("Empty response received from LLM"):
            reading.failure, error = Failure("crash", line), []
        elif line.startswith("Failed to generate commit message"):  # the work itself was done
            reading.failure, error = None, []
        elif re.match(r"Model \S+ has hit a token limit", line):
            reading.failure, error = Failure(None, line), []
        elif error and line and len(error) < _ERROR_LINES and not line.startswith(("The API provider", "Retrying")):
            error.append(line)
            reading.record_failure(" ".join(error))
        else:
            error = []
        # The report is wrapped at the terminal's width, so its cost may end on the next line.
        starts = line.startswith(("Tokens: ", "Cost: "))
        if (starts or report) and (cost := _COST.search(f"{report} {line[:200]}")):
            reading.record_bill("total", Bill({"": used}, float(cost[1]), estimated=True))
        report = line[:200] if starts else ""


def _tokens(line: str) -> Tokens | None:
    counts = {name: float(count) * _SCALES[scale] for count, scale, name in _COUNT.findall(line)}
    if not {"sent", "received"} <= counts.keys():
        return None
    return Tokens.from_keys(counts, "sent", "cache hit", "cache write", "received").without_cached()


PRESET = Preset(
    name="aider",
    command="aider --model {model} --message-file {prompt_file}",
    interactive="aider --model {model}",  # it exits after a prompt that is given on its command line
    read=read,
    # Without a terminal, aider answers yes to all of its own questions, including whether to run a command.
    modes={"edit": Options(("--no-suggest-shell-commands",))},
    mode_flags=("--suggest-shell-commands",),
    # Without the second flag, aider ignores the effort for any model that is newer than its own list of models.
    effort=Options(("--reasoning-effort", "{effort}", "--no-check-model-accepts-settings")),
    generated_files=(".aider*",),
    gitignore_lines=(".aider*", ".env"),
)
