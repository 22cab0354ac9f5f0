"""A command whose output is in no known format."""

from collections.abc import Iterable

from selector.harnesses.preset import Preset
from selector.harnesses.reading import Reading


def read(text: Iterable[str], reading: Reading) -> None:
    """It worked if it printed anything."""
    reading.worked = any(text)


PRESET = Preset(name="plain", command="", read=read)
