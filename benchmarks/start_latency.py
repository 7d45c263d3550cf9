"""How long a detached run takes to start on an idle worker, on SQLite and on PostgreSQL.

    python -m benchmarks.start_latency [--runs 50]

The time runs from just before the call that stores the run to the start of its first step in a real
`whyflow serve --only worker`. It exits with 1 if a median is over 100 ms.
"""

import argparse
import random
import statistics
import sys
import time
from pathlib import Path

import whyflow
from benchmarks.support import exit_code, print_machine, print_table, running_worker, scratch, until, verdict
from tests.postgres_server import PostgresServer, find_binaries

TARGET_MS = 100
WORKFLOW = "name: ping\nsteps:\n  - id: pong\n    set: {value: 1}\n"


def one_start(engine, workflow, worker):
    # A random pause lets the worker fall idle, and keeps the starts out of step with any polling of its.
    time.sleep(random.uniform(0.1, 0.4))
    began = time.time()
    run = engine.run(workflow, detach=True).id
    until(lambda: engine.get(run).ended, worker)
    return (whyflow.parse_time(engine.step_report(run, "pong")["started_at"]) - began) * 1000


def measure(database, runs):
    with scratch() as folder, whyflow.Engine(folder, database=database) as engine:
        path = Path(folder, "ping.yaml")
        path.write_text(WORKFLOW)
        workflow = engine.load(path)
        with running_worker(engine, database) as worker:
            return [one_start(engine, workflow, worker) for _ in range(runs)]


def line(name, times):
    median, high = statistics.median(times), statistics.quantiles(times, n=10)[-1]
    return [name, f"{median:.0f}", f"{high:.0f}", verdict(median <= TARGET_MS)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=50)
    runs = max(2, parser.parse_args().runs)
    times = {"SQLite": measure("", runs)}
    if find_binaries():
        with PostgresServer(fsync=True) as server:
            times["PostgreSQL"] = measure(server.new_database(), runs)
    table = [line(name, each) for name, each in times.items()]
    print_table(["Milliseconds to start", "Median", "90th percentile", ""], table)
    print_machine()
    return exit_code(table)


if __name__ == "__main__":
    sys.exit(main())
