"""The small form of benchmarks/cluster.py."""

from benchmarks.cluster import trial
from tests.postgres_server import PostgresServer


def test_killed_workers_and_a_database_crash_lose_no_run_and_repeat_no_write(postgres_server):
    # A server of its own, since it is crashed. The fixture only says whether PostgreSQL is installed.
    with PostgresServer() as server:
        results = trial(server, runs=120, workers=2, kills=2, restarts=1, seed=1, lease=5, seconds=150)

    assert results["statuses"] == {"succeeded": 120}
    assert (results["writes missing"], results["writes made twice"]) == (0, 0)
    assert (results["workers killed"], results["database restarts"]) == (2, 1)
    assert results["runs taken over"] > 0
