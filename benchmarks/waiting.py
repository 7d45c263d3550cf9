"""What waiting runs cost an idle worker.

    python -m benchmarks.waiting [--runs 10000] [--seconds 20]

A real `whyflow serve --only worker` is watched with no runs, and again once it has brought half of the runs
to a timer and half to an approval. It needs Linux's /proc.
"""

import argparse
import os
import time
from pathlib import Path

import whyflow
from benchmarks.support import print_machine, print_table, running_worker, scratch, until

WORKFLOWS = {"timer": "wait: 30d", "approval": "approval: Go on?"}
# Longer than a thread with nothing to do is kept.
SETTLE_SECONDS = 12


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def watch(title, pid, seconds):
    time.sleep(min(seconds, SETTLE_SECONDS))
    before = cpu_seconds(pid)
    time.sleep(seconds)
    share = (cpu_seconds(pid) - before) / seconds
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return [
        title,
        int(status["Threads"]),
        f"{share:.2%}",
        f"{int(status['VmRSS'].split()[0]) * 1024 / 1e6:.0f}",
    ]


def start_runs(engine, runs):
    for name, step in WORKFLOWS.items():
        path = engine.home / f"{name}.yaml"
        path.write_text(f"name: {name}\nsteps:\n  - id: pause\n    {step}\n")
        workflow = engine.load(path)
        for _ in range(runs // len(WORKFLOWS)):
            engine.run(workflow, detach=True)


def measure(engine, worker, runs, seconds):
    idle = watch("No runs", worker.pid, seconds)
    start_runs(engine, runs)
    until(lambda: engine.count_runs().keys() == {"waiting"}, worker)
    waiting = watch(f"{engine.count_runs()['waiting']:,} waiting runs", worker.pid, seconds)
    print_table(["A worker", "Threads", "Share of a core", "Megabytes"], [idle, waiting])
    began = time.perf_counter()
    status = engine.approve("last:approval").status
    print(f"One of them, approved, had {status} after {(time.perf_counter() - began) * 1000:.0f} ms.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    with scratch() as home, whyflow.Engine(home, database="") as engine, running_worker(engine) as worker:
        measure(engine, worker, options.runs, options.seconds)
    print_machine()


if __name__ == "__main__":
    main()
