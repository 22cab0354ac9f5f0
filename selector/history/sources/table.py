"""The import source for any table with an arm and a grade in each row, such as gptme-sessions records."""

from selector.history.job import ImportJob, ImportSource
from selector.history.row_import import ROW_FLAGS, ImportReport, import_rows
from selector.history.rows import open_sessions


def import_table(job: ImportJob) -> ImportReport:
    report = import_rows(open_sessions, job)
    report.warnings[:0] = job.file.take_notes()
    return report


SOURCE = ImportSource("a table", lambda file: True, import_table, ROW_FLAGS)
