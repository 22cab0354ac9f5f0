"""Sessions a second through one replica and through three, beside bare commits to the same PostgreSQL server.

    .venv/bin/python -m benchmarks.fleet [--seconds 5] [--repeats 3]

A session is a select and a reward, at 20 arms under the default policy. The rows take turns, so that a busy machine
slows them alike. Server, replicas and callers all share this machine's cores.
"""

import argparse
import http.client
import json
import os
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random
from statistics import median
from typing import Any

import psycopg

from rigs.fleet import TOKEN, fleet
from rigs.postgres import server, url_of
from rigs.processes import positive, progress, scratch

ARMS = [f"harness-{n % 4}:model-{n}" for n in range(20)]
BARE = "two bare commits, 1 connection"


def bare_pairs(url: str, seconds: float) -> float:
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE TABLE IF NOT EXISTS bare (seq bigserial PRIMARY KEY, body text)")
        began, commits = time.monotonic(), 0
        while time.monotonic() - began < seconds:
            connection.execute("INSERT INTO bare (body) VALUES (%s)", ["x" * 800])
            commits += 1
        return commits / 2 / (time.monotonic() - began)


def sessions(urls: list[str], connections: int, seconds: float) -> float:
    def call(number: int) -> int:
        rng, done = Random(number), 0
        with closing(http.client.HTTPConnection(urls[number % len(urls)].removeprefix("http://"))) as connection:

            def post(operation: str, **fields: object) -> Any:
                body = json.dumps(fields | {"key": os.urandom(16).hex()}).encode()
                connection.request("POST", f"/v1/{operation}", body, {"Authorization": f"Bearer {TOKEN}"})
                response = connection.getresponse()
                if response.status != 200:
                    raise SystemExit(f"error: {operation} failed: {response.read().decode()}")
                return json.load(response)

            while time.monotonic() - began < seconds:
                post("reward", id=post("select")["id"], grade=rng.random())
                done += 1
        return done

    began = time.monotonic()
    with ThreadPoolExecutor(connections) as pool:
        return sum(pool.map(call, range(connections))) / (time.monotonic() - began)


def measure(seconds: float, repeats: int) -> dict[str, list[float]]:
    rates: dict[str, list[float]] = defaultdict(list)
    with server() as database, scratch() as top:
        alone, shared = (url_of(database.folder, database.new_database()) for _ in range(2))
        with fleet(top / "1", [alone], {"arms": ARMS}) as one, fleet(top / "3", [shared] * 3, {"arms": ARMS}) as three:
            for repeat in range(1, repeats + 1):
                rates[BARE].append(bare_pairs(alone, seconds))
                for replicas, connections in ((one, 1), (one, 30), (three, 3), (three, 30)):
                    rate = sessions([replica.url for replica in replicas], connections, seconds)
                    rates[f"replicas: {len(replicas)}, connections: {connections}"].append(rate)
                progress("repeats", repeat, repeats)
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=positive, default=5, help="for each row, in each repeat")
    parser.add_argument("--repeats", type=positive, default=3)
    options = parser.parse_args()
    rates = measure(options.seconds, options.repeats)
    print(f"Sessions a second: the median and the range, on {os.cpu_count()} cores at load {os.getloadavg()[0]:.1f}")
    for name, found in rates.items():
        share = median(found) / median(rates[BARE])
        print(f"{name:34}{median(found):8,.0f}  ({min(found):,.0f} to {max(found):,.0f})  {share:6.1%} of bare")


if __name__ == "__main__":
    main()
