"""Time one workload on DBOS, and print one line of JSON.

    python dbos_driver.py WORKLOAD SIZE FOLDER [POSTGRESQL_URL]

The time leaves out imports, the launch and a warm-up with the size 3. `command` is timed from outside.
"""

import asyncio
import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from dbos import DBOS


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


WORKLOADS = {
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


def main(workload, size, folder, database=""):
    url = database or sqlite_url(Path(folder))
    DBOS(config={"name": "bench", "system_database_url": url, "enable_otlp": False, "log_level": "ERROR"})
    DBOS.launch()
    if workload != "command":
        WORKLOADS[workload](3)
    began = time.perf_counter()
    finished = WORKLOADS[workload](int(size))
    seconds = time.perf_counter() - began
    # DBOS.destroy() is left out: it idles for a second, which would count against its whole process.
    if finished != int(size):
        sys.exit(f"{finished} of {size} finished.")
    print(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
