"""All that is released, as one fact a line. The golden files beside this one hold the facts that must stay true.

After a deliberate addition, run `.venv/bin/python -m tests.released.surface`. It adds lines, and never removes one.
"""

import importlib
import inspect
import re
from pathlib import Path
from typing import get_args

import click
import msgspec
from msgspec import inspect as schemas

from selector.cli.main import cli
from selector.daemon.openapi import document
from selector.model.events import Event
from selector.model.state import State
from selector.store.bandit_json import BanditFile
from selector.store.snapshots import SNAPSHOT_SHAPE

HERE = Path(__file__).parent
PUBLIC_MODULES = ("selector", "selector.lab", "selector.lab.experiments", "selector.lab.pairwise")
# Helpers that the engine uses on records that are public. Only the fields of these records are released.
INTERNAL = {"Decay.clock_at", "Decay.per_grade", "Decay.per_second", "Finding.identity"}


def openapi():
    whole = document()
    for path, methods in whole["paths"].items():
        for method, route in methods.items():
            name = f"{method.upper()} {path}"
            yield f"{name} is {route['operationId']} for {route['tags'][0]}"
            yield from (f"{name} ?{parameter['name']}" for parameter in route["parameters"])
            for part, body in (("takes", route.get("requestBody")), ("gives", route["responses"]["200"])):
                for content in body["content"].values() if body else ():
                    yield from _json_facts(f"{name} {part}", content["schema"])
    for name, schema in whole["components"]["schemas"].items():
        for field, kind in schema.get("properties", {}).items():
            yield from _json_facts(f"{name}.{field}", kind)
            if field not in schema["required"]:
                yield f"{name}.{field} is optional"


def _json_facts(name, schema):
    if "$ref" in schema:
        yield f"{name}: {schema['$ref'].rpartition('/')[2]}"
    elif "enum" in schema:
        yield from (f"{name} = {value}" for value in schema["enum"])
    elif "type" in schema:
        yield f"{name}: {schema['type']}"
    for option in schema.get("anyOf", ()):
        yield from _json_facts(name, option)
    for place, item in enumerate(schema.get("prefixItems", ())):
        yield from _json_facts(f"{name}[{place}]", item)
    for key, mark in (("items", "[]"), ("additionalProperties", "{}")):
        if isinstance(schema.get(key), dict):
            yield from _json_facts(name + mark, schema[key])


def commands(command=cli, name="selector"):
    yield name
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for parameter in command.params:
        spellings = [f"argument {arguments.index(parameter)}"] if parameter in arguments else parameter.opts
        for spelling in (*spellings, *parameter.secondary_opts):
            is_flag = getattr(parameter, "is_flag", False)
            yield f"{name} {spelling} {'is a flag' if is_flag else 'takes a value'}"
            yield from [f"{name} {spelling} is optional"] * (not parameter.required and not is_flag)
            yield from [f"{name} {spelling} repeats"] * (parameter.multiple or parameter.nargs == -1)
            yield from (f"{name} {spelling} = {choice}" for choice in getattr(parameter.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for each in command.list_commands(context):
            yield from commands(command.get_command(context, each), f"{name} {each}")


def python():
    for module in map(importlib.import_module, PUBLIC_MODULES):
        for name in module.__all__:
            yield from _python_facts(f"{module.__name__}.{name}", getattr(module, name))


def _python_facts(name, thing):
    yield name
    if not inspect.isclass(thing):
        yield from _parameters(name, thing) if inspect.isfunction(thing) else ()
        return
    ours = [base for base in thing.__mro__ if base.__module__.startswith("selector")]
    if issubclass(thing, Exception):
        yield from (f"{name} is a {base.__name__}" for base in thing.__mro__[1:-2])
        yield f"{name} has exit code {thing.exit_code} and HTTP status {thing.http_status}"
    elif not issubclass(thing, msgspec.Struct):
        yield from _parameters(name, thing)
    members = {key for base in ours for key in (*vars(base), *inspect.get_annotations(base))}
    for member in sorted(key for key in members if not key.startswith("_")):
        if f"{thing.__name__}.{member}" in INTERNAL:
            continue
        yield f"{name}.{member}"
        if inspect.isfunction(method := getattr(thing, member, None)) or inspect.ismethod(method):
            yield from _parameters(f"{name}.{member}", method)


def _parameters(name, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(parameters):
        if each.name.startswith("_"):
            continue
        where = "by name" if each.kind is each.KEYWORD_ONLY else f"at {place}"
        where = each.kind.description if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) else where
        is_plain = isinstance(each.default, str | int | float | tuple | None)
        default = "" if each.default is each.empty else f" = {each.default!r}" if is_plain else " = ..."
        yield f"{name}({each.name}{default}) {where}"


def stored():
    """The ledger's events, which hold the settings, and bandit.json."""
    for event in get_args(Event):
        yield from _stored_facts(f"event {event.__struct_config__.tag}", schemas.type_info(event))
    yield from _stored_facts("bandit.json", schemas.type_info(BanditFile))


def _stored_facts(name, kind):
    """Paths of stored names and places. They do not depend on what the classes are called."""
    if isinstance(kind, schemas.StructType):
        for place, field in enumerate(kind.fields):
            path = f"{name}[{place}]" if kind.array_like else f"{name}.{field.encode_name}"
            yield from _stored_facts(path, field.type)
    elif isinstance(kind, schemas.UnionType):
        yield from (fact for each in kind.types for fact in _stored_facts(name, each))
    elif isinstance(kind, schemas.TupleType):
        yield from (fact for n, each in enumerate(kind.item_types) for fact in _stored_facts(f"{name}[{n}]", each))
    elif isinstance(kind, schemas.ListType | schemas.DictType):
        is_list = isinstance(kind, schemas.ListType)
        yield from _stored_facts(name + ("[]" if is_list else "{}"), kind.item_type if is_list else kind.value_type)
    else:
        yield f"{name}: {'str' if isinstance(kind, schemas.LiteralType) else type(kind).__name__[:-4].lower()}"


def snapshot():
    return [f"version {SNAPSHOT_SHAPE}", *sorted(_stored_facts("state", schemas.type_info(State)))]


SURFACES = {"openapi": openapi, "commands": commands, "python": python, "stored": stored}


def golden(name):
    path = HERE / f"{name}.txt"
    return path.read_text().splitlines() if path.exists() else []


def main():
    for name, facts in SURFACES.items():
        (HERE / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted({*golden(name), *facts()})))
    old, new = golden("snapshot"), snapshot()
    if old != new and old and int(re.sub(r"\D", "", old[0])) >= SNAPSHOT_SHAPE:
        raise SystemExit("State has changed: raise SNAPSHOT_SHAPE, so that old snapshots are not read as new ones")
    (HERE / "snapshot.txt").write_text("".join(f"{line}\n" for line in new))


if __name__ == "__main__":
    main()
