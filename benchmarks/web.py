"""How fast the list of runs answers, and how fast a large run opens in a browser.

    python -m benchmarks.web [--runs 100000] [--items 10000] [--rounds 7]

A SQLite database is filled by copying the index rows of 20 real runs, which is all that a list reads, and
`whyflow serve` serves it. A run counts as open when Chromium has drawn its graph and waterfall. Each round
opens a run that the server has not read before, with nothing in the browser's cache. It exits with 1 if the
list takes 100 ms or more, or a run a second or more.
"""

import argparse
import contextlib
import re
import secrets
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from pathlib import Path

import httpx2
from playwright.sync_api import sync_playwright

import whyflow
from benchmarks import noop, workflows
from benchmarks.support import WHYFLOW, environment, exit_code, print_machine, print_table, scratch, verdict
from whyflow_web.tokens import Tokens

SMALL = """
name: {name}
project: {name}
inputs: {{bad: {{default: false}}}}
steps: [{{id: first, set: 1}}, {{id: check, if: inputs.bad, fail: It was bad}}, {{id: last, set: 2}}]
"""
QUIET = ["--headless=new", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]
DRAWN = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  while (!document.querySelector(".fall-row .bar")) await frame();
  await frame();
  return performance.now();
}"""


def fill(engine, total):
    """Returns the id of a run in the middle."""
    for name in ("orders", "reports", "backup", "alerts"):
        (path := engine.home / f"{name}.yaml").write_text(SMALL.format(name=name))
        for number in range(5):
            engine.run(engine.load(path), {"bad": number == 0}, test=number == 1)
    with contextlib.closing(sqlite3.connect(engine.status()["database"])) as database, database:
        found = database.execute("SELECT * FROM runs")
        names = [column[0] for column in found.description][1:]
        real = [dict(zip(names, row[1:], strict=True)) for row in found]
        copies = [copy_of(real[number % len(real)], total - number) for number in range(total - len(real))]
        database.executemany(f"INSERT INTO runs ({', '.join(names)}) VALUES (:{', :'.join(names)})", copies)
    return copies[len(copies) // 2]["id"]


def copy_of(row, age):
    id = secrets.token_hex(5)
    summary = row["summary"].replace(row["id"], id)
    return row | {"id": id, "tree": id, "summary": summary, "created_at": row["created_at"] - 26 * age}


def large_runs(engine, shape, size, rounds):
    path, inputs = workflows.write(engine.home, shape, size)
    return [engine.run(engine.load(path), inputs).id for _ in range(rounds)]


@contextlib.contextmanager
def serving(home):
    command = [WHYFLOW, "serve", "--only", "web", "--port", "0"]
    with subprocess.Popen(
        command, env=environment(WHYFLOW_HOME=home), stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield next(found[0] for line in server.stderr if (found := re.search(r"http://[^/]+", line)))
        finally:
            server.terminate()


def answering(url, token, path):
    with httpx2.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as client:
        client.get(f"{url}/api/v1/me")
        began = time.perf_counter()
        client.get(f"{url}/api/v1/{path}").raise_for_status()
        return (time.perf_counter() - began) * 1000


def opening(browser, url, token, run):
    with contextlib.closing(browser.new_context()) as context:
        context.request.post(f"{url}/session", data={"token": token}, headers={"X-Requested-With": "whyflow"})
        page = context.new_page()
        page.goto(f"{url}/runs/{run}", wait_until="commit")
        milliseconds = page.evaluate(DRAWN)
        # The timeline follows the first drawing, and must not be left to slow the next round.
        page.locator(".caption .said").wait_for()
        return milliseconds


def line(title, times, most=None):
    median = statistics.median(times)
    return [title, f"{median:.0f}", f"{max(times):.0f}", verdict(median < most) if most else ""]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with scratch() as folder, whyflow.Engine(Path(folder), database="", plugins=[noop]) as engine:
        middle, tokens = fill(engine, options.runs), Tokens(engine)
        admin = tokens.create("admin", "admin")["token"]
        viewer = tokens.create("viewer", "viewer", ["orders", "alerts"])["token"]
        requests = {
            "The list": (admin, "runs", 100),
            "The list, from the middle": (admin, f"runs?cursor={middle}", 100),
            "The list, filtered": (admin, "runs?workflow=orders&status=failed&mode=live&since=7d", 100),
            "The list, for a viewer of two projects": (viewer, "runs", 100),
            "The counts, which follow the list": (admin, "counts", None),
        }
        large = {
            "Opening a run of 200 steps": large_runs(engine, workflows.chain, 200, options.rounds),
            f"Opening a loop of {options.items:,} items": large_runs(
                engine, workflows.loop, options.items, options.rounds
            ),
        }
        with serving(folder) as url, sync_playwright() as playwright:
            table = [
                line(title, [answering(url, token, path) for _ in range(options.rounds * 3)], most)
                for title, (token, path, most) in requests.items()
            ]
            with contextlib.closing(
                playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
            ) as browser:
                for title, runs in large.items():
                    table.append(line(title, [opening(browser, url, admin, run) for run in runs], 1000))
    print_table([f"Milliseconds, with {options.runs:,} runs", "Median", "Slowest", ""], table)
    print_machine()
    return exit_code(table)


if __name__ == "__main__":
    sys.exit(main())
