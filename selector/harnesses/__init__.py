"""The supported harnesses. Each has one file, with its command, its permission modes and its output parser.

To add a harness, write its file and add its preset to the list below.
"""

from collections.abc import Mapping

from selector.config.fields import choice
from selector.config.launch import Harness
from selector.harnesses import aider, claude_code, codex, gemini, gptme, opencode, plain
from selector.harnesses.preset import Preset

# Formats are tried in this order on a transcript of unknown origin. The order matters, because gemini shares event
# names with later presets.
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
    """Return the harness's preset. An unknown harness gets `plain`, which has no command and no output format."""
    return PRESETS.get(harness, plain.PRESET)


def check_readers(harnesses: Mapping[str, Harness]) -> None:
    """Raise `BadSetting` if a `reader` in the [harnesses] table is not the name of a preset."""
    for name, entry in harnesses.items():
        if entry.reader is not None:
            choice(("harnesses", name, "reader"), entry.reader, list(PRESETS))
