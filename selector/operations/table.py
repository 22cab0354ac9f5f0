"""The table of operations, from which the HTTP routes, the OpenAPI document and direct calls are all generated."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import Any, get_args, get_type_hints

import msgspec

from selector.base.errors import Refused, TooLarge
from selector.base.validation import quoted, suggest
from selector.engine.transaction import Transaction
from selector.operations.messages import Change, Changed, Reply, Request
from selector.operations.recover import Recover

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


def _define(module: str, handler: str, name: str, draft: str = "", **traits: bool) -> Operation:
    functions = vars(import_module(f"selector.operations.{module}"))
    types = get_type_hints(functions[handler])
    return Operation(name, types["request"], types["return"], functions[handler], draft=functions.get(draft), **traits)


# Each operation's file and handler. They are named and not imported, because importing them all would make a `select`
# with no daemon a tenth slower.
_DEFINITIONS: dict[str, Callable[[str], Operation]] = {
    "select": partial(_define, "select", "select"),
    "reward": partial(_define, "grades", "reward"),
    "observe": partial(_define, "grades", "observe"),
    "void": partial(_define, "grades", "void"),
    "finish": partial(_define, "finish", "finish"),
    "status": partial(_define, "status", "status"),
    "log": partial(_define, "log", "log", long=True),
    "explain": partial(_define, "explain", "explain"),
    "plateau": partial(_define, "plateau", "plateau", long=True),
    "audit": partial(_define, "audit", "audit", long=True),
    "summary": partial(_define, "summary.handlers", "summary", long=True),
    "overview": partial(_define, "overview", "overview", long=True),
    "ungraded": partial(_define, "ungraded", "ungraded", long=True),
    "audit/reports": partial(_define, "audit", "reports"),
    "export": partial(_define, "snapshots", "export_snapshot"),
    "export/sessions": partial(_define, "exports", "export_sessions", long=True),
    "audit/record": partial(_define, "audit", "record_audit", admin=True),
    "summary/record": partial(_define, "summary.handlers", "record_summary", admin=True),
    "silence": partial(_define, "audit", "silence", admin=True),
    "explore": partial(_define, "explore", "explore", admin=True),
    "import": partial(_define, "snapshots", "import_snapshot", admin=True, edits_settings=True),
    "import/stage": partial(_define, "imports", "stage_history", admin=True),
    "import/activate": partial(_define, "imports", "activate_history", admin=True, edits_settings=True),
    "import/launched": partial(_define, "launched", "find_launched", admin=True, long=True),
    "import/ungraded": partial(_define, "local_sessions", "import_ungraded", admin=True),
    "import/prior": partial(_define, "imports", "set_priors", admin=True, edits_settings=True),
    "import/published": partial(_define, "published", "set_published", admin=True, edits_settings=True),
    "rebuild": partial(_define, "rebuild", "rebuild", draft="draft_rebuild", admin=True, edits_settings=True),
    "amend": partial(_define, "amend", "amend", draft="draft_amend", admin=True),
    "arms/add": partial(_define, "arms", "add_arms", admin=True, edits_settings=True),
    "arms/retire": partial(_define, "arms", "retire_arms", admin=True, edits_settings=True),
    "arms/restore": partial(_define, "arms", "restore_arms", admin=True, edits_settings=True),
    "arms/alias": partial(_define, "arms", "alias_arm", admin=True, edits_settings=True),
    "arms/limit": partial(_define, "arms", "limit_arm", admin=True, edits_settings=True),
    "arms/reset": partial(_define, "arms", "reset_arms", admin=True),
    "arms/block": partial(_define, "rests", "block", admin=True),
    "arms/unblock": partial(_define, "rests", "unblock", admin=True),
    "decay/set": partial(_define, "decay", "set_decay", admin=True, edits_settings=True),
    "decay/apply": partial(_define, "decay", "apply_decay", admin=True),
    "recover": lambda name: Operation(name, Recover, Changed, None, admin=True),
}


class _ByName(Mapping[str, Operation]):
    def __getitem__(self, name: str) -> Operation:
        return _loaded(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_DEFINITIONS)

    def __len__(self) -> int:
        return len(_DEFINITIONS)


class _ByRequest(dict[type[Request], Operation]):
    def __missing__(self, request: type[Request]) -> Operation:
        return {operation.request: operation for operation in OPERATIONS.values()}[request]


@cache
def _loaded(name: str) -> Operation:
    operation = _DEFINITIONS[name](name)
    OPERATION_OF[operation.request] = operation
    return operation


OPERATIONS: Mapping[str, Operation] = _ByName()
OPERATION_OF = _ByRequest()


def only_reads(request: Request) -> bool:
    """Whether the request is a read or a preview."""
    is_preview = getattr(request, "preview", False) or not getattr(request, "apply", True)
    return is_preview or not isinstance(request, Change)
