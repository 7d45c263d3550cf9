"""Time one workload on whyflow, as the drivers in peers/ do on theirs, and print one line of JSON.

    python -m benchmarks.driver WORKLOAD SIZE FOLDER [POSTGRESQL_URL]

The engine has its defaults and every installed plugin. The time leaves out imports, opening the database,
reading the workflow's file and a warm-up with the size 3.
"""

import contextlib
import json
import sys
import threading
import time
from pathlib import Path

import whyflow
from benchmarks import noop, workflows
from benchmarks.peers import together

UNFINISHED = ["queued", "running"]


def prepare(engine, workload, size):
    """What does the timed work, and returns how many steps, items or runs finished."""
    if workload == "many":
        short = prepare(engine, "chain", 3)
        return lambda: sum(short() == 3 for _ in range(size))
    if workload == "crowd":
        short = prepare(engine, "chain", 3)
        return lambda: together.at_once(short, size).count(3)
    if workload == "queue":
        return prepare_queue(engine, size)
    path, inputs = workflows.write(engine.home, getattr(workflows, workload), size)
    workflow = engine.load(path)
    return lambda: engine.run(workflow, inputs).output


def prepare_queue(engine, size):
    workflow = engine.load(workflows.write(engine.home, workflows.chain, 3)[0])
    before = engine.count_runs().get("succeeded", 0)

    def work():
        together.at_once(lambda: engine.run(workflow, detach=True), size)
        together.wait_while(lambda: engine.runs(statuses=UNFINISHED, limit=1))
        return engine.count_runs()["succeeded"] - before

    return work


def workers(folder, database, count=together.WORKERS, runs_each=together.AT_ONCE // together.WORKERS):
    return together.workers("-m", "benchmarks.driver", "worker", runs_each, folder, database, count=count)


def serve(runs_at_once, folder, database):
    settings = {"runs_at_once": int(runs_at_once)}
    with whyflow.Engine(folder, database=database, plugins=[noop], settings=settings) as engine:
        service = threading.Thread(target=engine.serve, args=(["worker"],))
        service.start()
        together.until_dismissed()
        engine.stop()
        service.join()


def main(workload, size, folder, database=""):
    home = Path(folder)
    home.mkdir(parents=True, exist_ok=True)
    with (
        whyflow.Engine(home, database=database, plugins=[noop]) as engine,
        workers(folder, database) if workload == "queue" else contextlib.nullcontext(),
    ):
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
    serve(*sys.argv[2:]) if sys.argv[1] == "worker" else main(*sys.argv[1:])
