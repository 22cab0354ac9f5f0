"""Says how a gptme state file's kind was guessed, and what an audit would find under the other kind."""

import time

from selector.base.wording import counted, listed
from selector.config.settings import Kind
from selector.history.gptme_format import StateFile
from selector.operations.snapshots import audit_snapshot


def other_kind(kind: Kind) -> Kind:
    return "many-of" if kind == "one-of" else "one-of"


def assumption(file: StateFile, path: str) -> str | None:
    """Return None if nothing in the file casts doubt on its kind."""
    if not file.why_kind:
        return None
    other = other_kind(file.kind)
    found, instead = (
        {
            f"{each.check} on {each.arm}" if each.arm else each.check
            for each in audit_snapshot(file.snapshot, path, kind, time.time()).findings
        }
        for kind in (file.kind, other)
    )
    differences = [
        f"{verb} {counted(len(titles), 'problem')} ({listed(sorted(titles))})"
        for verb, titles in (("also find", instead - found), ("not find", found - instead))
        if titles
    ]
    return (
        f"the file does not say whether a session uses one arm or several. It was taken as {file.kind}, since"
        f" {file.why_kind}. As {other}, an audit would {', and would '.join(differences) or 'find the same'}."
    )
