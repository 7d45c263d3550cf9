"""Real `whyflow` processes in a folder, beside an engine that looks on."""

import contextlib
import fcntl
import os
import signal
import sqlite3
import subprocess
import sys
import textwrap

import whyflow
from tests.waiting import until

# Installed in each process: it dies just after the commit of an event for which a trap is set.
_PLUGIN = """
import json
import os
import signal

import whyflow
from whyflow.runtime.runs.writer import Writer

# For scripts. $PPID won't do: it is 1 in a script whose engine died as it was starting.
os.environ["ENGINE"] = str(os.getpid())


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


# An observer won't do: the run goes on while it is told.
def send(writer, change, send=Writer.send):
    send(writer, change)
    for event in json.loads(change.append.batch.data) if change.append.batch else ():
        try:
            os.unlink(f"trap.{event['type']}.{event.get('step', '')}")
        except FileNotFoundError:
            continue
        die()


Writer.send = send


@whyflow.hookimpl
def whyflow_node_types():
    return [whyflow.NodeType("fatal_config", whyflow.Json, die, effect=die)]
"""


def _stop(process):
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)


class Site:
    def __init__(self, folder, database=None):
        self.folder = folder
        self.database = database
        self.home = folder / "home"
        self.processes = []
        self.engine = whyflow.Engine(self.home, database=database)
        self.write("plugins/traps.py", _PLUGIN)
        self.write("plugins/traps-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: traps\nVersion: 1\n")
        self.write("plugins/traps-1.dist-info/entry_points.txt", "[whyflow]\ntraps = traps\n")

    def write(self, name, text=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def freeze(self, process):
        """Stop a worker between two commits. Stopped within one, it would keep others out."""
        if self.database:
            until(lambda: self._stop_unless_in_a_transaction(process))
            return
        folder = os.open(self.home, os.O_RDONLY)
        with contextlib.closing(sqlite3.connect(self.home / "whyflow.db", timeout=30)) as database:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                database.execute("BEGIN IMMEDIATE")
                _stop(process)
            finally:
                os.close(folder)

    def _stop_unless_in_a_transaction(self, process):
        import psycopg

        _stop(process)
        others = "datname = current_database() AND pid <> pg_backend_pid() AND backend_xid IS NOT NULL"
        with psycopg.connect(self.database) as connection:
            if writing := connection.execute(f"SELECT 1 FROM pg_stat_activity WHERE {others}").fetchall():
                process.send_signal(signal.SIGCONT)
        return not writing

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def start(self, *arguments, home="home", before=()):
        """`before` is a program that the command is run through. Its output goes to `process.log`."""
        environment = os.environ | {
            "WHYFLOW_HOME": str(self.folder / home),
            "WHYFLOW_DATABASE": self.database or "",
            "PYTHONPATH": str(self.folder / "plugins"),
        }
        log = self.folder / f"process-{len(self.processes)}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [*before, sys.executable, "-m", "whyflow_cli", *arguments],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        process.log = log
        self.processes.append(process)
        return process

    def command(self, *arguments, **options):
        """The exit code and the output."""
        process = self.start(*arguments, **options)
        return process.wait(120), process.log.read_text()

    def worker(self, **options):
        return self.start("serve", "--only", "worker", **options)

    def detach(self, text):
        return self.engine.run(self.engine.load(self.write("flow.yaml", text)), detach=True).id

    def ledger(self, run="last"):
        return [(each["step"], each["state"]) for each in self.engine.effects(run)]

    def restarts(self, run="last"):
        return [each["reason"] for each in self.engine.get(run).summary["restarts"]]

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        self.engine.close()
