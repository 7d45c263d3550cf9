"""whyflow beside DBOS, LangGraph and the floor of bare commits.

    python -m benchmarks.compare [--peers PYTHON] [--rounds 7] [--scale 1] [WORKLOAD...]

PYTHON is an interpreter that has peers/requirements.txt. Each trial is a new process with a new database.
The engines take turns, and the figures are medians. It exits with 1 if a target is missed.
"""

import argparse
import contextlib
import re
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import workflows
from benchmarks.support import (
    ROOT,
    WHYFLOW,
    exit_code,
    measured,
    medians,
    print_machine,
    print_table,
    scratch,
    verdict,
)
from tests.postgres_server import PostgresServer, find_binaries

PEERS = ("DBOS", "LangGraph")


class Row(NamedTuple):
    """`target` and `aim` are how many times as fast as the faster peer whyflow is to be."""

    title: str
    workload: str
    size: int
    target: float
    aim: float
    postgres: bool = False


ROWS = {
    "chain": Row("A chain of {:,} steps", "chain", 1000, 3.5, 5),
    "many": Row("{:,} runs of 3 steps", "many", 300, 3.5, 5),
    "loop": Row("A loop of {:,} items, 64 at once", "loop", 1000, 7, 10),
    "crowd": Row("{:,} runs of 3 steps, 32 at once", "crowd", 1000, 5, 10),
    "bash": Row('{:,} steps of `bash: "true"`', "bash", 100, 1.5, 1.8),
    "command": Row("A whole process that runs {} steps", "command", 3, 2.5, 4),
    "pg-chain": Row("PostgreSQL: a chain of {:,} steps", "chain", 1000, 1.5, 2.5, postgres=True),
    "pg-many": Row("PostgreSQL: {:,} runs of 3 steps", "many", 300, 1.5, 2.5, postgres=True),
    "pg-queue": Row("PostgreSQL: {:,} runs, 32 at once on two workers", "queue", 1000, 2.5, 4, postgres=True),
}


def drivers(peers):
    """The start of each engine's command, by its name."""
    found = {"whyflow": [sys.executable, "-m", "benchmarks.driver"]}
    for name in PEERS if peers else ():
        found[name] = [peers, ROOT / f"benchmarks/peers/{name.lower()}_driver.py"]
    return found | {"Floor": [sys.executable, "-m", "benchmarks.floor"]}


def time_driver(driver, row, server):
    with scratch() as folder:
        database = [server.new_database()] if row.postgres else []
        return measured(*driver, row.workload, row.size, folder, *database).figures["seconds"]


def time_drivers(row, engines, rounds, server):
    able = [name for name in engines if not (row.postgres and name == "LangGraph")]
    return medians({name: partial(time_driver, engines[name], row, server) for name in able}, rounds)


def time_processes(row, engines, rounds):
    """From start to exit. A first round, which doesn't count, makes the databases and the bytecode."""
    with scratch() as name:
        folder = Path(name)
        path, _ = workflows.write(folder, workflows.chain, row.size)
        variables = workflows.install_noop(folder / "site") | {"WHYFLOW_HOME": folder / "home"}
        trials = {
            name: partial(measured, *each, "command", row.size, folder) for name, each in engines.items()
        }
        trials["whyflow"] = partial(measured, WHYFLOW, "run", path, **variables)
        for trial in trials.values():
            trial()
        return medians({name: lambda trial=trial: trial().seconds for name, trial in trials.items()}, rounds)


def count_syncs(driver, steps):
    with scratch() as folder:
        trace = Path(folder, "trace")
        strace = ["strace", "--follow-forks", "--output", trace, "--trace", "fsync,fdatasync"]
        measured(*strace, *driver, "chain", steps, folder)
        return len(re.findall(r"sync\(", trace.read_text()))


def syncs_per_step(driver, steps):
    """The difference between two chains, so that opening and closing the database cancel out."""
    return (count_syncs(driver, 2 * steps) - count_syncs(driver, steps)) / steps


def cells(row, seconds):
    times = [
        f"{seconds[name] * 1000:,.0f}" if name in seconds else "" for name in ("whyflow", *PEERS, "Floor")
    ]
    if not (theirs := [seconds[name] for name in PEERS if name in seconds]):
        return [row.title.format(row.size), *times, "", row.target, row.aim, ""]
    ratio = min(theirs) / seconds["whyflow"]
    outcome = "aim met" if ratio >= row.aim else verdict(ratio >= row.target)
    return [row.title.format(row.size), *times, f"{ratio:.2f}", row.target, row.aim, outcome]


def compare(rows, engines, rounds):
    with (
        PostgresServer(fsync=True)
        if any(row.postgres for row in rows)
        else contextlib.nullcontext() as server
    ):
        for row in rows:
            if row.workload == "command":
                yield cells(row, time_processes(row, engines, rounds))
            else:
                yield cells(row, time_drivers(row, engines, rounds, server))


def scaled(row, scale):
    return row._replace(size=max(3, round(row.size * scale))) if row.workload != "command" else row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"of: {', '.join(ROWS)}, syncs")
    parser.add_argument("--peers", type=lambda path: Path(path).absolute())
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--scale", type=float, default=1, help="a factor on the sizes")
    options = parser.parse_args()
    if unknown := set(options.names) - {*ROWS, "syncs"}:
        parser.error(f"there is no workload {', '.join(unknown)}")
    names, engines = options.names or [*ROWS, "syncs"], drivers(options.peers)
    rows = [scaled(row, options.scale) for name, row in ROWS.items() if name in names]
    if any(row.postgres for row in rows) and not find_binaries():
        print("PostgreSQL is not installed, so its rows are left out.")
        rows = [row for row in rows if not row.postgres]
    table = list(compare(rows, engines, options.rounds))
    print_table(["Milliseconds", "whyflow", *PEERS, "Floor", "Times as fast", "Target", "Aim", ""], table)
    if "syncs" in names and shutil.which("strace"):
        steps = scaled(ROWS["chain"], options.scale).size
        counts = [f"{syncs_per_step(driver, steps):.2f}" for driver in engines.values()]
        print_table(["On SQLite", *engines], [["fsyncs for a step in a chain", *counts]])
    elif "syncs" in names:
        print("strace is not installed, so fsyncs are not counted.")
    print_machine()
    return exit_code(table)


if __name__ == "__main__":
    sys.exit(main())
