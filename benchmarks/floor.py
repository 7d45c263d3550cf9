"""Time what no durable engine can do without, and print one line of JSON.

    python -m benchmarks.floor WORKLOAD SIZE FOLDER [POSTGRESQL_URL]

That is a committed insert for each step, or for each 64 items, and one more for each run; and for a script,
its process. Runs that are under way together share their commits, 32 to each.
`command` is timed from outside.
"""

import json
import math
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

INSERT = f"INSERT INTO floor VALUES ('{'x' * 300}')"
COMMITS = {
    "many": lambda runs: runs * 4,
    "loop": lambda items: math.ceil(items / 64) + 1,
    "crowd": lambda runs: math.ceil(runs / 32) * 4,
    "queue": lambda runs: math.ceil(runs / 32) * 5,  # One more, to claim them.
}


def connect(folder, database, room):
    if database:
        import psycopg

        return psycopg.connect(database, autocommit=True)
    Path(folder).mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(Path(folder, "floor.db"), isolation_level=None)
    for setting in ("journal_mode = WAL", "synchronous = FULL", "wal_autocheckpoint = 500"):  # As in whyflow.
        connection.execute(f"PRAGMA {setting}")
    # A log that has to grow is slower, so a first write makes it long enough.
    connection.execute(f"CREATE TABLE IF NOT EXISTS room AS SELECT zeroblob({room})")
    return connection


def main(workload, size, folder, database=""):
    connection = connect(folder, database, room=0 if workload == "command" else 500 * 4096)
    connection.execute("CREATE TABLE IF NOT EXISTS floor (data TEXT)")
    commits = COMMITS.get(workload, lambda steps: steps + 1)(int(size))
    began = time.perf_counter()
    for number in range(commits):
        if workload == "bash" and number:
            subprocess.run(["bash", "-c", "true"], capture_output=True, check=True)
        connection.execute(INSERT)
    print(json.dumps({"seconds": time.perf_counter() - began}))
    connection.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
