"""The table of operations, from which the HTTP routes, the OpenAPI document and direct calls are all generated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args, get_type_hints

import msgspec

from selector.base.errors import Refused, TooLarge
from selector.base.validation import quoted, suggest
from selector.engine.transaction import Transaction
from selector.operations.amend import amend, draft_amend
from selector.operations.arms import add_arms, alias_arm, limit_arm, reset_arms, restore_arms, retire_arms
from selector.operations.audit import audit, record_audit, reports, silence
from selector.operations.decay import apply_decay, set_decay
from selector.operations.explain import explain
from selector.operations.explore import explore
from selector.operations.exports import export_sessions
from selector.operations.finish import finish
from selector.operations.grades import observe, reward, void
from selector.operations.imports import activate_history, set_priors, stage_history
from selector.operations.launched import find_launched
from selector.operations.local_sessions import import_ungraded
from selector.operations.log import log
from selector.operations.messages import Change, Changed, Reply, Request
from selector.operations.overview import overview
from selector.operations.plateau import plateau
from selector.operations.published import set_published
from selector.operations.rebuild import draft_rebuild, rebuild
from selector.operations.recover import Recover
from selector.operations.rests import block, unblock
from selector.operations.select import select
from selector.operations.snapshots import export_snapshot, import_snapshot
from selector.operations.status import status
from selector.operations.summary.handlers import record_summary, summary
from selector.operations.ungraded import ungraded

Handler = Callable[[Transaction, Any], Reply]

MAX_BODY = 2**20
MAX_ADMIN_BODY = 2**25


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    request: type[Request]
    reply: type[Reply]
    handler: Handler | None  # None if the operation works on the files themselves
    admin: bool = False  # needs the admin token
    edits_settings: bool = False
    long: bool = False  # a read that may scan the whole ledger, and so must not block the writer
    draft: Handler | None = None  # for a change that scans the ledger, the part that is done away from the writer

    @property
    def reads_only(self) -> bool:
        return self.handler is not None and not issubclass(self.request, Change)

    def is_long_read(self, request: Request) -> bool:
        """Whether the request is answered away from the writer."""
        return self.long or (self.draft is not None and only_reads(request))

    def check_size(self, size: int) -> None:
        limit = MAX_ADMIN_BODY if self.admin else MAX_BODY
        if size > limit:
            raise TooLarge(f"the request is over the limit of {limit // 2**20} MiB for {self.name}; send less at once")

    def decode(self, body: bytes) -> Request:
        self.check_size(len(body))
        try:
            return self.convert(msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf") or b"{}"))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            hint = ", where NaN and Infinity are not numbers" if b"NaN" in body or b"Infinity" in body else ""
            raise Refused(f"the body is not valid JSON ({error}){hint}; send one JSON object, in UTF-8") from None

    def convert(self, fields: object, strict: bool = True) -> Request:
        try:
            return msgspec.convert(fields, self.request, strict=strict)
        except msgspec.ValidationError as error:
            if isinstance(error.__cause__, Refused):
                raise error.__cause__ from None
            known = self.request.__struct_fields__
            for name in fields if isinstance(fields, dict) else ():
                if name not in known:
                    raise Refused(f"{self.name} has no field {quoted(name)}{suggest(str(name), known)}") from None
            for field in msgspec.structs.fields(self.request) if "enum value" in str(error) else ():
                if str(error).endswith(f"`$.{field.name}`") and isinstance(fields, dict):
                    word = fields[field.name]
                    raise Refused(
                        f"the {field.name} {quoted(word)} is unknown{suggest(word, _literal_choices(field.type))}"
                    ) from None
            problem = str(error)[:300].replace("`$.", "`")
            raise Refused(f"bad {self.name} request: {problem}. Its fields are {', '.join(known)}.") from None


def _literal_choices(kind: object) -> list[str]:
    """Return the choices of a Literal type, which may be optional."""
    return [kind] if isinstance(kind, str) else [word for part in get_args(kind) for word in _literal_choices(part)]


def _define(name: str, handler: Handler, draft: Handler | None = None, **traits: bool) -> Operation:
    types = get_type_hints(handler)
    return Operation(name, types["request"], types["return"], handler, draft=draft, **traits)


OPERATIONS = {
    operation.name: operation
    for operation in (
        _define("select", select),
        _define("reward", reward),
        _define("observe", observe),
        _define("void", void),
        _define("finish", finish),
        _define("status", status),
        _define("log", log, long=True),
        _define("explain", explain),
        _define("plateau", plateau, long=True),
        _define("audit", audit, long=True),
        _define("summary", summary, long=True),
        _define("overview", overview, long=True),
        _define("ungraded", ungraded, long=True),
        _define("audit/reports", reports),
        _define("export", export_snapshot),
        _define("export/sessions", export_sessions, long=True),
        _define("audit/record", record_audit, admin=True),
        _define("summary/record", record_summary, admin=True),
        _define("silence", silence, admin=True),
        _define("explore", explore, admin=True),
        _define("import", import_snapshot, admin=True, edits_settings=True),
        _define("import/stage", stage_history, admin=True),
        _define("import/activate", activate_history, admin=True, edits_settings=True),
        _define("import/launched", find_launched, admin=True, long=True),
        _define("import/ungraded", import_ungraded, admin=True),
        _define("import/prior", set_priors, admin=True, edits_settings=True),
        _define("import/published", set_published, admin=True, edits_settings=True),
        _define("rebuild", rebuild, draft_rebuild, admin=True, edits_settings=True),
        _define("amend", amend, draft_amend, admin=True),
        _define("arms/add", add_arms, admin=True, edits_settings=True),
        _define("arms/retire", retire_arms, admin=True, edits_settings=True),
        _define("arms/restore", restore_arms, admin=True, edits_settings=True),
        _define("arms/alias", alias_arm, admin=True, edits_settings=True),
        _define("arms/limit", limit_arm, admin=True, edits_settings=True),
        _define("arms/reset", reset_arms, admin=True),
        _define("arms/block", block, admin=True),
        _define("arms/unblock", unblock, admin=True),
        _define("decay/set", set_decay, admin=True, edits_settings=True),
        _define("decay/apply", apply_decay, admin=True),
        Operation("recover", Recover, Changed, None, admin=True),
    )
}
OPERATION_OF = {operation.request: operation for operation in OPERATIONS.values()}


def only_reads(request: Request) -> bool:
    """Whether the request is a read or a preview."""
    is_preview = getattr(request, "preview", False) or not getattr(request, "apply", True)
    return is_preview or not isinstance(request, Change)
