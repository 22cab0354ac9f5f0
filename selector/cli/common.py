"""What all commands share: choosing the bandit, calling it, and the common options."""

import json
import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from selector.base import layout
from selector.base.errors import Refused
from selector.base.pairs import parse_pairs
from selector.base.variables import SHELL_VARIABLES, github_env
from selector.client import outbox
from selector.client.outbox import Held, Outbox, Posted
from selector.client.places import state_folder
from selector.client.transport import DEFAULT_TIMEOUT, LocalTransport, Transport, new_key

if TYPE_CHECKING:
    from selector.config.launch import LaunchSettings

Body = dict[str, Any]
F = TypeVar("F", bound=Callable[..., Any])

_URL_HELP = "A daemon's URL, or several separated by commas [$SELECTOR_URL]. The token comes from $SELECTOR_TOKEN."
_SECONDS = click.FloatRange(0, 86_400)


class Target:
    """The bandit that a command addresses, from the shared options given before or after the command's name."""

    state: str | None = None
    bandit: str | None = None
    url: str | None = None
    ca: str | None = None
    timeout: float | None = None
    json: bool = False
    done = ""  # what the command has already changed, for the message if it then fails
    _outbox_flushed = False
    _warned: frozenset[str] = frozenset()

    @property
    def root(self) -> Path:
        return state_folder(self.state)

    @property
    def name(self) -> str | None:
        return self.bandit if self.bandit is not None else os.environ.get("SELECTOR_BANDIT") or None

    @property
    def address(self) -> str | None:
        """The daemon's URL, or None for a local bandit. --state takes precedence over $SELECTOR_URL."""
        return self.url if self.url is not None or self.state is not None else os.environ.get("SELECTOR_URL") or None

    @property
    def timeout_seconds(self) -> float:
        return (
            DEFAULT_TIMEOUT if self.timeout is None else number("timeout", str(self.timeout))
        )  # FloatRange accepts NaN

    def addressed(self, line: str) -> str:
        """Add the options that identify this bandit to a suggested command, so that it can be pasted in any folder."""
        from selector.base.wording import addressed

        is_default = self.address is None and not (self.state or os.environ.get("SELECTOR_STATE"))
        return addressed(line, () if is_default else self.place, self.name)

    @property
    def place(self) -> tuple[str, ...]:
        """The options that lead to this state folder or daemon, whatever the working folder and the environment."""
        if self.address is None:
            return "--state", str(self.root)
        ca = self.ca or os.environ.get("SELECTOR_CA")
        return "--url", self.address, *(("--ca", str(Path(ca).absolute())) if ca else ())

    def local_root(self, command: str) -> Path:
        if self.address is not None:
            raise Refused(f"`{command}` works on a folder of this machine, not through a URL; give it --state DIR")
        return self.root

    def read(self, operation: str, /, **fields: Any) -> Body:
        """Call an operation, print its warnings, and return its reply. Fields that are None are left out."""
        return self._send(operation, fields, self.timeout_seconds)

    def change(self, operation: str, /, **fields: Any) -> Body:
        reply = self.read(operation, key=new_key(), **fields)
        if not fields.get("preview") and fields.get("apply") is not False:
            self.did(f"Session {reply['id']} was recorded" if reply.get("id") else "The change was committed")
        return reply

    def did(self, what: str) -> None:
        self.done = f"{what} before that, so the command need not be repeated."

    def holding(self) -> Held:
        return Held(self._outbox)

    def post(self, ending: Body, keep_refused: bool = True, held: Held | None = None) -> Posted:
        """Send a session's outcome through the outbox, where it stays if the bandit cannot be reached."""
        self._flush_outbox()
        request = ending | {"key": held.key if held else new_key()}
        posted = self._outbox.post(request, lambda body: self._send("finish", body, self.timeout_seconds), keep_refused)
        self.did(f"The ending of session {ending['id']} was {'recorded' if posted.receipt else 'kept in the outbox'}")
        return posted

    def launch_settings(self) -> "LaunchSettings":
        from selector.runner.settings import launch_settings

        settings, warnings = launch_settings(self.root, self.name, self.address is not None)
        for warning in warnings:
            self.warn(warning)
        return settings

    def say(self, line: str) -> None:
        with suppress(OSError):  # the reader may have closed the pipe, and the session must continue
            click.echo(line, err=True)

    def warn(self, warning: str) -> None:
        if warning not in self._warned:  # a command may make several calls
            self._warned |= {warning}
            self.say(f"warning: {warning}")

    def show(self, reply: Body, print_text: Callable[[Body], None]) -> None:
        if self.json:
            click.echo(json.dumps(reply, indent=2))
        else:
            print_text(reply)

    def transport(self, timeout: float | None = None) -> Transport:
        self._flush_outbox()
        return self.transport_to(self.name, self.timeout_seconds if timeout is None else timeout)

    def transport_to(self, bandit: str | None, timeout: float) -> Transport:
        if (address := self.address) is None:
            return LocalTransport(self.root, bandit, timeout)
        from selector.client.remote import RemoteTransport

        return RemoteTransport(address, os.environ.get("SELECTOR_TOKEN"), bandit, timeout, self.ca)

    @property
    def _outbox(self) -> Outbox:
        return Outbox(self.root, self.address, self.name)

    def _flush_outbox(self) -> None:
        """Deliver the outbox before the command's first call, so that its result includes those outcomes."""
        seen, self._outbox_flushed = self._outbox_flushed, True
        if not seen and Outbox.is_in_use(self.root):
            timeout = min(self.timeout_seconds, outbox.DELIVERY_TIMEOUT)
            for message in self._outbox.deliver(lambda body: self._send("finish", body, timeout)):
                self.say(f"outbox: {message}")

    def _send(self, operation: str, fields: Body, timeout: float) -> Body:
        text = json.dumps({key: value for key, value in fields.items() if value is not None}, ensure_ascii=False)
        try:
            body = text.encode()
        except UnicodeEncodeError:
            raise Refused("an argument holds bytes that are not valid UTF-8; remove them") from None
        reply: Body = json.loads(self.transport(timeout).send(operation, body))
        for warning in reply["warnings"]:
            self.warn(warning)
        return reply


def number(what: str, text: str) -> float:
    try:
        value = float(text.replace("_", "?"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        problem = f"{text[:40]!r} is not a number" if text.strip() else "is empty"
        raise Refused(f"the {what} {problem}; write one such as 0.7, with a point for decimals")
    return value


def number_option(name: str, metavar: str, help: str) -> Callable[[F], F]:
    def convert(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
        return None if text is None else number(name.lstrip("-"), text)

    return click.option(name, metavar=metavar, help=help, callback=convert)


def context_option(help: str) -> Callable[[F], F]:
    def convert(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
        return parse_pairs(texts)

    return click.option("--context", multiple=True, metavar="KEY=VALUE", help=help, callback=convert)


def known_arms(target: Target) -> list[str]:
    """Read the arm names from bandit.json, so that tab completion never waits for a lock."""
    try:
        return list(json.loads((target.root / (target.name or "") / layout.POSTERIORS).read_bytes())["arms"])
    except (OSError, ValueError, KeyError, TypeError):
        return []


def complete_arm(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    return [arm for arm in known_arms(ctx.ensure_object(Target)) if arm.startswith(start)]


def arm_option(*names: str, help: str, multiple: bool = True) -> Callable[[F], F]:
    return click.option(*names, multiple=multiple, metavar="ARM", help=help, shell_complete=complete_arm)


def place_options(hidden: bool, own_timeout: bool = False) -> Callable[[F], F]:
    def remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
        if isinstance(value, tuple):  # a repeated --url
            value = ",".join(value) if value else None
        if value is not None and value is not False:
            setattr(ctx.ensure_object(Target), str(param.name), value)

    def option(name: str, help: str, **more: Any) -> Callable[[F], F]:
        if own_timeout and name == "--timeout":
            return lambda function: function
        shown = not hidden or name == "--json"
        return click.option(name, help=help, hidden=not shown, expose_value=False, callback=remember, **more)

    def decorate(function: F) -> F:
        for add in (
            option("--json", "Print the reply as JSON.", is_flag=True),
            option("--timeout", "How long to wait for a busy bandit [30].", metavar="SECONDS", type=_SECONDS),
            option("--ca", "Trust this CA's certificate for an https:// URL [$SELECTOR_CA].", metavar="FILE"),
            option("--url", _URL_HELP, metavar="URL", multiple=True),
            option(
                "--bandit",
                "The name of a bandit in a subfolder of the state folder [$SELECTOR_BANDIT].",
                metavar="NAME",
            ),
            option(
                "--state",
                "The folder that holds the bandit's files [$SELECTOR_STATE, else ~/.local/state/selector].",
                metavar="DIR",
            ),
        ):
            function = add(function)
        return function

    return decorate


def command(
    name: str, group: click.Group | None = None, own_timeout: bool = False, **settings: Any
) -> Callable[[Callable[..., Any]], click.Command]:
    """Define a command that accepts the shared options and receives the Target as its first argument.

    With `own_timeout`, the command defines its own --timeout, and the shared one must come before the command's name.
    """

    def decorate(function: Callable[..., Any]) -> click.Command:
        with_options = place_options(hidden=True, own_timeout=own_timeout)(click.pass_obj(function))
        made: click.Command = click.command(name, **settings)(with_options)
        if group:
            group.add_command(made)
        return made

    return decorate


def shell_failure(status: int) -> str:
    """Return shell code that unsets the variables and fails with `status`.

    Without it, `eval "$(selector select --shell)"` would succeed after an error and reuse the last session's arm.
    """
    return f"unset {' '.join(SHELL_VARIABLES)}; (exit {status})"


def github_env_failure() -> str:
    """Return lines that empty the variables, so that a later step of the job cannot reuse the last session's arm."""
    return github_env(dict.fromkeys(SHELL_VARIABLES, ""))
