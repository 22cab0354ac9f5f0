"""Endings read from made-up output, with no process and no bandit."""

import json
from pathlib import Path

from selector.config.launch import read_launch_settings
from selector.harnesses import PRESETS
from selector.runner.ending import SessionFacts, classify
from selector.runner.output import read
from selector.runner.usage import add_usage
from tests.runner.stubs import FIXTURES


def printed(name):
    return (FIXTURES / f"{name}.out").read_text()


def as_text(*parts):
    return "".join(part if isinstance(part, str) else json.dumps(part) + "\n" for part in parts)


def ending_of(reader, *parts, exit_code=0, model="unlisted", settings=None, **facts):
    Path("out").write_text(as_text(*parts))
    reading = read(PRESETS[reader], Path("out"), exit_code != 0, {"HOME": str(Path.cwd())})
    ending = classify(PRESETS[reader], reading, SessionFacts(exit_code, **facts))
    add_usage(ending, reading, read_launch_settings(settings or {}), f"{reader}:{model}")
    return ending


def claude_says(model, id="m1", parent=None, content=(), **usage):
    message = {"id": id, "model": model, "usage": usage or {"input_tokens": 1000}, "content": list(content)}
    return {"type": "assistant", "parent_tool_use_id": parent, "message": message}


def claude_ends(cost=None, **fields):
    return {"type": "result", "subtype": "success", "is_error": False, "total_cost_usd": cost} | fields
