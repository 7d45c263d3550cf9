"""Workers finish runs on PostgreSQL while they are killed at random and the database restarts or fails over.

    python -m benchmarks.cluster [--runs 2000] [--workers 4] [--kills 20] [--restarts 2] [--failovers 1]
        [--seed 1] [--verify]

With failovers, the database has a synchronous standby. The primary crashes, the standby is promoted, and a
new standby is made from it.

Each run makes two plain POSTs, which nothing may repeat. A server in this process counts what arrives, and
writes in doubt are settled from that count, as a person would. With --verify the steps look for them
instead, and no person may be asked. It exits with 1 unless every run succeeded and every write arrived
exactly once.
"""

import argparse
import contextlib
import json
import random
import re
import secrets
import subprocess
import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import whyflow
from benchmarks.support import WHYFLOW, environment, print_machine, print_table, scratch
from tests.postgres_server import PostgresServer
from tests.postgres_teams import Pair

STEPS = ("charge", "ship")
WORKFLOW = """
name: order
inputs:
  number: {type: integer}
steps:
  - id: charge
    http: {method: POST, url: "URL", json: ["${{ inputs.number }}", charge]}
  - id: ship
    http: {method: POST, url: "URL", json: ["${{ inputs.number }}", ship]}
"""
# A request that a killed worker had sent may still lie in a socket. After this long it has been counted.
EVIDENCE_SECONDS = 3.0
VERIFY = r"""\g<0>
    timeout: 10s
    verify:
      http: {url: "URL${{ inputs.number }}/\1"}
      happened: output.body.arrived
      resend_after: 3s"""


class Counting(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) == length:
            self.server.arrived.append(tuple(json.loads(body)))
            # The write has happened and nobody knows yet: the moment at which a kill hurts most.
            time.sleep(0.02)
            self.send_response(204)
            self.end_headers()

    def do_GET(self):
        _, number, step = self.path.split("/")
        body = json.dumps({"arrived": (int(number), step) in self.server.arrived}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class World(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Counting)
        self.arrived = []
        self.url = f"http://127.0.0.1:{self.server_port}/"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A killed worker leaves a broken connection."""


class Worker:
    """A daemon with a home of its own, so that to the others it is another machine."""

    def __init__(self, home, variables, lease, options=()):
        home.mkdir(exist_ok=True)
        self._options = options
        (home / "settings.yaml").write_text(f"lease: {lease}s\n")
        self.log = home / "log"
        self._environment = environment(WHYFLOW_HOME=home, **variables)
        self._start()

    def _start(self):
        self.started_in_outage = False
        command = [WHYFLOW, "serve", "--only", "worker", *self._options]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, env=self._environment, stdout=log, stderr=log)

    def replace(self):
        self.close()
        self._start()

    def close(self):
        self.process.kill()
        self.process.wait()


class Trial:
    def __init__(self, engine, server, world, workers, numbers, seed):
        self.engine, self.server, self.world, self.workers = engine, server, world, workers
        self.numbers = numbers
        self.chance = random.Random(seed)
        self.counts = Counter()
        self._doubts = {}

    def run(self, kills, restarts, failovers, seconds):
        """Blows fall by progress, not by time, so that a slow machine sees the same trial."""
        writes, give_up = len(self.numbers) * len(STEPS), time.monotonic() + seconds
        kinds = ["kill"] * kills + ["restart"] * restarts + ["fail_over"] * failovers
        blows = sorted((self.chance.uniform(0.02, 0.9) * writes, kind) for kind in kinds)
        check_at = 0.0
        while time.monotonic() < give_up:
            if blows and len(self.world.arrived) >= blows[0][0]:
                getattr(self, f"_{blows.pop(0)[1]}")()
            elif time.monotonic() >= check_at:
                check_at = time.monotonic() + 0.5
                with contextlib.suppress(whyflow.StoreError):
                    self._settle()
                    if not self.engine.status()["unfinished"]:
                        return
            for worker in self.workers:
                if worker.process.poll() is not None:
                    self._supervise(worker)
            time.sleep(0.005)

    def _supervise(self, worker):
        """A daemon refuses to start while the database is down. Once it is up, nothing may end it."""
        if not worker.started_in_outage:
            raise RuntimeError(f"A worker ended by itself:\n{worker.log.read_text()[-3000:]}")
        worker.replace()
        self.counts["starts refused during a restart"] += 1

    def _at_work(self):
        alive = set()
        with contextlib.suppress(whyflow.StoreError):
            alive = {each["pid"] for each in self.engine.status()["services"]}
        return [each for each in self.workers if each.process.pid in alive]

    def _kill(self):
        """One that is at work, if any is: a replacement that is still starting has nothing to lose."""
        self.chance.choice(self._at_work() or self.workers).replace()
        self.counts["workers killed"] += 1

    def _expect_outage(self):
        at_work = self._at_work()
        for worker in self.workers:
            worker.started_in_outage = worker not in at_work

    def _fail_over(self):
        self._expect_outage()
        self.server.add_standby(self.server.fail_over())
        self.counts["failovers"] += 1

    def _restart(self):
        self._expect_outage()
        self.server.restart("fast" if self.counts["database restarts"] % 2 else "immediate")
        self.counts["database restarts"] += 1

    def _settle(self):
        for wait in self.engine.pending():
            doubt = wait["run"], wait["step"], wait["since"]
            noticed = self._doubts.setdefault(doubt, time.monotonic())
            if wait["kind"] == "in_doubt" and noticed and time.monotonic() - noticed > EVIDENCE_SECONDS:
                arrived = (self.numbers[wait["run"]], wait["step"]) in self.world.arrived
                self.engine.resolve(
                    wait["run"], wait["step"], choice="done" if arrived else "resend", follow=False
                )
                self._doubts[doubt] = None
                self.counts[
                    "writes in doubt that had arrived" if arrived else "writes in doubt that had not"
                ] += 1

    def _verified(self, runs):
        entries = [entry for run in runs for entry in self.engine.effects(run)]
        deciders = [each["resolution"]["by"] for each in entries if each["resolution"]]
        return {
            "writes that verify found": sum(each["reconciled"] for each in entries),
            "writes that verify sent again": deciders.count("verify"),
        }

    def results(self):
        arrived, runs = Counter(self.world.arrived), self.engine.runs(limit=len(self.numbers) + 1)
        succeeded = {run["id"] for run in runs if run["status"] == "succeeded"}
        wanted = [(number, step) for number in self.numbers.values() for step in STEPS]
        return {
            "runs": len(self.numbers),
            "statuses": dict(Counter(run["status"] for run in runs)),
            "runs taken over": sum(bool(run["restarts"]) for run in runs),
            **dict(sorted(self.counts.items())),
            **self._verified([run["id"] for run in runs if run["restarts"]]),
            "people asked": len(self._doubts),
            "runs lost": len(self.numbers.keys() - succeeded),
            "writes missing": sum(write not in arrived for write in wanted),
            "writes made twice": sum(times > 1 for times in arrived.values()),
        }


def trial(server, *, runs, workers, kills, restarts, seed, failovers=0, lease=10, seconds=900, verify=False):
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(scratch()))
        world, url = stack.enter_context(World()), server.new_database()
        engine = stack.enter_context(whyflow.Engine(folder / "home", database=url))
        text = re.sub(r"(\w+)\]\}", VERIFY, WORKFLOW) if verify else WORKFLOW
        (folder / "order.yaml").write_text(text.replace("URL", world.url))
        workflow = engine.load(folder / "order.yaml")
        numbers = {engine.run(workflow, {"number": each}, detach=True).id: each for each in range(runs)}
        variables = {"WHYFLOW_DATABASE": url, "WHYFLOW_KEY": secrets.token_hex(32)}
        daemons = [
            stack.enter_context(contextlib.closing(Worker(folder / f"worker{each}", variables, lease)))
            for each in range(workers)
        ]
        began, current = time.monotonic(), Trial(engine, server, world, daemons, numbers, seed)
        current.run(kills, restarts, failovers, seconds)
        return current.results() | {"seconds": round(time.monotonic() - began, 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    defaults = {
        "runs": 2000,
        "workers": 4,
        "kills": 20,
        "restarts": 2,
        "failovers": 1,
        "seed": 1,
        "seconds": 900,
    }
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--verify", action="store_true")
    options = vars(parser.parse_args())
    with (Pair if options["failovers"] else PostgresServer)(fsync=True) as server:
        results = trial(server, **options)
    print_table(["The trial", "Count"], results.items())
    print_machine()
    faults = ["runs lost", "writes missing", "writes made twice", *["people asked"] * options["verify"]]
    return int(any(results[name] for name in faults))


if __name__ == "__main__":
    sys.exit(main())
