"""The import source for a gptme-sessions state file, which has posteriors but no history."""

from pathlib import Path

from selector.client.backends import call
from selector.history import gptme_format, gptme_kind
from selector.history.job import ImportJob, ImportSource
from selector.operations.messages import Changed
from selector.operations.snapshots import ImportSnapshot, check_possible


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
    gptme_format.is_state_file,
    import_state,
    frozenset(("--impossible", "--context-keys", "--add-arms")),
    "look at it with `selector audit`",
)
