"""The import source for a gptme-sessions state file, which has posteriors but no history."""

import re
from pathlib import Path

from selector.base.errors import Refused
from selector.client.backends import call
from selector.history import gptme_format, gptme_kind
from selector.history.job import ImportJob, ImportSource
from selector.operations.messages import Changed
from selector.operations.snapshots import ImportSnapshot, check_possible
from selector.tables.detection import format_of
from selector.tables.documents import read_json
from selector.tables.other_formats import is_gptme_state, state_format
from selector.tables.text_files import TextFile, open_text_file

_SNIFFED = 64 * 1024
_ARMS = re.compile(r'"(contextual_)?arms"\s*:\s*\{')
_OWN_KEYS = re.compile(r'"(total_sessions|total_selections|lesson_path|arm_id)"')


def is_state_file(file: TextFile) -> bool:
    """Whether the file has a state file's shape, or begins like one and is damaged. Raises Refused for bandit.json."""
    if format_of(file) != "a JSON document" or not _ARMS.search(head := file.read(_SNIFFED)):
        return False
    try:
        document = file.once("document", lambda: read_json(file))
    except Refused:
        return bool(_OWN_KEYS.search(head))
    if not is_gptme_state(document) and (description := state_format(document)):
        raise file.refuse(f"this is {description}")
    return is_gptme_state(document)


def read_state_file(path: Path) -> gptme_format.StateFile:
    """Read a state file for `selector audit FILE`, and name any other file for what it is."""
    with open_text_file(path) as file:
        if not is_state_file(file):
            if format_of(file) == "a JSON document":
                read_json(file)  # damage is the more useful thing to name
            raise file.refuse(
                f"this is {format_of(file)}, and not a gptme state file; to audit past sessions, run `selector import`"
                " on them and then `selector audit` with no file"
            )
        return gptme_format.read(file.path)


def import_state(job: ImportJob) -> Changed:
    context_keys, impossible = job.options.rows.context_keys, job.options.impossible
    found = gptme_format.read(job.file.path, context_keys)
    if job.create_bandit:
        check_possible(found.snapshot, impossible)
        job.create_bandit({"arms": list(found.snapshot.arms), "kind": found.kind})
        if assumed := gptme_kind.assumption(found, job.file.name):
            other = gptme_kind.other_kind(found.kind)
            found.warnings.append(f"{assumed} For that, import it into a bandit made with `init --kind {other}`.")
    request = ImportSnapshot(
        snapshot=found.snapshot,
        origin=Path(job.file.name).name,
        impossible=impossible,
        rename_contexts=bool(context_keys),
    )
    reply = call(job.backend, request, Changed)
    reply.warnings += found.warnings if reply.changes else []
    return reply


SOURCE = ImportSource(
    "a gptme state file",
    is_state_file,
    import_state,
    frozenset(("--impossible", "--context-keys", "--add-arms")),
    "look at it with `selector audit`",
)
