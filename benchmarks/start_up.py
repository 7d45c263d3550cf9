"""How long the commands that people wait for take to start, with all the plugins installed.

With --before, beside the `whyflow` of another installation, such as one of release 0.1.0.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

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

MOST_OF_BEFORE = 0.5
WORKFLOW = "name: three\nsteps: [{id: a, set: 1}, {id: b, set: 2}, {id: c, set: 3}]"


def completing(typed):
    return {"_WHYFLOW_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": typed.count(" ")}


COMMANDS = {
    "`whyflow --help`": (["--help"], {}),
    "Completing a command": ([], completing("whyflow r")),
    "Completing a run": ([], completing("whyflow show ")),
    "`whyflow runs`": (["runs"], {}),
}


def seconds(program, home, words, variables):
    return measured(program, *words, WHYFLOW_HOME=home, **variables).seconds


def line(title, homes, rounds):
    trials = {program: partial(seconds, program, home, *COMMANDS[title]) for program, home in homes.items()}
    for trial in trials.values():
        trial()  # For its bytecode.
    now, *before = medians(trials, rounds).values()
    if not before:
        return [title, f"{now * 1000:.0f}", "", "", ""]
    share = now / before[0]
    return [
        title,
        f"{now * 1000:.0f}",
        f"{before[0] * 1000:.0f}",
        f"{share:.2f}",
        verdict(share <= MOST_OF_BEFORE),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--before", type=Path, metavar="PROGRAM")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    with scratch() as folder:
        (path := Path(folder, "three.yaml")).write_text(WORKFLOW)
        programs = filter(None, (WHYFLOW, options.before))
        homes = {program: Path(folder, f"home{number}") for number, program in enumerate(programs)}
        for program, home in homes.items():
            seconds(program, home, ["run", path], {})
        table = [line(title, homes, options.rounds) for title in COMMANDS]
    print_table(["Milliseconds", "Now", "Before", "Ratio", ""], table)
    print_machine()
    return exit_code(table)


if __name__ == "__main__":
    sys.exit(main())
