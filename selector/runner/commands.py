"""Builds the command that runs an arm, from a preset or the user's own, with the permissions and effort filled in."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from selector.base.errors import Refused
from selector.base.model_names import split_effort
from selector.base.names import harness_of, split_arm
from selector.base.times import parse_duration
from selector.base.validation import quoted
from selector.config.launch import Harness, LaunchSettings, fill, launch_entry, placeholders
from selector.harnesses import preset_of
from selector.harnesses.preset import Options, Preset
from selector.model.prices import user_price
from selector.runner.prompts import Prompt

DEFAULT_IDLE_TIMEOUT = "30m"
_PROMPT_PLACEHOLDERS = {"prompt", "prompt_file"}


class Launch(NamedTuple):
    """Everything that is needed to start a harness and parse its output."""

    command: list[str]
    env: dict[str, str]  # added to this process's environment
    stdin: Path | None  # None means that the harness inherits this process's stdin
    reader: Preset
    is_preset: bool  # a preset's output must be in the reader's format
    cannot_write: bool  # judging only by its command
    idle_limit: float | None
    notes: list[str]


def missing_program(program: str, path: str | None = None) -> str | None:
    """Return a message that says why the program cannot be run, or None if it can."""
    if shutil.which(program, path=path):
        return None
    if Path(program).is_file():
        fix = "make it executable with chmod +x" if "/" in program else f"write it as ./{program}"
        return f"{quoted(program)} cannot be run; {fix}"
    return f"there is no program {quoted(program)}{'' if '/' in program else ' on the PATH'}"


@dataclass
class Commands:
    """Builds each arm's command. `given` is the command after `--`, which replaces the command of every harness."""

    settings: LaunchSettings
    given: Sequence[str] = ()
    prompt: Prompt | None = None
    reader: str | None = None
    interactive: bool = False  # the harness gets the terminal, and asks the user for its permissions

    def why_unrunnable(self, arm: str, session_id: str = "id") -> str | None:
        """Return the reason why this arm cannot run on this machine, or None if it can.

        Raises `Refused` if the problem is in the call itself, such as a missing prompt.
        """
        (words, env), harness = self._template(arm), harness_of(arm)
        if not words:
            return f"{harness} has no preset, and no command under [harnesses.{harness}] in selector.toml"
        needs = placeholders([*words, *env.values()])
        if self.prompt is None and (needs & _PROMPT_PLACEHOLDERS or (self._is_preset(arm) and not self.interactive)):
            raise Refused(f"the command for {arm} needs the task; give it with --prompt TEXT or --prompt-file FILE")
        if session_id.startswith("-") and _could_be_option(words, "id"):
            raise Refused(f"the id {quoted(session_id)} starts with '-', and would be taken for an option; rename it")
        values = self._values(arm, session_id, needs)
        if "model" in needs and not values["model"]:
            return "its command needs a model, and its name is not harness:model"
        if any(values[name].startswith("-") for name in needs & {"arm", "harness", "model"}):
            return "its name starts with '-', and would be taken for an option"
        if self._is_preset(arm) and values["effort"] and "effort" not in needs and not self._has_own_table(arm):
            preset = preset_of(harness)
            takes = f"takes only {', '.join(preset.efforts)}" if preset.effort else "has no option for effort"
            return f'{harness} {takes}; say how to set it under [harnesses."{arm}"], or rename the arm'
        return missing_program(fill(words[:1], values)[0], env.get("PATH"))

    def launch(self, arm: str, session_id: str, cap: float | None = None) -> Launch:
        words, env = self._template(arm)
        words = [*words, *self._cap_arguments(arm, cap)]
        needs, preset = placeholders([*words, *env.values()]), preset_of(harness_of(arm))
        values, notes = self._values(arm, session_id, needs), []
        if values["prompt"].startswith("-") and _could_be_option(words, "prompt"):
            values["prompt"] = f"\n{values['prompt']}"
            notes.append("the prompt starts with '-', so a line break goes before it, or it would be read as an option")
        if values["effort"] and not (needs & {"effort", "arm"} or self._has_own_table(arm)):
            notes.append(f"the command for {arm} has no {{effort}}, so only $SELECTOR_EFFORT tells it the effort")
        if self.interactive and self.prompt and not needs & _PROMPT_PLACEHOLDERS:
            notes.append(f"the command for {arm} takes no first prompt, so it was not given one")
        stdin = Path(os.devnull if needs & _PROMPT_PLACEHOLDERS else values["prompt_file"]) if self.prompt else None
        is_bare = self._is_preset(arm) and not (self.settings.permissions or self._entry(arm).args)
        return Launch(
            command=fill(words, values),
            env=dict(zip(env, fill(env.values(), values), strict=True)),
            stdin=None if self.interactive else stdin,
            reader=self.reader_of(arm),
            is_preset=self._is_preset(arm) and self.reader is None,
            cannot_write=is_bare and not preset.writes_by_default,
            idle_limit=self._idle_limit(arm),
            notes=notes,
        )

    def reader_of(self, arm: str) -> Preset:
        return preset_of(self.reader or self._entry(arm).reader or harness_of(arm))

    def _cap_arguments(self, arm: str, cap: float | None) -> list[str]:
        """A harness counts at its own prices, so it is not told the cap if the user has given others."""
        flag, entry, model = preset_of(harness_of(arm)).cap_flag, self._entry(arm), split_arm(arm)[1] or ""
        is_usual = self._is_preset(arm) and not self.interactive and not any(flag in word for word in entry.args)
        has_price = user_price(self.settings.prices, [entry.model_name(model), split_effort(model)[0]]) is not None
        return [flag, str(cap)] if cap and flag and is_usual and not has_price else []

    def _entry(self, arm: str) -> Harness:
        return launch_entry(self.settings.harnesses, arm)

    def _has_own_table(self, arm: str) -> bool:
        """Return whether the user has configured this arm separately from the other arms of its harness."""
        return arm in self.settings.harnesses or split_arm(arm)[1] in self._entry(arm).models

    def _is_preset(self, arm: str) -> bool:
        return not self.given and not self._entry(arm).command

    def _idle_limit(self, arm: str) -> float | None:
        """Return how many seconds the harness may go without output, or None for no limit.

        A command with no known output format may print nothing until it is done, so by default it has no limit.
        """
        streams = self._is_preset(arm) or (self.reader or self._entry(arm).reader or "plain") != "plain"
        limit = self.settings.idle_timeout or (DEFAULT_IDLE_TIMEOUT if streams else "off")
        return None if limit == "off" else parse_duration(limit)

    def _template(self, arm: str) -> tuple[list[str], dict[str, str]]:
        entry, preset = self._entry(arm), preset_of(harness_of(arm))
        if not self._is_preset(arm):
            return list(self.given) or entry.command + entry.args, entry.env
        if not preset.command:
            return [], {}
        mode = Options() if self.interactive else self._mode(preset, entry)
        effort = (preset.interactive_effort if self.interactive else None) or preset.effort
        effort = (effort if _effort_of(arm) in preset.efforts else None) or Options()
        start = preset.interactive if self.interactive else preset.command
        first_prompt = preset.interactive_prompt if self.interactive and self.prompt else ()
        words = [*start.split(), *mode.args, *entry.args, *effort.args, *first_prompt]
        return words, {**mode.env, **entry.env, **effort.env}

    def _mode(self, preset: Preset, entry: Harness) -> Options:
        """Return the options for the configured permission mode.

        The user's own flags and variables take priority, because some harnesses reject an option that is given twice.
        """
        own = {word.partition("=")[0] for word in entry.args}
        mode = self.settings.permissions and preset.modes.get(self.settings.permissions)
        if not mode:
            return Options()
        is_overridden = not own.isdisjoint(preset.mode_flags)
        # A --skip flag only allows the harness to start in this folder, so it is needed in every mode.
        args = tuple(
            word for word in mode.args if (word not in own if word.startswith("--skip-") else not is_overridden)
        )
        return Options(args, {name: value for name, value in mode.env.items() if name not in os.environ})

    def _values(self, arm: str, session_id: str, needs: set[str]) -> dict[str, str]:
        prompt = self.prompt
        return {
            "arm": arm,
            "harness": harness_of(arm),
            "model": self._entry(arm).model_name(split_arm(arm)[1] or ""),
            "effort": _effort_of(arm) or "",
            "id": session_id,
            "prompt_file": str(prompt and (prompt.utf8_path if self._is_preset(arm) else prompt.path)),
            "prompt": prompt.as_argument() if prompt and "prompt" in needs else "",
        }


def _effort_of(arm: str) -> str | None:
    return split_effort(split_arm(arm)[1] or "")[1]


def _could_be_option(words: list[str], placeholder: str) -> bool:
    """Return whether the placeholder starts an argument that could be parsed as an option. None after `--` can."""
    options = words[: words.index("--")] if "--" in words and words[-2] == "--" else words
    return any(word.startswith(f"{{{placeholder}}}") for word in options)
