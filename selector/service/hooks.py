"""Reports findings and summaries to the user's command or webhook. This runs after the commit, never under the lock."""

import atexit
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec import structs

from selector.base.times import iso, parse_duration
from selector.base.wording import addressed
from selector.config.sections import AuditSettings
from selector.model.events import Audited, Summarised

if TYPE_CHECKING:
    import subprocess


class Notice(NamedTuple):
    folder: Path
    settings: AuditSettings
    event: Audited | Summarised
    bandit: str | None = None  # a named bandit's folder is inside the state folder


def deliver(notice: Notice) -> Iterator[str]:
    """Call each hook with a summary, or once for each finding that was raised or cleared. Yields each failure."""
    settings, timeout = notice.settings, parse_duration(notice.settings.hook_timeout)
    for what, body in _messages(notice):
        if settings.command and (failure := _run(settings.command, body, notice.folder, timeout)):
            yield f"audit.command {failure}, so it may have missed: {what}"
        if settings.webhook and (failure := _post(settings.webhook, body, timeout)):
            yield f"audit.webhook {failure}, so it may have missed: {what}"


def _messages(notice: Notice) -> Iterator[tuple[str, bytes]]:
    """Yield a name and a body for each message."""
    if isinstance(notice.event, Summarised):
        summary = deepcopy(notice.event.summary)
        for each in (*summary["lines"], *summary["advice"]):
            each["command"] = each["command"] and _addressed(notice, each["command"])
        lines = (" ".join(filter(None, (line["text"], line["command"]))) for line in summary["lines"])
        yield "a summary", _body(notice, "summary", "\n".join(["summary", *lines]), summary=summary)
        return
    for change, findings in (("raised", notice.event.raised), ("cleared", notice.event.cleared)):
        for finding in findings:
            what, shown = f"{change} {finding.check}", structs.replace(finding, fix=_addressed(notice, finding.fix))
            yield what, _body(notice, change, f"{what}. {finding.message}", finding=shown)


def _addressed(notice: Notice, line: str) -> str:
    root = notice.folder.parent if notice.bandit else notice.folder
    return addressed(line, ("--state", str(root.absolute())), notice.bandit)


def _body(notice: Notice, event: str, text: str, **subject: object) -> bytes:
    import html

    fields = {"event": event, "state": str(notice.folder), "at": iso(notice.event.at), **subject}
    # Chat services show `text`, and read <, > and & in it as markup.
    return msgspec.json.encode(fields | {"text": f"selector: {html.escape(text, quote=False)}"})


def _run(command: list[str], body: bytes, folder: Path, timeout: float) -> str | None:
    import subprocess  # here, since most calls have no hook to run
    import tempfile

    env = {name: value for name, value in os.environ.items() if not name.startswith(("NOTIFY_SOCKET", "WATCHDOG_"))}
    try:
        # Use a file, because a child left running in the background would keep a pipe open.
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output, cwd=folder, env=env, process_group=0
            )
            end = atexit.register(partial(_kill, process))  # nothing would enforce the timeout after we exit
            try:
                process.communicate(body + b"\n", timeout)
            except subprocess.TimeoutExpired:
                return f"was ended after {timeout:g} s"
            finally:
                end()
                atexit.unregister(end)
            output.seek(max(output.seek(0, os.SEEK_END) - 300, 0))
            tail = output.read().decode(errors="replace").strip()
    except (OSError, ValueError) as error:
        return f"could not be run ({error})"
    return f"exited with {process.returncode}{f' ({tail!r})' if tail else ''}" if process.returncode else None


def _kill(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _post(url: str, body: bytes, timeout: float) -> str | None:
    """POST to the webhook, and return a description of the failure, or None.

    This runs in its own thread, because a socket timeout does not limit a server that replies very slowly.
    """
    import ssl

    import httpx2

    outcome: list[str | None] = [f"did not answer in {timeout:g} s"]
    headers = {"Content-Type": "application/json", "User-Agent": "selector"}
    limits = {"timeout": httpx2.Timeout(timeout).as_dict()}

    def post() -> None:
        try:
            request = httpx2.Request("POST", url, headers=headers, content=body, extensions=limits)
            # Use a transport, because a client would log the URL and the secret in it.
            with httpx2.HTTPTransport(verify=ssl.create_default_context(), proxy=_proxy_for(url)) as transport:
                response = transport.handle_request(request)
            outcome.append(None if response.is_success else f"failed ({response.status_code})")
        except (httpx2.HTTPError, httpx2.InvalidURL, ImportError, OSError, ValueError) as error:
            # The text of other errors may quote the URL. ImportError is for a SOCKS proxy.
            outcome.append(f"failed ({error if isinstance(error, httpx2.NetworkError) else type(error).__name__})")

    thread = threading.Thread(target=post, daemon=True)
    thread.start()
    thread.join(timeout)
    return outcome[-1]


def _proxy_for(url: str) -> str | None:
    """Return the proxy from $http_proxy or $https_proxy, unless $no_proxy lists the host."""
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    if not (proxy := getproxies().get(parts.scheme)) or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
