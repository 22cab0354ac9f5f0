"""Builds the dashboard's HTML. The charts use Plotly's script from the installed package."""

import json
import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Any

_ASSETS = Path(__file__).with_name("assets")
_OWN_SCRIPTS = (
    "dom.js",
    "commands.js",
    "health.js",
    "arms.js",
    "charts.js",
    "tasks.js",
    "cost.js",
    "frontier.js",
    "history.js",
    "decisions.js",
    "main.js",
)
_EMPTY_STYLE = ""  # Plotly adds an empty <style>, and fills it by script
_BASE_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:"


@cache
def asset(name: str) -> str:
    if name == "plotly.js":
        spec = find_spec("plotly")  # importing it would take far longer
        assert spec
        assert spec.origin
        return (Path(spec.origin).with_name("package_data") / "plotly.min.js").read_text("utf-8")
    files = _OWN_SCRIPTS if name == "app.js" else (name,)
    return "\n".join((_ASSETS / file).read_text("utf-8") for file in files)


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


SERVED_POLICY = (
    f"{_BASE_POLICY}; script-src 'self'; style-src 'self' {_hash(_EMPTY_STYLE)};"
    " connect-src 'self'; frame-ancestors 'none'"
)


def served(token: str, start: dict[str, Any]) -> str:
    """Return the page for the live server. The token must contain only characters that need no escaping."""
    head = f'<link rel="stylesheet" href="style.css?token={token}">'
    return _render(head, start, f'<script defer src="app.js?token={token}"></script>')


def standalone(start: dict[str, Any]) -> str:
    """Return the page as one file. Plotly comes last and as inert text, which the page runs once it has been drawn."""
    style = asset("style.css")
    app, plotly = (asset(name).replace("</script", "<\\/script") for name in ("app.js", "plotly.js"))
    policy = f"{_BASE_POLICY}; script-src {_hash(app)} {_hash(plotly)}; style-src {_hash(style)} {_hash(_EMPTY_STYLE)}"
    head = f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n<style>{style}</style>'
    return _render(head, start, f'<script>{app}</script><script id="plotly-text" type="text/plain">{plotly}</script>')


@cache
def _without_map_styles() -> str:
    """Return placeholder elements that stop Plotly from adding its map styles, which the CSP would block."""
    return "".join(
        f'<meta id="{each}">' for each in re.findall(r'getElementById\("([0-9a-f]{64})"', asset("plotly.js"))
    )


def _render(head: str, start: dict[str, Any], scripts: str) -> str:
    data = json.dumps(start).replace("<", "\\u003c")  # so that no name can close the element that holds it
    return Template(asset("index.html")).substitute(head=head + _without_map_styles(), start=data, scripts=scripts)
