"""Check the LiteLLM plugin in the real proxy, installed with our wheel outside the checkout, against stub providers.

After the install, it runs in a network namespace that holds nothing but loopback. It needs Linux, unshare and ip.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Any

from rigs.check_presets import INSIDE, enter_namespace, environment
from rigs.installers import run
from rigs.litellm_proxy import APIS, FREE, GPT, KEY, NO_ARM, OTHER, SONNET, UNPRICED, Bench
from rigs.processes import REPO, daemon, scratch
from selector.client.transport import LocalTransport

# Dollars for one of the stub's replies at list prices: 400 fresh, 800 cached and 30 output tokens.
PRICES = {SONNET: 0.00189, GPT: 0.00165, FREE: 0.0}
CUT_OFF = 0.00144  # a reply of Sonnet's that broke off before its output
NO_DEPLOYMENT = "gemini/gemini-3-pro"
EVERY_WAY = list(product(APIS, (False, True)))


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"error: {what}: found {found!r}, and not {wanted!r}")
    print(f"ok  {what}", flush=True)


def rows(bench: Bench) -> dict[str, Any]:
    reply = LocalTransport(bench.folder / "state", None).send("export/sessions", b"{}")
    return {row["id"]: row for row in json.loads(reply)["sessions"]}


def expect_row(bench: Bench, what: str, session: str, arm: str, cost: float | None, grade: float | None = None) -> None:
    """Wait for the session's row, since a cost is reported after its reply."""
    wanted, deadline = (arm, cost and round(cost, 8), grade), time.monotonic() + 20
    while True:
        row = rows(bench).get(session)
        found = row and (row["arm"], row["cost"] and round(row["cost"], 8), row["grade"])
        if found == wanted or time.monotonic() > deadline:
            return expect(what, found, wanted)
        time.sleep(0.2)


def expect_logged(bench: Bench, *texts: str) -> None:
    for text in texts:
        expect(f"the log says {text!r}", text in bench.log.read_text(), True)


def pin(bench: Bench, session: str, arm: str) -> str:
    bench.selector("select", "--id", session, "--only", arm)
    return session


def check_costs(bench: Bench) -> None:
    for arm in (SONNET, GPT, FREE, UNPRICED):
        session = pin(bench, f"costs-{arm}", arm)
        expect(f"{arm} serves its session in every API", {bench.ask(session, *way) for way in EVERY_WAY}, {arm})
        cost = 6 * PRICES[arm] if arm in PRICES else None
        expect_row(bench, "its costs add up", session, arm, cost)
        bench.selector("reward", session, "0.5")
        expect_row(bench, "a plain reward carries them", session, arm, cost, 0.5)
    bench.ask(session := f"costs-{GPT}")
    expect_row(bench, "a request after the grade is added", session, GPT, 7 * PRICES[GPT], 0.5)
    expect_logged(bench, f"never picked: {NO_DEPLOYMENT}", f"never picked: {NO_ARM}", "has no price")


def check_bystanders(bench: Bench) -> None:
    before = rows(bench)
    expect("with no session id, the first deployment serves", {bench.ask(None, *way) for way in EVERY_WAY}, {SONNET})
    expect("and with one that is too long", bench.ask("x" * 1000), SONNET)
    expect("other groups are untouched", {bench.ask(each, group="other") for each in ("new", f"costs-{GPT}")}, {OTHER})
    time.sleep(2)
    expect("and none of these is recorded", rows(bench), before)
    expect_logged(bench, "no session id", "bad session id")


def check_fallbacks(bench: Bench) -> None:
    with bench.failing(SONNET, "500"):
        session = pin(bench, "to-another-group", SONNET)
        expect("a fallback serves", {bench.ask(session, *way) for way in EVERY_WAY}, {GPT})
    bench.selector("reward", session, "1")
    expect_row(bench, "and gets the credit", session, GPT, 6 * PRICES[GPT], 1)
    for api in APIS:
        (tries := bench.stubs[SONNET].play.requests).clear()
        with bench.failing(SONNET, "mid-stream"):
            bench.ask(session := pin(bench, f"cut-{api}", SONNET), api, stream=True)
        logged = len(tries) if api == "messages" else 1  # in the other APIs, LiteLLM logs one failure for a request
        cost = logged * CUT_OFF + PRICES[GPT]
        expect_row(bench, f"a broken stream of {api} is paid for too", session, GPT, cost)
    with bench.failing(GPT, "429"):
        expect("a pick that is cooling down gives way", bench.ask(session := pin(bench, "cooling", GPT)), SONNET)
    time.sleep(5)
    expect("and comes back", {bench.ask(session), bench.ask(session)}, {GPT})
    expect_row(bench, "what served most gets the credit", session, GPT, PRICES[SONNET] + 2 * PRICES[GPT])


def check_first_requests(bench: Bench) -> dict[str, str]:
    sessions = [f"burst-{number}" for number in range(8)]
    with ThreadPoolExecutor(12) as pool:
        served = {each: set(pool.map(bench.ask, [each] * 12)) for each in sessions}
    expect("concurrent first requests get one model", [len(each) for each in served.values()], [1] * 8)
    arms = {session: each.pop() for session, each in served.items()}
    for session, arm in arms.items():
        expect_row(bench, f"{session} counts each once", session, arm, 12 * PRICES[arm] if arm in PRICES else None)
    return arms


def check_outage(bench: Bench, server: "subprocess.Popen[bytes]") -> None:
    bench.ask(running := pin(bench, "running", GPT))
    server.send_signal(signal.SIGSTOP)
    try:
        expect("in an outage, a session keeps its model", bench.ask(running), GPT)
        expect("and a new one gets the first deployment", {bench.ask("new-0"), bench.ask("new-0")}, {SONNET})
        began = time.monotonic()
        served = {bench.ask(f"new-{number}") for number in range(1, 11)}
        expect("later ones do not each wait for a time-out", (served, time.monotonic() - began < 10), ({SONNET}, True))
        time.sleep(6)
    finally:
        server.send_signal(signal.SIGCONT)
    expect_row(bench, "afterwards, costs catch up", running, GPT, 2 * PRICES[GPT])
    expect_row(bench, "and new sessions are recorded", "new-10", SONNET, PRICES[SONNET])
    expect_row(bench, "even one whose pick came too late", "new-0", SONNET, 2 * PRICES[SONNET])
    expect_logged(bench, "served without a pick", "answers again")


def check_spent_budget(bench: Bench) -> None:
    settings = bench.folder / "state/selector.toml"
    text = settings.read_text()
    settings.write_text(f"budget = {{ daily = 0.01 }}\n{text}")
    expect("with the budget spent, a session is served", bench.ask("too-dear"), SONNET)
    expect("and one under way keeps its model", bench.ask("running"), GPT)
    expect_row(bench, "which is still counted", "running", GPT, 3 * PRICES[GPT])
    expect_logged(bench, "refused a pick")
    settings.write_text(text)


def check_harnesses(bench: Bench) -> None:
    claude = ["claude", "-p", "--model", "selector", "--session-id", str(uuid.uuid4()), "--output-format", "json"]
    codex = ["codex", "exec", "-m", "selector", "--skip-git-repo-check", "--json"]
    for command, field in ((claude, "session_id"), (codex, "thread_id")):
        (folder := bench.folder / command[0]).mkdir()
        env = environment(folder, command[0], "", bench.url) | {"ANTHROPIC_API_KEY": KEY, "KEY": KEY}
        before = {name: stub.play.replies for name, stub in bench.stubs.items()}
        done = subprocess.run([*command, "Say hi"], cwd=folder, env=env, input="", capture_output=True, text=True)
        expect(f"{command[0]} runs through the proxy", done.returncode and done.stdout + done.stderr, 0)
        session = json.loads(done.stdout.splitlines()[0])[field]
        [(arm, count)] = [(name, n) for name, stub in bench.stubs.items() if (n := stub.play.replies - before[name])]
        bench.selector("reward", session, "1")
        expect_row(bench, "and is graded under its own id", session, arm, count * PRICES[arm], 1)


def check(venv: Path, with_harnesses: bool) -> None:
    with scratch() as folder, ExitStack() as stack:
        bench = Bench(folder, venv, stack)
        bench.selector("init", *(f"--arm={arm}" for arm in (SONNET, GPT, UNPRICED, FREE, NO_DEPLOYMENT)))
        command, state = [str(venv / "bin/selector")], folder / "state"
        with daemon(state, command) as server, bench.proxy():
            check_costs(bench)
            check_bystanders(bench)
            check_fallbacks(bench)
            check_outage(bench, server)
            check_spent_budget(bench)
        bench.selector("arms", "retire", UNPRICED)
        with bench.proxy(workers=2):  # and no daemon
            expect("after a restart, a session keeps its model", {bench.ask("running") for _ in range(4)}, {GPT})
            expect_row(bench, "and its costs go on adding up", "running", GPT, 7 * PRICES[GPT])
            check_first_requests(bench)
            if with_harnesses:
                check_harnesses(bench)
        check_remote(bench, command)


def check_remote(bench: Bench, command: list[str]) -> None:
    state, listen = bench.folder / "state", ("--listen", "127.0.0.1:8377")
    remote = {"SELECTOR_URL": "http://127.0.0.1:8377", "SELECTOR_STATE": str(bench.folder / "proxy-state")}
    with ExitStack() as proxy:
        with daemon(state, command, options=listen):
            remote["SELECTOR_TOKEN"] = (state / "agent.token").read_text().strip()
            proxy.enter_context(bench.proxy(1, **remote))
            expect("a remote daemon picks, with the agent token", bench.ask("running"), GPT)
            expect_row(bench, "and hears the cost", "running", GPT, 8 * PRICES[GPT])
        expect("when it has gone, requests are served", [bench.ask("running"), bench.ask("alone")], [GPT, SONNET])
        time.sleep(2)
    with daemon(state, command, options=listen), bench.proxy(1, **remote):
        expect_row(bench, "a waiting cost survives a kill of the proxy", "running", GPT, 9 * PRICES[GPT])


def install(folder: Path) -> Path:
    print("Building the wheel, and installing it with the proxy", flush=True)
    run(folder, sys.executable, "-m", "build", "--wheel", "--outdir", folder / "dist", REPO)
    (wheel,) = (folder / "dist").glob("*.whl")
    run(folder, sys.executable, "-m", "venv", "venv")
    run(folder, folder / "venv/bin/python", "-m", "pip", "install", "--no-compile", f"{wheel}[litellm]")
    return folder / "venv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--venv", type=Path, metavar="DIR", help="one that has selector and the proxy [a new one]")
    parser.add_argument("--harnesses", action="store_true", help="also run claude and codex, from the PATH")
    parser.add_argument(INSIDE, action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if INSIDE in sys.argv:
        enter_namespace()
        check(options.venv, options.harnesses)
        return
    with scratch() as folder:
        venv = (options.venv or install(folder)).absolute()
        unshare = ["unshare", "--net", *["--map-root-user"] * bool(os.geteuid()), sys.executable]
        again = ["-m", "rigs.check_litellm", INSIDE, f"--venv={venv}", *["--harnesses"] * options.harnesses]
        sys.exit(subprocess.run([*unshare, *again], cwd=REPO).returncode)


if __name__ == "__main__":
    main()
