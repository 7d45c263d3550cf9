"""What a step in a group costs beside an item of a plain loop, and the memory of a long loop of groups.

    python -m benchmarks.groups [--size 3000] [--items 100000] [--rounds 5]

Both loops make `size` steps, with the same number at once. It exits with 1 if a target is missed.
"""

import argparse
import json
import sys
from functools import partial
from pathlib import Path

from benchmarks import workflows
from benchmarks.scaling import drive
from benchmarks.support import (
    WHYFLOW,
    exit_code,
    measured,
    medians,
    print_machine,
    print_table,
    scratch,
    verdict,
)

STEPS_IN_GROUP, MOST_RATIO, MOST_MB = 3, 1.3, 800


def microseconds(workload, items, steps):
    return drive(workload, items).figures["cpu_seconds"] / steps * 1e6


def run_command(items):
    """The real command, which also follows the run that it drives."""
    with scratch() as name:
        folder = Path(name)
        path, inputs = workflows.write(folder, workflows.groups, items)
        (folder / "inputs.json").write_text(json.dumps(inputs))
        variables = workflows.install_noop(folder / "site") | {"WHYFLOW_HOME": folder / "home"}
        return measured(WHYFLOW, "run", path, "--inputs", folder / "inputs.json", **variables)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"size": 3000, "items": 100_000, "rounds": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    groups = options.size // STEPS_IN_GROUP
    trials = {
        "loop": partial(microseconds, "loop", options.size, options.size),
        "groups": partial(microseconds, "groups", groups, groups * STEPS_IN_GROUP),
    }
    cost = medians(trials, options.rounds)
    ratio, long = cost["groups"] / cost["loop"], run_command(options.items)
    each = f"{cost['groups']:.0f} against {cost['loop']:.0f} µs of CPU"
    rows = [
        [f"A step in a group against an item of a plain loop: {each}", f"{ratio:.2f}", MOST_RATIO],
        [
            f"Peak megabytes for {options.items:,} items of {STEPS_IN_GROUP} steps",
            f"{long.peak_mb:.0f}",
            MOST_MB,
        ],
    ]
    rows = [
        [*row, verdict(met)]
        for row, met in zip(rows, (ratio <= MOST_RATIO, long.peak_mb < MOST_MB), strict=True)
    ]
    print_table(["Groups", "Measured", "Target", ""], rows)
    print_machine()
    return exit_code(rows)


if __name__ == "__main__":
    sys.exit(main())
