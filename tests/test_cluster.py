"""The small form of benchmarks/cluster.py."""

from benchmarks.cluster import trial
from tests.postgres_teams import Pair


def test_killed_workers_a_database_crash_and_a_failover_lose_no_run_and_repeat_no_write(postgres_server):
    # Servers of its own, since they are crashed. The fixture only says whether PostgreSQL is installed.
    with Pair() as server:
        results = trial(
            server, runs=120, workers=2, kills=2, restarts=1, failovers=1, seed=1, lease=5, seconds=150
        )

    assert results["statuses"] == {"succeeded": 120}
    assert (results["writes missing"], results["writes made twice"]) == (0, 0)
    assert (results["workers killed"], results["database restarts"], results["failovers"]) == (2, 1, 1)
    assert results["runs taken over"] > 0
