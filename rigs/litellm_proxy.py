"""LiteLLM's real proxy with the plugin, a stub provider for each deployment, and a client for its three APIs."""

import json
import socket
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil

from rigs import model_stub
from rigs.model_apis import Reply
from rigs.processes import own_environment, wait_until

KEY = "sk-only-for-this-check"
APIS = ("chat/completions", "messages", "responses")
SONNET, GPT, UNPRICED, FREE = "anthropic/claude-sonnet-4-6", "openai/gpt-5.4", "home-made", "openai/free"
NO_ARM, OTHER = "openai/gpt-5.4-nano", "openai/gpt-5.4-mini"


class Bench:
    """An installed selector and proxy. Each stub answers with the name of its deployment."""

    def __init__(self, folder: Path, venv: Path, stack: ExitStack) -> None:
        self.folder, self.programs, self.log = folder, venv / "bin", folder / "proxy.log"
        self.stubs = {
            name: stack.enter_context(model_stub.serving(model_stub.Play([Reply(name)], "model")))
            for name in (SONNET, GPT, UNPRICED, FREE, NO_ARM, OTHER)
        }
        self.env = {"PATH": own_environment()["PATH"], "HOME": str(folder), "SELECTOR_STATE": str(folder / "state")}
        self.url = ""

    def selector(self, *arguments: str) -> Any:
        done = subprocess.run(
            [self.programs / "selector", "--json", *arguments], env=self.env, cwd=self.folder, capture_output=True
        )
        if done.returncode:
            sys.exit(f"error: selector {' '.join(arguments)}: {done.stdout.decode()}{done.stderr.decode()}")
        return json.loads(done.stdout)

    def ask(self, session: str | None, api: str = APIS[0], stream: bool = False, group: str = "selector") -> str:
        """Return the name of the deployment that answered."""
        asked = {"input": "Hi"} if api == "responses" else {"messages": [{"role": "user", "content": "Hi"}]}
        body = asked | {"model": group, "stream": stream} | ({"max_tokens": 50} if api == "messages" else {})
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}
        headers |= {"x-litellm-session-id": session} if session else {}
        request = urllib.request.Request(f"{self.url}/v1/{api}", json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request, timeout=60) as response:
            text = response.read().decode().replace('": "', '":"')
        return next(name for name in self.stubs if any(f'"{key}":"{name}"' in text for key in ("content", "text")))

    @contextmanager
    def failing(self, name: str, fault: str) -> Iterator[None]:
        self.stubs[name].play.steps = [fault]
        yield
        self.stubs[name].play.steps = [Reply(name)]

    @contextmanager
    def proxy(self, workers: int = 1, **variables: str) -> Iterator[None]:
        """Run the proxy, and kill it at the end with no chance to tidy up."""
        (config := self.folder / "config.yaml").write_text(json.dumps(self._config()))
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = ["--config", str(config), "--host", "127.0.0.1", "--port", str(port), "--num_workers", str(workers)]
        env = self.env | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "TIMEOUT_WORKER_HEALTHCHECK": "120"} | variables
        with self.log.open("w") as log:
            command = [str(self.programs / "litellm"), *options, "--telemetry", "False"]
            process = subprocess.Popen(command, env=env, cwd=self.folder, stdout=log, stderr=log)
        try:
            self.url = f"http://127.0.0.1:{port}"
            wait_until(
                lambda: process.poll() is not None or self.log.read_text().count("startup complete") >= workers,
                "the proxy is ready",
                300,
            )
            if process.returncode is not None:
                sys.exit(f"error: the proxy did not start:\n{self.log.read_text()[-3000:]}")
            wait_until(lambda: _is_listening(port), "the proxy listens")
            yield
        finally:
            children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            process.kill()
            process.wait()
            for child in children:
                child.kill()

    def _config(self) -> dict[str, Any]:
        def deployment(group: str, name: str, **params: object) -> dict[str, Any]:
            base = self.stubs[name].url + "/v1" * (name != SONNET)
            return {"model_name": group, "litellm_params": {"model": name, "api_base": base, "api_key": "x"} | params}

        deployments = [
            deployment("selector", SONNET),
            deployment("selector", GPT),
            deployment("selector", UNPRICED, model="openai/home-made") | {"model_info": {"selector_arm": UNPRICED}},
            deployment("selector", FREE, input_cost_per_token=0, output_cost_per_token=0),
            deployment("selector", NO_ARM),
            deployment("spare", GPT),
            deployment("other", OTHER),
        ]
        router = {"num_retries": 1, "cooldown_time": 3, "allowed_fails": 1000, "fallbacks": [{"selector": ["spare"]}]}
        return {
            "model_list": deployments,
            "router_settings": router | {"allowed_fails_policy": {"RateLimitErrorAllowedFails": 0}},
            "litellm_settings": {"callbacks": ["selector.integrations.litellm.plugin"], "drop_params": True},
            "general_settings": {"master_key": KEY},
        }


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
