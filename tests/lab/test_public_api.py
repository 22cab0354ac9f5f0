"""The lab's public names are documented well enough to generate the reference from, and their results are exported."""

import dataclasses
import inspect
import re
from functools import cached_property
from typing import get_args, get_type_hints

import pytest

from selector import lab
from selector.lab import experiments, pairwise

EXPORTED = {name: getattr(module, name) for module in (lab, experiments, pairwise) for name in module.__all__}
CLASSES = {name: thing for name, thing in EXPORTED.items() if inspect.isclass(thing)}
EXPORTED_BY_SELECTOR = ("selector.operations.", "selector.model.")


def members():
    """Yield the name and function of every public function, method and property, and whether it is a property."""
    yield from ((name, thing, False) for name, thing in EXPORTED.items() if name not in CLASSES)
    for name, cls in CLASSES.items():
        ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith("selector.")]
        for key, member in {key: member for base in ours for key, member in vars(base).items()}.items():
            if key.startswith("_") or key in inspect.get_annotations(cls):  # a field may default to a function
                continue
            if isinstance(member, property | cached_property):
                yield f"{name}.{key}", member.fget if isinstance(member, property) else member.func, True
            elif inspect.isfunction(function := getattr(member, "__func__", member)):
                yield f"{name}.{key}", function, False


MEMBERS = [pytest.param(function, is_property, id=name) for name, function, is_property in members()]


def section(thing, title):
    found = re.search(rf"^{title}:\n((?: {{4}}.*\n?)+)", inspect.cleandoc(thing.__doc__), re.MULTILINE)
    return found[1] if found else ""


def entries(thing, title):
    return re.findall(r"^ {4}(\w+): \S", section(thing, title), re.MULTILINE)


def parameters(thing):
    return [name for name in inspect.signature(thing).parameters if name not in ("self", "cls") and name[0] != "_"]


def has_summary(thing):
    return re.match(r"[A-Z].*\.(\n\n|$)", thing.__doc__ or "")


def classes_in(annotation):
    if inspect.isclass(annotation):
        yield annotation
    for argument in annotation if isinstance(annotation, list) else get_args(annotation):
        yield from classes_in(argument)


def unexported(annotation):
    return [
        cls
        for cls in classes_in(annotation)
        if cls.__module__.startswith("selector.")
        and not cls.__module__.startswith(EXPORTED_BY_SELECTOR)
        and cls not in CLASSES.values()
    ]


@pytest.mark.parametrize(("function", "is_property"), MEMBERS)
def test_a_function_documents_its_arguments_and_its_result(function, is_property):
    assert has_summary(function)
    assert entries(function, "Args") == parameters(function)
    if not is_property:
        assert bool(section(function, "Returns")) == (inspect.signature(function).return_annotation is not None)
    if re.search(r"^\s+raise (?!NotImplementedError)", inspect.getsource(function), re.MULTILINE):
        assert entries(function, "Raises")


@pytest.mark.parametrize("cls", CLASSES.values(), ids=CLASSES)
def test_a_class_documents_its_fields_or_its_arguments(cls):
    assert has_summary(cls)
    is_record = dataclasses.is_dataclass(cls) or issubclass(cls, tuple)
    assert entries(cls, "Attributes" if is_record else "Args") == parameters(cls)


@pytest.mark.parametrize(("function", "is_property"), MEMBERS)
def test_every_class_that_a_function_returns_is_exported(function, is_property):
    assert not unexported(get_type_hints(function)["return"])


@pytest.mark.parametrize("cls", CLASSES.values(), ids=CLASSES)
def test_every_class_in_a_public_field_is_exported(cls):
    fields = [kind for name, kind in get_type_hints(cls, localns={"Figure": object}).items() if name[0] != "_"]
    assert not unexported(fields)
