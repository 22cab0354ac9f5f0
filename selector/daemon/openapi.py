"""The OpenAPI document, made from the table of operations and the few routes beside it."""

import re
from functools import cache
from typing import Any

import msgspec

from selector import __version__
from selector.health.audits import CHECK_NAMES
from selector.operations.table import OPERATIONS, Operation

Schema = dict[str, Any]

_BANDIT = {"name": "bandit", "in": "query", "schema": {"type": "string"}, "description": "A named bandit."}
_CONTEXT = {"schema": {"type": "array", "items": {"type": "string", "pattern": "="}}, "description": "KEY=VALUE pairs."}
# Generated clients are written against the names of schemas, so these stay as they were released.
_RELEASED_NAMES = {"ArmBelief": "Belief", "AuditReport": "Report", "EventLog": "Log"}


class Problem(msgspec.Struct):
    """RFC 9457 problem details. `detail` gives the cause and the fix, and `reason` why a task is settled."""

    type: str
    title: str
    status: int
    detail: str
    reason: str | None = None


class Bandits(msgspec.Struct):
    """The bandit at the state folder's root has the empty name."""

    bandits: list[str]
    warnings: list[str]


class Probe(msgspec.Struct):
    ok: bool


@cache
def document() -> Schema:
    types = [
        Problem,
        Bandits,
        Probe,
        *(kind for operation in OPERATIONS.values() for kind in (operation.request, operation.reply)),
    ]
    references, schemas = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    reference = dict(zip(types, references, strict=True))
    for name in ("Finding", "SilenceCheck"):
        schemas[name]["properties"]["check"] = {"enum": sorted(CHECK_NAMES)}
    whole = {
        "openapi": "3.1.0",
        "info": {"title": "selector", "version": __version__},
        "paths": {f"/v1/{name}": _path(operation, reference, schemas) for name, operation in OPERATIONS.items()}
        | _other_paths(reference),
        "security": [{"token": []}, {}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": "Needed on TCP only."}},
        },
    }
    text = msgspec.json.encode(whole).decode()
    for ours, released in _RELEASED_NAMES.items():
        text = re.sub(rf'(?<=["/]){ours}(?=")', released, text)
    return msgspec.json.decode(text, type=Schema)


def _path(operation: Operation, reference: dict[Any, Schema], schemas: Schema) -> Schema:
    fields, name = schemas[operation.request.__name__], operation.name.replace("/", "_")
    shared = {
        "summary": fields["description"],
        "tags": ["admin" if operation.admin else "agent"],
        "responses": _responses(reference[operation.reply], reference[Problem]),
    }
    body = {"required": bool(fields["required"]), **_content("application/json", reference[operation.request])}
    path = {"post": {**shared, "operationId": name, "parameters": [_BANDIT], "requestBody": body}}
    if operation.reads_only:
        query = [
            {"name": field, "in": "query", "required": field in fields["required"], "schema": schema}
            | (_CONTEXT if field == "context" else {})
            for field, schema in fields["properties"].items()
        ]
        path["get"] = {**shared, "operationId": f"get_{name}", "parameters": [_BANDIT, *query]}
    return path


def _other_paths(reference: dict[Any, Schema]) -> Schema:
    """Describe the routes that are about the daemon, and not about one bandit."""

    def route(name: str, summary: str, reply: Schema, media_type: str = "application/json") -> Schema:
        responses = _responses(reply, reference[Problem], media_type)
        return {"operationId": name, "summary": summary, "tags": ["agent"], "parameters": [], "responses": responses}

    def probe(name: str, summary: str) -> Schema:
        return route(name, summary, reference[Probe]) | {"tags": ["anyone"], "security": []}

    bandits = route("bandits", "List the bandits that this daemon serves.", reference[Bandits])
    return {
        "/v1/bandits": {"post": bandits, "get": bandits | {"operationId": "get_bandits"}},
        "/openapi.json": {"get": route("get_openapi", "Get this document.", {"type": "object"})},
        "/metrics": {"get": route("get_metrics", "Get the metrics for Prometheus.", {"type": "string"}, "text/plain")},
        "/healthz": {"get": probe("get_healthz", "Check that the writer is not stuck.")},
        "/readyz": {"get": probe("get_readyz", "Check that a bandit answers.")},
    }


def _responses(reply: Schema, problem: Schema, media_type: str = "application/json") -> Schema:
    return {
        "200": {"description": "Done.", **_content(media_type, reply)},
        "default": {"description": "Refused or failed.", **_content("application/problem+json", problem)},
    }


def _content(media_type: str, schema: Schema) -> Schema:
    return {"content": {media_type: {"schema": schema}}}
