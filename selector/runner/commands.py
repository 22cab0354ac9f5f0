"""Which command runs an arm: its preset's or the user's, with the permissions and the effort filled in."""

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
from selector.runner.prompts import Prompt

USUAL_IDLE_TIMEOUT = "30m"
_PROMPTS = {"prompt", "prompt_file"}


class Launch(NamedTuple):
    command: list[str]
    env: dict[str, str]  # on top of ours
    stdin: Path | None  # None stands for ours
    reader: Preset
    is_preset: bool  # so its output must be in the reader's format
    cannot_write: bool  # as far as its command tells
    idle_limit: float | None
    notes: list[str]


def missing_program(program: str, path: str | None = None) -> str | None:
    if shutil.which(program, path=path):
        return None
    if Path(program).is_file():
        fix = "make it executable with chmod +x" if "/" in program else f"write it as ./{program}"
        return f"{quoted(program)} cannot be run; {fix}"
    return f"there is no program {quoted(program)}{'' if '/' in program else ' on the PATH'}"


@dataclass
class Commands:
    """`given` is the command after `--`, which stands in for every harness's own."""

    settings: LaunchSettings
    given: Sequence[str] = ()
    prompt: Prompt | None = None
    reader: str | None = None

    def why_not(self, arm: str, session_id: str = "id") -> str | None:
        """Why this arm cannot be run here. What is wrong with the call itself is refused."""
        (words, env), harness = self._template(arm), harness_of(arm)
        if not words:
            return f"{harness} has no preset, and no command under [harnesses.{harness}] in selector.toml"
        needs = placeholders([*words, *env.values()])
        if self.prompt is None and (needs & _PROMPTS or self._is_preset(arm)):
            raise Refused(f"the command for {arm} needs the task; give it with --prompt TEXT or --prompt-file FILE")
        if session_id.startswith("-") and _opens_a_word(words, "id"):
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

    def launch(self, arm: str, session_id: str) -> Launch:
        words, env = self._template(arm)
        needs, preset = placeholders([*words, *env.values()]), preset_of(harness_of(arm))
        values, notes = self._values(arm, session_id, needs), []
        if values["prompt"].startswith("-") and _opens_a_word(words, "prompt"):
            values["prompt"] = f"\n{values['prompt']}"
            notes.append("the prompt starts with '-', so a line break goes before it, or it would be read as an option")
        if values["effort"] and not (needs & {"effort", "arm"} or self._has_own_table(arm)):
            notes.append(f"the command for {arm} has no {{effort}}, so only $SELECTOR_EFFORT tells it the effort")
        stdin = self.prompt and Path(os.devnull if needs & _PROMPTS else values["prompt_file"])
        is_bare = self._is_preset(arm) and not (self.settings.permissions or self._entry(arm).args)
        return Launch(
            command=fill(words, values),
            env=dict(zip(env, fill(env.values(), values), strict=True)),
            stdin=stdin,
            reader=self.reader_of(arm),
            is_preset=self._is_preset(arm) and self.reader is None,
            cannot_write=is_bare and not preset.writes_by_default,
            idle_limit=self._idle_limit(arm),
            notes=notes,
        )

    def reader_of(self, arm: str) -> Preset:
        return preset_of(self.reader or self._entry(arm).reader or harness_of(arm))

    def _entry(self, arm: str) -> Harness:
        return launch_entry(self.settings.harnesses, arm)

    def _has_own_table(self, arm: str) -> bool:
        """Whether the user has said how this arm differs from the others of its harness."""
        return arm in self.settings.harnesses or split_arm(arm)[1] in self._entry(arm).models

    def _is_preset(self, arm: str) -> bool:
        return not self.given and not self._entry(arm).command

    def _idle_limit(self, arm: str) -> float | None:
        """A command in no known format may well print nothing until it is done, so it has no limit by default."""
        streams = self._is_preset(arm) or (self.reader or self._entry(arm).reader or "plain") != "plain"
        limit = self.settings.idle_timeout or (USUAL_IDLE_TIMEOUT if streams else "off")
        return None if limit == "off" else parse_duration(limit)

    def _template(self, arm: str) -> tuple[list[str], dict[str, str]]:
        entry, preset = self._entry(arm), preset_of(harness_of(arm))
        if not self._is_preset(arm):
            return list(self.given) or entry.command + entry.args, entry.env
        if not preset.command:
            return [], {}
        mode = self._mode(preset, entry)
        effort = (preset.effort if _effort_of(arm) in preset.efforts else None) or Options()
        words = [*preset.command.split(), *mode.args, *entry.args, *effort.args]
        return words, {**mode.env, **entry.env, **effort.env}

    def _mode(self, preset: Preset, entry: Harness) -> Options:
        """A flag or a variable of the user's own wins: some harnesses refuse to be told twice."""
        own = {word.partition("=")[0] for word in entry.args}
        mode = self.settings.permissions and preset.modes.get(self.settings.permissions)
        if not mode:
            return Options()
        is_overruled = not own.isdisjoint(preset.mode_flags)
        # A --skip flag only lets the harness start in this folder, which it must in any mode.
        args = tuple(
            word for word in mode.args if (word not in own if word.startswith("--skip-") else not is_overruled)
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
            "prompt_file": str(prompt and (prompt.in_utf8() if self._is_preset(arm) else prompt.path)),
            "prompt": prompt.as_argument() if prompt and "prompt" in needs else "",
        }


def _effort_of(arm: str) -> str | None:
    return split_effort(split_arm(arm)[1] or "")[1]


def _opens_a_word(words: list[str], placeholder: str) -> bool:
    """Whether its value could be read as an option. After a lone `--`, nothing is."""
    options = words[: words.index("--")] if "--" in words and words[-2] == "--" else words
    return any(word.startswith(f"{{{placeholder}}}") for word in options)
