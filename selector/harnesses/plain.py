"""The preset for a command whose output is in no known format."""

from collections.abc import Iterable

from selector.harnesses.preset import Preset
from selector.harnesses.reading import Reading


def read(text: Iterable[str], reading: Reading) -> None:
    """Count any output as a sign of work."""
    reading.worked = any(text)


PRESET = Preset(name="plain", command="", read=read)
