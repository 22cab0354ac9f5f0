"""The import source for CSV, TSV or JSON Lines with an arm and a grade in each row, such as gptme-sessions records."""

from functools import partial

from selector.history.job import ImportSource
from selector.history.row_import import ROW_FLAGS, import_rows
from selector.history.rows import open_sessions

SOURCE = ImportSource("a table", lambda file: True, partial(import_rows, open_sessions), ROW_FLAGS)
