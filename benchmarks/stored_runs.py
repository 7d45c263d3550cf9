"""Whether listing, showing and starting runs get slower as runs pile up.

    python -m benchmarks.stored_runs [--runs 100000] [--rounds 9]

Two SQLite databases are filled with real runs of 3 steps: 100, and that many. Each request is timed as a
command, and as a call on an open engine, where no start-up hides a difference. It exits with 1 if one takes
more than 1.5 times as long on the larger.
"""

import argparse
import contextlib
import random
import sys
import time
from functools import partial
from pathlib import Path

import whyflow
from benchmarks import noop, workflows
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

FEW, MOST_GROWTH = 100, 1.5


class Home:
    def __init__(self, engine, runs):
        engine.home.mkdir()
        self.engine = engine
        self.path, _ = workflows.write(engine.home, workflows.chain, 3)
        self.workflow = engine.load(self.path)
        self.ids = [engine.run(self.workflow).id for _ in range(runs)]
        self._variables = workflows.install_noop(engine.home / "site") | {"WHYFLOW_HOME": engine.home}

    def command(self, *words):
        return measured(WHYFLOW, *words, **self._variables).seconds

    def call(self, action, *arguments):
        began = time.perf_counter()
        action(*arguments)
        return time.perf_counter() - began


COMMANDS = {
    "`whyflow runs`": lambda home: home.command("runs"),
    "`whyflow show RUN`": lambda home: home.command("show", random.choice(home.ids)),
    "`whyflow run FILE`": lambda home: home.command("run", home.path),
}
CALLS = {
    "`engine.runs()`": lambda home: home.call(home.engine.runs),
    "`engine.report(run)`": lambda home: home.call(home.engine.report, random.choice(home.ids)),
    "`engine.run(workflow)`": lambda home: home.call(home.engine.run, home.workflow),
}


def compared(title, request, homes, rounds):
    few, many = medians({home: partial(request, home) for home in homes}, rounds).values()
    return [
        title,
        f"{few * 1000:.2f}",
        f"{many * 1000:.2f}",
        f"{many / few:.2f}",
        verdict(many / few <= MOST_GROWTH),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder, homes = stack.enter_context(scratch()), []
        for name, runs in {"few": FEW, "many": options.runs}.items():
            engine = stack.enter_context(whyflow.Engine(Path(folder, name), database="", plugins=[noop]))
            homes.append(Home(engine, runs))
        table = [compared(*each, homes, options.rounds) for each in COMMANDS.items()]
        table += [compared(*each, homes, options.rounds * 5) for each in CALLS.items()]
    print_table(["Milliseconds", f"With {FEW} runs", f"With {options.runs:,}", "Ratio", ""], table)
    print_machine()
    return exit_code(table)


if __name__ == "__main__":
    sys.exit(main())
