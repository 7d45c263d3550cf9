"""What waiting runs cost an idle worker: `python benchmarks/waiting.py [--runs N] [--seconds S]`.

A real `whyflow serve --only worker` is watched with no runs, and again once it has brought half of the runs
to a timer and half to an approval. It needs Linux's /proc. `WHYFLOW_DATABASE` may name an empty database.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import whyflow

WORKFLOWS = {"timer": "wait: 30d", "approval": "approval: Go on?"}
# Longer than a thread with nothing to do is kept.
SETTLE_SECONDS = 12


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def watch(label: str, pid: int, seconds: float) -> None:
    before = cpu_seconds(pid)
    time.sleep(seconds)
    share = (cpu_seconds(pid) - before) / seconds
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    threads, memory = int(status["Threads"]), int(status["VmRSS"].split()[0]) / 1024
    print(f"{label:>20}: {threads} threads, {share:.2%} of a core, {memory:.0f} MiB", flush=True)


def until(condition: Callable[[], object], worker: subprocess.Popen[bytes]) -> None:
    while not condition():
        if worker.poll() is not None:
            sys.exit("The worker has ended.")
        time.sleep(0.05)


def start_runs(engine: whyflow.Engine, folder: Path, runs: int) -> None:
    for name, step in WORKFLOWS.items():
        path = folder / f"{name}.yaml"
        path.write_text(f"name: {name}\nsteps:\n  - id: pause\n    {step}\n")
        workflow = engine.load(path)
        for _ in range(runs // len(WORKFLOWS)):
            engine.run(workflow, detach=True)


def measure(engine: whyflow.Engine, worker: subprocess.Popen[bytes], runs: int, seconds: float) -> None:
    until(lambda: engine.status()["workers"], worker)
    time.sleep(1)
    watch("no runs", worker.pid, seconds)
    start_runs(engine, engine.home, runs)
    until(lambda: engine.count_runs().keys() == {"waiting"}, worker)
    time.sleep(SETTLE_SECONDS)
    watch(f"{engine.count_runs()['waiting']:,} waiting runs", worker.pid, seconds)
    began = time.perf_counter()
    status = engine.approve("last:approval").status
    print(f"One of them, approved, had {status} after {(time.perf_counter() - began) * 1000:.0f} ms.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    command = [sys.executable, "-m", "whyflow_cli", "serve", "--only", "worker"]
    with tempfile.TemporaryDirectory() as home, whyflow.Engine(home) as engine:
        environment = os.environ | {"WHYFLOW_HOME": home}
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as worker:
            try:
                measure(engine, worker, options.runs, options.seconds)
            finally:
                worker.terminate()


if __name__ == "__main__":
    main()
