"""Load a user's class from a file or module, and report errors that its code raises."""

import importlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from inspect import signature
from pathlib import Path
from traceback import walk_tb
from types import FrameType, ModuleType
from typing import NamedTuple, TypeVar

from selector.base.errors import Refused
from selector.base.validation import quoted

T = TypeVar("T")


class PluginFile(NamedTuple):
    path: Path
    code: bytes


_loaded: set[str] = set()  # the names of the user's modules
_files: dict[str, PluginFile] = {}  # the files that this process has read, by the name that the user gave
_received: ContextVar[Mapping[str, PluginFile]] = ContextVar("received")  # those of the caller, during a run


def load_class(where: str, base: type[T], needs: Sequence[str] = (), takes: Sequence[str] | None = None) -> type[T]:
    """Load the subclass of `base` that `where` names, as FILE.py:CLASS or MODULE:CLASS.

    The class must override the methods in `needs`, and its `__init__` must accept the arguments in `takes`.
    """
    source, _, name = where.rpartition(":")
    try:
        module = _module_of(_file_named(source)) if source.endswith(".py") else importlib.import_module(source)
    except Exception as error:
        raise Refused(f"cannot load {quoted(source)} ({type(error).__name__}: {error}); give FILE.py:CLASS") from None
    found = getattr(module, name, None)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise Refused(
            f"{source} has no class {quoted(name)} that is a subclass of the lab's {base.__name__}; define one"
        )
    for method in needs:
        if getattr(found, method) is getattr(base, method):
            raise Refused(f"{where} has no {method} method of its own; write one")
    if takes is not None:
        try:
            signature(found).bind(*takes)
        except TypeError:
            raise Refused(f"{where} needs an __init__({', '.join(['self', *takes])}); correct its signature") from None
    _loaded.add(module.__name__)
    return found


def loaded_files() -> dict[str, PluginFile]:
    """Return the files that `load_class` has read, to be sent to workers."""
    return dict(_files)


def run_with_files(files: Mapping[str, PluginFile], trial: Callable[[int], T], seed: int) -> T:
    """Run a trial in which FILE.py means the caller's file. A worker may lack it, or have another of that name."""
    token = _received.set(files)
    try:
        return trial(seed)
    finally:
        _received.reset(token)


def labelled(named: str | type[T] | Iterable[str | type[T]]) -> dict[str, str | type[T]]:
    """Map each name or class to its label in a report. `named` may be a single item or several."""
    labels: dict[str, str | type[T]] = {}
    for each in named if isinstance(named, Iterable) and not isinstance(named, str) else [named]:
        if not isinstance(each, str | type):
            raise Refused(f"give a name or a class, not an instance of {type(each).__name__}")
        label = each if isinstance(each, str) else each.__name__
        if labels.setdefault(label, each) != each:
            raise Refused(f"two classes are called {quoted(label)}; give each a __name__ of its own")
    return labels


@contextmanager
def user_errors() -> Iterator[None]:
    """Turn an error in a module that `load_class` loaded into `Refused`, since it is not a bug in selector."""
    try:
        yield
    except Exception as error:
        user_frames = [(frame, line) for frame, line in walk_tb(error.__traceback__) if _is_loaded(frame)]
        if isinstance(error, Refused) or not user_frames:
            raise
        frame, line = user_frames[-1]
        code = frame.f_code
        raise Refused(f"your {code.co_qualname} raised {error!r}, at {code.co_filename}:{line}") from error


def _is_loaded(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") in _loaded


def _file_named(name: str) -> PluginFile:
    if received := _received.get({}).get(name):
        return received
    path = Path(name).resolve()
    _files[name] = file = PluginFile(path, path.read_bytes())
    return file


@cache
def _module_of(file: PluginFile) -> ModuleType:
    module = ModuleType(f"_selector_plugin_{file.path.stem}")
    module.__file__ = str(file.path)
    sys.modules[module.__name__] = module
    exec(compile(file.code, file.path, "exec"), vars(module))
    return module
