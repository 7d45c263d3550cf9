"""How long a detached run takes to start on an idle worker, on SQLite and on PostgreSQL.

    python -m benchmarks.start_latency [--runs 50]

The time runs from just before the call that stores the run to the start of its first step in a real
`whyflow serve --only worker`. It exits with 1 if a median is over 100 ms.
"""

import argparse
import contextlib
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import whyflow
from tests.postgres_server import PostgresServer

TARGET_MS = 100
WORKFLOW = "name: ping\nsteps:\n  - id: pong\n    set: {value: 1}\n"


def until(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > give_up:
            raise TimeoutError("The worker did nothing for a minute.")
        time.sleep(0.05)


@contextlib.contextmanager
def worker(engine, database):
    environment = os.environ | {"WHYFLOW_HOME": str(engine.home), "WHYFLOW_DATABASE": database}
    command = [Path(sys.executable).with_name("whyflow"), "serve", "--only", "worker"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            until(lambda: engine.status()["workers"])
            yield
        finally:
            process.terminate()


def one_start(engine, workflow):
    # A random pause lets the worker fall idle, and keeps the starts out of step with any polling of its.
    time.sleep(random.uniform(0.1, 0.4))
    began = time.time()
    run = engine.run(workflow, detach=True).id
    until(lambda: engine.get(run).ended)
    return (whyflow.parse_time(engine.step_report(run, "pong")["started_at"]) - began) * 1000


def measure(database, runs):
    with tempfile.TemporaryDirectory() as folder, whyflow.Engine(folder, database=database) as engine:
        path = Path(folder, "ping.yaml")
        path.write_text(WORKFLOW)
        workflow = engine.load(path)
        with worker(engine, database):
            return [one_start(engine, workflow) for _ in range(runs)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=50)
    runs = max(2, parser.parse_args().runs)
    times = {"SQLite": measure("", runs)}
    with PostgresServer(fsync=True) as server:
        times["PostgreSQL"] = measure(server.new_database(), runs)
    for name, each in times.items():
        median, high = statistics.median(each), statistics.quantiles(each, n=10)[-1]
        print(f"{name:12}median {median:.0f} ms, 90th percentile {high:.0f} ms, of {runs} runs")
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return int(any(statistics.median(each) > TARGET_MS for each in times.values()))


if __name__ == "__main__":
    sys.exit(main())
