"""How many commits a second one PostgreSQL gives to 1, 2 and 4 workers.

    python -m benchmarks.commits [--runs 400] [--steps 20] [--workers 1 2 4]

Each trial has a new database, and workers that drive a backlog of chains whose steps do nothing. A commit is
one batch of one run's journal. The commits of runs that move together share a transaction. The processor
times come from Linux's /proc, and are those of the workers and of all the server's processes.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import psycopg

import whyflow
from benchmarks import driver, noop, workflows
from benchmarks.peers import together
from benchmarks.support import print_machine, print_table, scratch
from tests.postgres_server import PostgresServer

COUNTS = """SELECT (SELECT count(*) FROM whyflow.journal), txid_snapshot_xmax(txid_current_snapshot()),
    array(SELECT pid FROM pg_stat_activity)"""
UNFINISHED = "SELECT 1 FROM whyflow.runs WHERE ended_at IS NULL LIMIT 1"


def cpu_seconds(pids):
    """Of each process that is still there."""
    found = {}
    for pid in pids:
        try:
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        except OSError:
            continue
        found[pid] = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return found


def spent(before, after):
    return sum(seconds - before.get(pid, 0) for pid, seconds in after.items())


def readings(connection, workers):
    commits, transactions, pids = connection.execute(COUNTS).fetchone()
    return time.perf_counter(), commits, transactions, cpu_seconds(workers), cpu_seconds(pids)


def trial(url, count, options):
    """The backlog is stored first, so the readings begin once the last worker is up."""
    with (
        scratch() as folder,
        whyflow.Engine(folder, database=url, plugins=[noop]) as engine,
        psycopg.connect(url, autocommit=True) as connection,
    ):
        workflow = engine.load(workflows.write(Path(folder), workflows.chain, options.steps)[0])
        for _ in range(options.runs):
            engine.run(workflow, detach=True)
        with driver.workers(folder, url, count, engine.settings.runs_at_once) as processes:
            pids = [each.pid for each in processes]
            before = readings(connection, pids)
            together.wait_while(lambda: connection.execute(UNFINISHED).fetchone())
            after = readings(connection, pids)
        if (finished := engine.count_runs()) != {"succeeded": options.runs}:
            sys.exit(f"Not all runs succeeded: {finished}")
    seconds, commits, transactions = (last - first for first, last in zip(before[:3], after[:3], strict=True))
    rates = [f"{each / seconds:,.0f}" for each in (commits, transactions)]
    costs = [f"{spent(before[side], after[side]) / max(commits, 1) * 1e6:,.0f}" for side in (3, 4)]
    return [count, *rates, *costs]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4])
    options = parser.parse_args()
    with PostgresServer(fsync=True) as server:
        rows = [trial(server.new_database(), count, options) for count in options.workers]
    costs = [f"Microseconds of the {whose} processor for a commit" for whose in ("workers'", "server's")]
    print_table(["Workers", "Commits a second", "Transactions a second", *costs], rows)
    print_machine()


if __name__ == "__main__":
    main()
