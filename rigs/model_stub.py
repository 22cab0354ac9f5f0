"""A stand-in for the model APIs, on loopback. It gives a harness's main conversation a list of replies, in order."""

import json
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rigs import model_apis
from rigs.model_apis import Api, Json, Reply

_APIS: dict[str, Api] = {
    "/messages": model_apis.anthropic,
    "/responses": model_apis.openai_responses,
    "/completions": model_apis.openai_chat,
    "generatecontent": model_apis.google,
}
_TO_HELPERS = Reply("A small change")


@dataclass
class Play:
    """The last step repeats. A step is a reply, or the name of a fault: see `model_apis.refusal`, and also
    "mid-stream", "hang-up" and "silence".

    `mark` is in the requests of the main conversation, and not in those that ask for a title or a commit message.
    """

    steps: Sequence[Reply | str]
    mark: str
    answers_as: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    requests: list[Json] = field(default_factory=list)  # those of the main conversation
    replies: int = 0  # to anyone
    served: list[tuple[str, Reply]] = field(default_factory=list)  # to the main conversation, each with its model
    delay: float = 0.0  # seconds before each reply


class Stub(ThreadingHTTPServer):
    def __init__(self, play: Play) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.play, self.closing = play, threading.Event()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    server: Stub

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        path, play = self.path.partition("?")[0], self.server.play
        api = next((api for end, api in _APIS.items() if path.lower().endswith(end)), None)
        if api is None:
            self._send(404, {}, "{}")
            return
        request = json.loads(body)
        if in_path := re.search(r"/models/([^:]+)", path):
            request["model"] = in_path[1]
        step: Reply | str = _TO_HELPERS
        if play.mark in body:
            step = play.steps[min(len(play.requests), len(play.steps) - 1)]
            play.requests.append(request)
            if isinstance(step, Reply):
                play.served.append((request["model"], step))
        streamed = request.get("stream") or "stream" in path
        if isinstance(step, Reply):
            self.server.closing.wait(play.delay)
            play.replies += 1
            whole, events = api(step, play.answers_as or request["model"], play.replies)
            if streamed:
                self._stream(events, "data: [DONE]\n\n" if api is model_apis.openai_chat else "")
            else:
                self._send(200, play.headers, json.dumps(whole))
        elif step == "silence":
            self.server.closing.wait()
        elif step == "mid-stream" and api is model_apis.google:  # which sends it as bare JSON, and not as an event
            self._stream([], json.dumps(model_apis.broken_stream(api)))
        elif step == "mid-stream" and streamed:
            self._stream([api(_TO_HELPERS, request["model"], 0)[1][0], model_apis.broken_stream(api)])
        elif step != "hang-up":
            status, headers, error = model_apis.refusal("overloaded" if step == "mid-stream" else step, api)
            self._send(status, headers, json.dumps(error))

    def _stream(self, events: list[Json], end: str = "") -> None:
        lines = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
        self._send(200, self.server.play.headers | {"Content-Type": "text/event-stream"}, "".join(lines) + end)

    def _send(self, status: int, headers: dict[str, str], body: str) -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in ({"Content-Type": "application/json"} | headers).items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serving(play: Play) -> Iterator[Stub]:
    with Stub(play) as stub:
        threading.Thread(target=stub.serve_forever, daemon=True).start()
        try:
            yield stub
        finally:
            stub.closing.set()
            stub.shutdown()
