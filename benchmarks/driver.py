"""Time one workload on whyflow, as the drivers in peers/ do on theirs, and print one line of JSON.

    python -m benchmarks.driver WORKLOAD SIZE FOLDER [POSTGRESQL_URL]

The engine has its defaults and every installed plugin. The time leaves out imports, opening the database,
reading the workflow's file and a warm-up with the size 3.
"""

import json
import sys
import time
from pathlib import Path

import whyflow
from benchmarks import noop, workflows


def prepare(engine, workload, size):
    """What does the timed work, and returns how many steps, items or runs finished."""
    if workload == "many":
        short = prepare(engine, "chain", 3)
        return lambda: sum(short() == 3 for _ in range(size))
    path, inputs = workflows.write(engine.home, getattr(workflows, workload), size)
    workflow = engine.load(path)
    return lambda: engine.run(workflow, inputs).output


def main(workload, size, folder, database=""):
    home = Path(folder)
    home.mkdir(parents=True, exist_ok=True)
    with whyflow.Engine(home, database=database, plugins=[noop]) as engine:
        prepare(engine, workload, 3)()
        work = prepare(engine, workload, int(size))
        began, cpu = time.perf_counter(), time.process_time()
        finished = work()
        seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    if finished != int(size):
        sys.exit(f"{finished} of {size} finished.")
    stored = sum(each.stat().st_size for each in home.glob("*.db*"))
    print(json.dumps({"seconds": seconds, "cpu_seconds": cpu, "bytes": stored}))


if __name__ == "__main__":
    main(*sys.argv[1:])
