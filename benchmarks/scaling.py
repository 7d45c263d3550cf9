"""What ten times the work costs in time and disk, and how much memory a long loop and a command take.

    python -m benchmarks.scaling [--size 1000] [--items 100000] [--rounds 3]

It exits with 1 if a target is missed.
"""

import argparse
import statistics
import sys
from functools import partial
from pathlib import Path

from benchmarks import workflows
from benchmarks.support import (
    WHYFLOW,
    exit_code,
    interleaved,
    measured,
    print_machine,
    print_table,
    scratch,
    verdict,
)

WORKLOADS = {"chain": "Steps", "loop": "Items", "polls": "Polls", "masked": "Masked values"}
MOST_GROWTH, MOST_LOOP_MB, MOST_COMMAND_MB = 12, 500, 50


def drive(workload, size):
    with scratch() as folder:
        return measured(sys.executable, "-m", "benchmarks.driver", workload, size, folder)


def growth(workload, size, rounds):
    """The empty database is taken off the disk figures, since it would flatter their ratio."""
    empty = drive(workload, 1).figures["bytes"]
    trials = interleaved(
        {each: partial(drive, workload, each) for each in (size, size * 10)}, rounds
    ).values()
    ms = [statistics.median(done.figures["seconds"] for done in each) * 1000 for each in trials]
    kb = [max(1, each[0].figures["bytes"] - empty) / 1000 for each in trials]
    ratios = ms[1] / ms[0], kb[1] / kb[0]
    pairs = [f"{small:,.0f} and {large:,.0f}" for small, large in (ms, kb)]
    outcome = verdict(max(ratios) <= MOST_GROWTH)
    return [WORKLOADS[workload], pairs[0], f"{ratios[0]:.1f}", pairs[1], f"{ratios[1]:.1f}", outcome]


def command_memory():
    with scratch() as name:
        path, _ = workflows.write(Path(name), workflows.chain, 3)
        variables = workflows.install_noop(Path(name, "site")) | {"WHYFLOW_HOME": Path(name, "home")}
        return measured(WHYFLOW, "run", path, **variables).peak_mb


def memory(items):
    loop = drive("loop", items)
    peaks = [
        (
            f"A loop of {items:,} items, which took {loop.figures['seconds']:.1f} s",
            loop.peak_mb,
            MOST_LOOP_MB,
        ),
        ("`whyflow run` of 3 steps", command_memory(), MOST_COMMAND_MB),
    ]
    return [[title, f"{peak:.0f}", most, verdict(peak < most)] for title, peak, most in peaks]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"size": 1000, "items": 100_000, "rounds": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    grown = [growth(workload, options.size, options.rounds) for workload in WORKLOADS]
    sizes = f"{options.size:,} and {options.size * 10:,}"
    print_table([sizes, "Milliseconds", "Ratio", "Kilobytes on disk", "Ratio", ""], grown)
    peaks = memory(options.items)
    print_table(["Peak memory", "Megabytes", "Target", ""], peaks)
    print_machine()
    return exit_code(grown + peaks)


if __name__ == "__main__":
    sys.exit(main())
