"""Time one workload on DBOS, and print one line of JSON.

    python dbos_driver.py WORKLOAD SIZE FOLDER [POSTGRESQL_URL]

The time leaves out imports, the launch and a warm-up with the size 3. `command` is timed from outside.
"""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, nullcontext
from pathlib import Path

import together
from dbos import DBOS

# The default of a second would leave the workers idle.
POLL_SECONDS = 0.02


@DBOS.step()
def noop(after):
    return {"i": after + 1, "ok": True}


@DBOS.step()
async def item(after):
    return {"i": after + 1, "ok": True}


@DBOS.step()
def script():
    return subprocess.run(["bash", "-c", "true"], capture_output=True).returncode == 0


@DBOS.workflow()
def chain(size):
    output = {"i": 0}
    for _ in range(size):
        output = noop(output["i"])
    return output["i"]


@DBOS.workflow()
def bash(size):
    return sum(script() for _ in range(size))


@DBOS.workflow()
async def loop(size):
    return sum(output["ok"] for output in await asyncio.gather(*map(item, range(size))))


def queue(size):
    runs = together.at_once(lambda: DBOS.enqueue_workflow("runs", chain, 3), size)
    together.wait_while(lambda: DBOS.list_queued_workflows(limit=1, load_input=False))
    ids = [each.workflow_id for each in runs]
    return len(DBOS.list_workflows(workflow_ids=ids, status="SUCCESS", load_input=False, load_output=False))


WORKLOADS = {
    "crowd": lambda size: together.at_once(lambda: chain(3), size).count(3),
    "queue": queue,
    "chain": chain,
    "many": lambda size: sum(chain(3) == 3 for _ in range(size)),
    "loop": lambda size: asyncio.run(loop(size)),
    "bash": bash,
    "command": chain,
}


def sqlite_url(folder):
    """In WAL mode like the others. DBOS's own default, a rollback journal, is slower."""
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "dbos.db")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    return f"sqlite:///{folder / 'dbos.db'}"


def launch(url, queues):
    config = {"name": "bench", "system_database_url": url, "enable_otlp": False, "log_level": "ERROR"}
    if url.startswith("postgres"):
        config["sys_db_pool_size"] = together.AT_ONCE  # No thread waits for a connection.
        config["db_engine_kwargs"] = {"pool_pre_ping": False}  # The default adds a round trip to each use.
    DBOS(config=config | {"executor_id": str(os.getpid())} if queues else config)
    DBOS.listen_queues(queues)
    DBOS.launch()


def main(workload, size, folder, database=""):
    launch(database or sqlite_url(Path(folder)), [])
    if workload == "queue":
        each = together.AT_ONCE // together.WORKERS
        DBOS.register_queue("runs", worker_concurrency=each, polling_interval_sec=POLL_SECONDS)
    with together.workers(__file__, "worker", database) if workload == "queue" else nullcontext():
        if workload != "command":
            WORKLOADS[workload](3)
        began = time.perf_counter()
        finished = WORKLOADS[workload](int(size))
        seconds = time.perf_counter() - began
    # DBOS.destroy() is left out: it idles for a second, which would count against its whole process.
    if finished != int(size):
        sys.exit(f"{finished} of {size} finished.")
    print(json.dumps({"seconds": seconds}))


def serve(database):
    launch(database, ["runs"])
    together.until_dismissed()
    DBOS.destroy()


if __name__ == "__main__":
    serve(sys.argv[2]) if sys.argv[1] == "worker" else main(*sys.argv[1:])
