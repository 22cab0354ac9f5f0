"""The kinds of file that `selector import` reads. To add one, write its file and add a line to the list below.

A source of past sessions needs only to turn its file into `SessionLine`s, as `table.py` does. A new format of table
belongs in `selector.tables`, where every command that reads one gains it.
"""

from collections.abc import Collection

from selector.base.errors import Refused
from selector.history.job import ImportSource
from selector.history.sources import gptme_state, published, table
from selector.tables.text_files import TextFile

# The first one that recognises a file reads it.
SOURCES: tuple[ImportSource, ...] = (
    gptme_state.SOURCE,
    table.SOURCE,
)


def source_for(file: TextFile, flags: Collection[str]) -> ImportSource:
    """The source that reads this file. Raises Refused if one of the given options does not apply to it."""
    source = next(each for each in SOURCES if each.recognises(file))
    if source is table.SOURCE and "--published" in flags:
        for flag in (flag for flag in flags if flag not in published.SOURCE.flags):
            raise Refused(
                f"{flag} does not go with --published, which adds no arms, sessions or priors;"
                f" {published.SOURCE.advice}"
            )
        return published.SOURCE
    for flag in flags:
        if flag not in source.flags:
            others = " or ".join(each.description for each in SOURCES if flag in each.flags)
            others = others or published.SOURCE.description
            raise Refused(f"{flag} is for {others}, and {file.name} is {source.description}; {source.advice}")
    return source
