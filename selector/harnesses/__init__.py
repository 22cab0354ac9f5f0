"""One file for each harness, with its command, its permission modes and the reader of its output.

To add a harness, write its file and add its preset to the list below.
"""

from collections.abc import Mapping

from selector.config.fields import choice
from selector.config.launch import Harness
from selector.harnesses import aider, claude_code, codex, gemini, gptme, opencode, plain
from selector.harnesses.preset import Preset

# In the order in which formats are tried on a transcript of unknown origin: gemini shares event names with later ones.
PRESETS: dict[str, Preset] = {
    preset.name: preset
    for preset in (
        codex.PRESET,
        opencode.PRESET,
        gemini.PRESET,
        claude_code.PRESET,
        gptme.PRESET,
        aider.PRESET,
        plain.PRESET,
    )
}


def preset_of(harness: str) -> Preset:
    """A harness that we do not know has no command, and output in no known format."""
    return PRESETS.get(harness, plain.PRESET)


def check_readers(harnesses: Mapping[str, Harness]) -> None:
    """Refuse a [harnesses] table whose `reader` names no preset."""
    for name, entry in harnesses.items():
        if entry.reader is not None:
            choice(("harnesses", name, "reader"), entry.reader, list(PRESETS))
