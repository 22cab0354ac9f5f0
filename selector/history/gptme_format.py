"""Reads and writes the bandit state file of gptme-sessions."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from selector.base import validation
from selector.base.errors import Refused
from selector.base.names import context_key, parse_context_key, split_arm
from selector.base.text import decode
from selector.config.settings import Kind
from selector.model.snapshots import ArmSnapshot, Cell, Snapshot

MAX_BYTES = 2**24
_LARGEST = 1e12
_LAST_YEAR = 8000  # the latest year that a snapshot can hold


class StateFile(NamedTuple):
    snapshot: Snapshot
    kind: Kind  # not stored in the file; a file whose arms are lessons is assumed to be many-of
    warnings: list[str]
    why_kind: str = ""  # the reason for that guess, unless the file leaves little doubt


def read(path: Path, context_keys: Sequence[str] = ()) -> StateFile:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise Refused(f"it is over the limit of {MAX_BYTES // 2**20} MiB; is it the right file?")
        return _parse(json.loads(decode(content), object_pairs_hook=_no_repeats), list(context_keys))
    except OSError as error:
        raise Refused(f"cannot read {path}: {error.strerror}; check the path") from None
    except json.JSONDecodeError as error:
        raise Refused(f"{path}, line {error.lineno}: not valid JSON ({error.msg}); is it a gptme state file?") from None
    except RecursionError:
        raise Refused(f"{path} nests too deeply to be a gptme state file") from None
    except ValueError as error:
        raise Refused(f"{path}: {error}") from None


def render(snapshot: Snapshot, context_keys: Sequence[str] = ()) -> dict[str, Any]:
    """Return the state file's content, with no extra fields: gptme discards a file that has an unknown one."""
    used = {key for arm in snapshot.arms.values() for context in arm.contexts for key in parse_context_key(context)}
    order = list(context_keys or snapshot.context_keys)
    order += sorted(used - set(order))
    body = {
        "arms": {name: _entry(name, arm.whole) for name, arm in snapshot.arms.items()},
        "total_sessions": snapshot.sessions,
        "created": _time_text(snapshot.created),
        "last_updated": _time_text(snapshot.updated),
    }
    contextual = {
        name: {_key_text(context, order): _entry(name, cell) for context, cell in arm.contexts.items()}
        for name, arm in snapshot.arms.items()
        if arm.contexts
    }
    return body | {"contextual_arms": contextual} if contextual else body


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise Refused(f"the key {validation.quoted(key)} appears twice in one object; keep one")
        found[key] = value
    return found


def _parse(body: Any, keys: list[str]) -> StateFile:
    if isinstance(body, dict) and "last_event" in body:
        raise Refused("this is selector's own bandit.json; give its folder as --state, with no file")
    entries = body.get("arms") if isinstance(body, dict) else None
    if not isinstance(entries, dict) or not entries:
        raise Refused('it has no "arms", so it is not a gptme-sessions state file, or is an empty one')
    arms = {validation.check_arm(name): ArmSnapshot(_cell(name, entry)) for name, entry in entries.items()}
    named, warnings = len(keys), []
    for name, cells in _object('"contextual_arms"', body.get("contextual_arms") or {}).items():
        arm = arms.setdefault(validation.check_arm(name), ArmSnapshot(Cell(1.0, 1.0, 0, 0, None)))
        for text, entry in _object(f"the contexts of {name}", cells).items():
            if not (key := _context(text, keys)):
                warnings.append(f"{name} has a posterior for no context at all, which its own posterior covers")
            elif key in arm.contexts:
                raise Refused(f"{name} has two contexts that both mean {key}; keep one")
            else:
                arm.contexts[key] = _cell(f"{name} in {text}", entry)
    if len(keys) > named:
        warnings.append(f"the contexts' keys were named {','.join(keys)}; to rename them, repeat with --context-keys")
    grades = sum(arm.whole.grades for arm in arms.values())
    sessions = int(_number("the file", body, "total_sessions", count=True)) if "total_sessions" in body else grades
    kind, why = _guess_kind(list(arms), any("lesson_path" in entry for entry in entries.values()))
    return StateFile(Snapshot(arms, sessions, keys), kind, warnings, why)


def _guess_kind(names: list[str], has_lesson_keys: bool) -> tuple[Kind, str]:
    """Go by the arms' names first, since older files say lesson_path whatever their arms are."""
    lessons = sum(name.endswith(".md") for name in names)
    if 2 * lessons > len(names):
        return "many-of", "its arms are named like lessons' files"
    if 2 * sum(all(split_arm(name)) for name in names) >= len(names):
        return "one-of", "its arms read harness:model, although their key is lesson_path" if has_lesson_keys else ""
    if has_lesson_keys:
        return "many-of", "its arms have the key lesson_path, and do not read harness:model"
    return "one-of", "its arms are not named like lessons' files"


def _object(what: str, value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Refused(f"{what} should be a JSON object, and is {validation.quoted(value)}")
    return value


def _cell(name: str, entry: object) -> Cell:
    fields = _object(name, entry)
    grades, wins = (int(_number(name, fields, key, count=True)) for key in ("total_selections", "total_rewards"))
    alpha, beta = _number(name, fields, "alpha"), _number(name, fields, "beta")
    return Cell(alpha, beta, grades, min(wins, grades), _time(name, fields.get("last_updated")))


def _number(name: str, fields: dict[str, Any], key: str, count: bool = False) -> float:
    value: Any = fields.get(key)
    number = float(value) if type(value) in (int, float) and abs(value) <= _LARGEST else None
    if number is not None and (not count or (number >= 0 and number.is_integer())):
        return number
    problem = f"is {validation.quoted(value)}" if key in fields else "is missing"
    raise Refused(f"{key} of {name} {problem}; it should be a {'whole number, 0 or more' if count else 'number'}")


def _time(name: str, text: object) -> float | None:
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(str(text).strip())
        if moment.year > _LAST_YEAR:
            raise ValueError
    except ValueError:
        raise Refused(f'last_updated of {name} is {validation.quoted(text)}; it should be an ISO time, or ""') from None
    return max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), 0.0)


def _context(text: str, keys: list[str]) -> str:
    """Convert one of the file's contexts to our context key. Unnamed positions get a name, appended to `keys`."""
    try:
        values = json.loads(text) or []
    except ValueError:
        values = text
    if not isinstance(values, list) or any(isinstance(value, list | dict) for value in values):
        raise Refused(f'the context {validation.quoted(text)} should be a JSON list in a string, such as ["code"]')
    keys += [f"key{n + 1}" if n or keys else "category" for n in range(len(keys), len(values))]
    if len(set(keys)) < len(keys):
        raise Refused(f"the contexts' keys {','.join(keys)} repeat a name; give each its own")
    context = validation.clean_context(dict(zip(keys, values, strict=False)))
    return context_key({key: value for key, value in context.items() if value})


def _entry(name: str, cell: Cell) -> dict[str, Any]:
    return {
        "arm_id": name,
        "alpha": cell.alpha,
        "beta": cell.beta,
        "total_selections": cell.grades,
        "total_rewards": cell.wins,
        "last_updated": _time_text(cell.last),
    }


def _key_text(context: str, order: list[str]) -> str:
    values = list(map(parse_context_key(context).get, order))
    while values[-1] is None:
        values.pop()
    return json.dumps(values)


def _time_text(seconds: float | None) -> str:
    return "" if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat()
