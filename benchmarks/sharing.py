"""Runs on two workers share an API that allows only so many requests a second.

    python -m benchmarks.sharing [--runs 4] [--requests 30] [--allowed 5] [--postgres]

Each run makes all its POSTs in parallel. The server counts those that it took within the last second, and
answers 429, with no Retry-After, to one more. The trial is made with `rate` and without. It exits with 1
unless every run succeeded and every request was taken once, and with `rate` none was refused.
"""

import argparse
import contextlib
import secrets
import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import whyflow
from benchmarks.cluster import Worker, World
from benchmarks.support import print_machine, print_table, scratch
from tests.postgres_server import PostgresServer
from tests.waiting import until

WORKFLOW = """
name: burst
runs_on: [LABEL]
connections:
  api: {type: http, base_url: "URL", RATE}
steps:
  - id: post
    for_each: ITEMS
    parallel: COUNT
    http: {connection: api, method: POST, path: "${{ run.id }}/${{ item }}"}
"""


class Strict(BaseHTTPRequestHandler):
    def do_POST(self):
        api = self.server
        with api.lock:
            now = time.monotonic()
            full = len(api.arrived) >= api.allowed and api.arrived[-api.allowed][0] > now - 1
            (api.refused if full else api.arrived).append((now, self.path))
        self.send_response(429 if full else 204)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Api(World):
    def __init__(self, allowed):
        super().__init__()
        self.RequestHandlerClass = Strict
        self.allowed, self.refused, self.lock = allowed, [], threading.Lock()


@contextlib.contextmanager
def two_workers(url):
    """An engine, beside workers with the labels w0 and w1. On SQLite they must share its home."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(scratch()))
        engine = stack.enter_context(whyflow.Engine(folder / "home", database=url))
        variables = {"WHYFLOW_DATABASE": url or "", "WHYFLOW_KEY": secrets.token_hex(32)}
        for label in ("w0", "w1"):
            worker = Worker(folder / (label if url else "home"), variables, 30, ["--label", label])
            stack.callback(worker.close)
        until(lambda: engine.status()["workers"] == 2)
        yield engine, folder


def trial(engine, folder, *, runs, requests, allowed, rate):
    with Api(allowed) as api:
        text = WORKFLOW.replace("URL", api.url).replace("RATE", f"rate: {allowed}/s" if rate else "")
        text = text.replace("ITEMS", str(list(range(requests)))).replace("COUNT", str(requests))
        began, started = time.monotonic(), []
        for number in range(runs):
            (folder / "burst.yaml").write_text(text.replace("LABEL", f"w{number % 2}"))
            started.append(engine.run(engine.load(folder / "burst.yaml"), detach=True).id)
        statuses = Counter(engine.follow(run).status for run in started)
        return {
            "runs succeeded": statuses["succeeded"],
            "requests taken": len(api.arrived),
            "of them different": len({path for _, path in api.arrived}),
            "answered 429": len(api.refused),
            "seconds": round(time.monotonic() - began, 1),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"runs": 4, "requests": 30, "allowed": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--postgres", action="store_true")
    options = vars(parser.parse_args())
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(PostgresServer(fsync=True)) if options.pop("postgres") else None
        engine, folder = stack.enter_context(two_workers(server and server.new_database()))
        limited, free = (trial(engine, folder, rate=rate, **options) for rate in (True, False))
    print_table(
        ["The trial", "With rate", "Without"], [(name, limited[name], free[name]) for name in limited]
    )
    print_machine()
    wanted = [options["runs"], *[options["runs"] * options["requests"]] * 2]
    return int(
        bool(limited["answered 429"]) or any(list(each.values())[:3] != wanted for each in (limited, free))
    )


if __name__ == "__main__":
    sys.exit(main())
