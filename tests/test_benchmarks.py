"""Each benchmark at a tiny size, so that none rots. No time is judged. test_cluster.py has the cluster's."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import compare
from benchmarks.support import ROOT, interleaved, measured
from tests.postgres_server import find_binaries

PEERS = ROOT / ".bench/bin/python"


def rows_of(name, *options):
    """The cells of its tables, by the first in each row. It may miss a target, but not fail."""
    command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, options)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "load average" in done.stdout, done.stderr
    assert done.returncode == ("MISSED" in done.stdout)
    lines = [line[2:-2].split(" | ") for line in done.stdout.splitlines() if line.startswith("| ")]
    return {first: rest for first, *rest in lines}


def test_compare_has_a_time_and_a_floor_for_every_workload():
    rows = rows_of("compare", "--rounds", 1, "--scale", 0.01)
    for row in compare.ROWS.values():
        if find_binaries() or not row.postgres:
            ours, _, _, floor, *_ = rows[row.title.format(compare.scaled(row, 0.01).size)]
            assert ours.replace(",", "").isdigit() and floor.replace(",", "").isdigit()


@pytest.mark.skipif(not PEERS.exists(), reason="`make bench` installs the other engines")
@pytest.mark.parametrize("peer", compare.PEERS)
def test_a_peer_finishes_its_work(peer, tmp_path):
    assert measured(*compare.drivers(PEERS)[peer], "loop", 3, tmp_path).figures.keys() == {"seconds"}


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_step_in_a_chain_costs_one_fsync():
    assert 1 <= compare.syncs_per_step(compare.drivers(None)["whyflow"], 40) < 1.2


def test_the_ratio_is_against_the_faster_peer():
    seconds = {"whyflow": 1, "DBOS": 9, "LangGraph": 2, "Floor": 0.5}
    assert compare.cells(compare.ROWS["chain"], seconds)[-4:] == ["2.00", 3.5, 5, "MISSED"]


def test_trials_take_turns_at_going_first():
    order = []
    interleaved({name: lambda name=name: order.append(name) for name in "abc"}, 3)
    assert "".join(order) == "abcbcacab"


@pytest.mark.skipif(not find_binaries(), reason="PostgreSQL is not installed")
def test_commits():
    assert "2" in rows_of("commits", "--runs", 4, "--steps", 3, "--workers", 2)


def test_groups():
    rows = rows_of("groups", "--size", 6, "--items", 10, "--rounds", 1)
    assert "Peak megabytes for 10 items of 3 steps" in rows


def test_scaling():
    rows = rows_of("scaling", "--size", 2, "--items", 10, "--rounds", 1)
    assert {"Steps", "Items", "Polls", "Masked values", "`whyflow run` of 3 steps"} <= rows.keys()


def test_python_steps():
    assert "`python` with `function`" in rows_of("python_steps", "--steps", 3, "--rounds", 1)


def test_stored_runs():
    assert {"`whyflow runs`", "`engine.report(run)`"} <= rows_of(
        "stored_runs", "--runs", 5, "--rounds", 1
    ).keys()


def test_backtest():
    assert {"On the clock", "CPU", "Peak"} <= rows_of("backtest", "--runs", 10, "--steps", 3).keys()


def test_start_up():
    assert rows_of("start_up", "--rounds", 1)["`whyflow runs`"][0].isdigit()


def test_start_latency():
    assert "SQLite" in rows_of("start_latency", "--runs", 2)


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="it reads Linux's /proc")
def test_waiting():
    assert "4 waiting runs" in rows_of("waiting", "--runs", 4, "--seconds", 0.1)


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="it reads Linux's /proc")
def test_polling():
    assert "5 to 5" in rows_of("polling", "--runs", 2, "--rounds", 5)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_web():
    assert "The list" in rows_of("web", "--runs", 40, "--rounds", 1, "--items", 20)
