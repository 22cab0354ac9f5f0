"""The settings that say how to launch a harness, and the placeholders in their commands."""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from msgspec import Struct

from selector.base import validation
from selector.base.errors import Refused
from selector.base.model_names import split_effort
from selector.base.names import harness_of
from selector.config.fields import BadSetting, as_table, at, choice, duration, typed
from selector.config.prices import Price, read_prices

Permissions = Literal["edit", "full"]
PLACEHOLDERS = ("arm", "harness", "model", "effort", "id", "prompt_file", "prompt")

# Only a single word in braces is a placeholder, so that JSON and a shell's ${NAME} need no escaping.
_BRACED = re.compile(r"\{(?P<escaped>\{[A-Za-z][\w-]*\})\}|(?<!\$)\{(?P<name>[A-Za-z][\w-]*)\}")


class Harness(Struct, frozen=True):
    """How to launch a harness, or one arm. Omitted keys come from the preset of the same name."""

    command: list[str] = []
    args: list[str] = []
    reader: str | None = None
    models: dict[str, str] = {}
    env: dict[str, str] = {}

    def public(self) -> "Harness":
        """Return a copy with the command, arguments and environment values masked, since they may hold secrets."""
        command, args = (["(set)"] * bool(words) for words in (self.command, self.args))
        return Harness(command, args, self.reader, self.models, dict.fromkeys(self.env, "(set)"))

    def model_name(self, model: str) -> str:
        """Return the harness's own name for a model. Pass the model with its effort suffix, if it has one."""
        plain = split_effort(model)[0]
        return self.models.get(model) or self.models.get(plain, plain)


class LaunchSettings(Struct, frozen=True):
    """The keys of selector.toml that `run` and `finish` read from the local machine."""

    harnesses: dict[str, Harness] = {}
    permissions: Permissions | None = None
    idle_timeout: str | None = None
    keep_transcripts: str | None = None
    prices: dict[str, Price] = {}


def read_launch_settings(written: Mapping[str, object]) -> LaunchSettings:
    permissions = written.get("permissions")
    return LaunchSettings(
        harnesses=_read_harnesses(written.get("harnesses", {})),
        permissions=None if permissions is None else choice(("permissions",), permissions, Permissions),
        idle_timeout=_duration_or_keyword(written, "idle_timeout", "off"),
        keep_transcripts=_duration_or_keyword(written, "keep_transcripts", "forever"),
        prices=read_prices(written.get("prices", {})),
    )


def launch_entry(harnesses: Mapping[str, Harness], arm: str) -> Harness:
    """Return an arm's launch settings: its harness's table, overridden by the arm's own table."""
    shared = harnesses.get(harness_of(arm), Harness())
    if arm == harness_of(arm) or (own := harnesses.get(arm)) is None:
        return shared
    return Harness(
        own.command or shared.command,
        shared.args + own.args,
        own.reader or shared.reader,
        shared.models | own.models,
        shared.env | own.env,
    )


def unused_table_warnings(harnesses: Mapping[str, Harness], arms: Collection[str]) -> list[str]:
    known = {*arms, *map(harness_of, arms)} if harnesses else set()
    return [
        f"the table {validation.quoted(name)} under [harnesses] matches no arm or harness, so it does nothing"
        + validation.suggest(name, sorted(known))
        for name in harnesses
        if name not in known
    ]


def placeholders(words: Iterable[str]) -> set[str]:
    """Return the placeholders that a command uses. Raises `Refused` for an unknown one."""
    names = {found["name"] for word in words for found in _BRACED.finditer(word) if found["name"]}
    for name in sorted(names - set(PLACEHOLDERS)):
        hint = validation.suggest(name, PLACEHOLDERS)
        raise Refused(f"there is no placeholder {{{name[:40]}}}{hint} For the braces themselves, double them.")
    return names


def fill(words: Iterable[str], values: Mapping[str, str]) -> list[str]:
    """Substitute the placeholders. Each word stays one argument, and substituted values are not expanded again.

    >>> fill(["--model={model}", "{{model}}", '{"a": {"b": 1}}', "${HOME}"], {"model": "a b {id}"})
    ['--model=a b {id}', '{model}', '{"a": {"b": 1}}', '${HOME}']
    """
    return [_BRACED.sub(lambda found: found["escaped"] or values[found["name"]], word) for word in words]


def split_command(line: str) -> list[str]:
    """Split a command line into words as a shell would, without expanding anything."""
    try:
        return shlex.split(line)
    except ValueError:
        raise Refused("the command has a quote that is not closed, or ends in a backslash; fix the quoting") from None


def _duration_or_keyword(written: Mapping[str, object], key: str, word: str) -> str | None:
    if (value := written.get(key)) is None:
        return None
    try:
        return word if value == word else duration((key,), value)
    except BadSetting:
        raise BadSetting(
            (key,), f'{validation.quoted(value)} is not a duration; write "45m", "30d" or "{word}"'
        ) from None


def _read_harnesses(written: object) -> dict[str, Harness]:
    return {
        name: _read_harness(("harnesses", name), entry) for name, entry in _read_table(("harnesses",), written).items()
    }


def _read_harness(path: tuple[str, ...], written: object) -> Harness:
    table = as_table(path, _read_table(path, written), Harness)
    if table.get("command") in ([], ""):
        raise BadSetting((*path, "command"), "is empty; name a program, or remove the key to use the preset")
    models = as_table((*path, "models"), table.get("models", {}))
    for model, wanted in models.items():
        with at(*path, "models", model):
            if isinstance(wanted, Mapping):
                raise Refused('a name with a dot goes in quotes, as in "gpt-5.4" = "openai/gpt-5.4"')
            validation.check_text("the model's name", typed(wanted, str))
    return Harness(
        command=_read_arguments((*path, "command"), table.get("command", [])),
        args=_read_arguments((*path, "args"), table.get("args", [])),
        reader=str(table["reader"]) if "reader" in table else None,
        models=models,
        env=_read_environment((*path, "env"), table.get("env", {})),
    )


# The errors below omit the value, since it may be a secret and every caller sees the message.


def _read_table(path: tuple[str, ...], written: object) -> dict[str, object]:
    if not isinstance(written, Mapping):
        raise BadSetting(path, 'is not a table; write a line [harnesses.NAME], and under it command = ["program"]')
    return as_table(path, written)


def _read_arguments(path: tuple[str, ...], written: object) -> list[str]:
    with at(*path):
        words = split_command(written) if isinstance(written, str) else written
        if not isinstance(words, list) or not all(isinstance(word, str) and "\0" not in word for word in words):
            raise Refused('should be a list of words in quotes, such as ["--model", "{model}"]')
        placeholders(words)
    return words


def _read_environment(path: tuple[str, ...], written: object) -> dict[str, str]:
    with at(*path):
        if not isinstance(written, Mapping) or not all(
            re.fullmatch(r"[^=\0]+", str(name)) and isinstance(value, str) and "\0" not in value
            for name, value in written.items()
        ):
            raise Refused('should be a table of text in quotes, such as { MAX_THINKING_TOKENS = "8000" }')
        placeholders(written.values())
    return dict(written)
