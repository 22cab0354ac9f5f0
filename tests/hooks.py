"""A webhook's server and a hook's command, for the tests that need to be called."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support import ARMS

NOTE_CALLS = ["sh", "-c", "cat >> calls"]
HANG = ["sh", "-c", "sleep 60 & echo $! > sleeper; wait"]


class Webhook(NamedTuple):
    url: str
    bodies: list[dict]


@contextmanager
def webhook():
    """On loopback, and fit to be a proxy. Its path says how it answers: with that status, or for /hang not at all."""
    bodies, over = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if self.path == "/hang":
                over.wait(60)
            else:
                self.do_GET()

        def do_GET(self):
            self.send_response(int(urlsplit(self.path).path[1:4]))
            self.send_header("Location", "/200")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield Webhook(f"http://127.0.0.1:{server.server_port}", bodies)
        finally:
            over.set()
            server.shutdown()


def misconfigure(folder, **audit):
    """Give the bandit these audit settings, and the fault decay-scope."""
    lines = [f"arms = {ARMS}", 'policy = "thompson"', 'decay = "global"', "[audit]"]
    draft = folder / "draft"
    draft.write_text("\n".join(lines + [f"{key} = {json.dumps(value)}" for key, value in audit.items()]) + "\n")
    draft.replace(folder / "selector.toml")


def calls(folder):
    path = folder / "calls"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def told(bodies):
    return [(body["event"], body["finding"]["check"]) for body in bodies]


def sleeps(folder):
    """Whether the child of HANG is running."""
    try:
        return "sleep" in Path(f"/proc/{int((folder / 'sleeper').read_text())}/cmdline").read_text()
    except (OSError, ValueError):
        return False
