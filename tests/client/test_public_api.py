"""The public API is documented in full, and exports every type that it returns."""

import inspect
import re
import subprocess
import sys
from typing import get_args, get_type_hints

import pytest

import selector
from selector import Selector, SelectorError

METHODS = {name: each for name, each in inspect.getmembers(Selector, inspect.isroutine) if not name.startswith("_")}
METHODS["solve"] = selector.solve
EXPORTS = {name: getattr(selector, name) for name in selector.__all__}
ERRORS = {name: each for name, each in EXPORTS.items() if inspect.isclass(each) and issubclass(each, SelectorError)}


def section(docstring, title):
    found = re.search(rf"^{title}:\n((?: {{4}}.+\n?)+)", docstring, re.MULTILINE)
    return found[1] if found else ""


def entries(docstring, title):
    return re.findall(r"^ {4}(\w+): \S", section(docstring, title), re.MULTILINE)


def collect_types(annotation, found):
    if inspect.isclass(annotation) and annotation.__module__.startswith("selector.") and annotation not in found:
        found.add(annotation)
        for field in get_type_hints(annotation).values():
            collect_types(field, found)
    for argument in get_args(annotation):
        collect_types(argument, found)


@pytest.mark.parametrize("name", METHODS)
def test_a_method_documents_its_arguments_result_and_errors(name):
    docstring = inspect.getdoc(METHODS[name])
    assert docstring.splitlines()[0].endswith(".")
    assert entries(docstring, "Args") == [key for key in inspect.signature(METHODS[name]).parameters if key != "self"]
    assert section(docstring, "Returns")
    assert entries(docstring, "Raises")
    assert set(entries(docstring, "Raises")) <= set(ERRORS)


@pytest.mark.parametrize("name", ERRORS)
def test_an_error_has_its_own_docstring_that_lists_the_attributes_it_adds(name):
    error = ERRORS[name]
    assert error.__doc__
    added = [key for key, value in vars(error).items() if not (callable(value) or hasattr(error.__mro__[1], key))]
    assert entries(inspect.getdoc(error), "Attributes") == [key for key in added if not key.startswith("_")]


def test_the_exports_are_the_selector_its_errors_and_every_type_that_it_returns():
    returned = set()
    for method in METHODS.values():
        collect_types(get_type_hints(method)["return"], returned)
    assert {
        each.__name__: each for each in (Selector, selector.AsyncSelector, selector.solve, *returned)
    } | ERRORS == EXPORTS
    assert set(EXPORTS) <= set(dir(selector))


def test_importing_the_package_loads_only_the_errors():
    script = "import sys, selector; print(*sorted(m for m in sys.modules if m.startswith(('selector', 'msgspec'))))"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert loaded.split() == ["selector", "selector.base", "selector.base.errors"]
