"""A real standby that is promoted, and a real pooler."""

import contextlib
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import whyflow_postgres
from tests.postgres_teams import Pair, ask, find_pgbouncer, pgbouncer
from whyflow.storage import Append, Batch, Change, LeaseLost, StoreError, StoreUnavailable, StoreUnwritable
from whyflow.testing.store_contract.fixtures import ME, PATIENCE, create, ids, new, together, until

WAITING = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


@pytest.fixture
def connect(tmp_path):
    with contextlib.ExitStack() as stores:
        yield lambda url: stores.enter_context(contextlib.closing(whyflow_postgres.open_store(url, tmp_path)))


def append(length):
    return Change(Append("a", 1, length, Batch(f"batch {length}")))


def cut_short(pair, commit, how):
    """End a commit's wait for the standby. The primary keeps the commit."""
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(commit)
        until(lambda: outcome.done() or ask(pair.primary.url(), f"SELECT {how}(pid) {WAITING}"))
        with pytest.raises(StoreUnavailable):
            outcome.result()


def test_a_store_goes_on_through_a_failover_and_vouches_only_for_what_the_standby_has(
    postgres_server, connect
):
    with Pair() as pair:
        url = pair.new_database()
        store, watcher, woken = connect(url), connect(url), threading.Semaphore(0)
        assert store.location.endswith(f"@127.0.0.1:{pair.standby.port},127.0.0.1:{pair.primary.port}/test_1")
        create(store, new("a", ME))
        watcher.watch(woken.release)
        assert woken.acquire(timeout=PATIENCE)

        replica = connect(pair.standby.url("test_1"))
        until(lambda: ids(replica) == ["a"])
        with pytest.raises(StoreUnwritable, match="read-only"):
            create(replica, new("b"))

        # The server reports success for a commit whose wait was cancelled.
        pair.standby.stop()
        cut_short(pair, lambda: store.commit(append(1)), "pg_cancel_backend")
        assert len(store.journal("a")) == 2
        # Its repeat would be told at once that it had landed, but waits for the standby.
        cut_short(pair, lambda: store.commit(append(1)), "pg_terminate_backend")
        pair.standby.start()
        with pytest.raises(LeaseLost):
            store.commit(append(1))

        pair.standby.stop()
        cut_short(pair, lambda: store.commit(append(2)), "pg_terminate_backend")
        assert len(store.journal("a")) == 3
        pair.primary.stop("immediate")
        pair.standby.start()
        with pytest.raises(StoreUnavailable):
            ids(store)

        pair.fail_over()
        assert [batch.data for batch in store.journal("a")] == ["first", "batch 1"]
        store.commit(append(2))
        assert woken.acquire(timeout=PATIENCE)
        while woken.acquire(blocking=False):
            pass
        create(store, new("b"))
        assert woken.acquire(timeout=PATIENCE)
        assert ids(replica) == ["b", "a"]


@pytest.fixture
def pooled(postgres_server, postgres_url):
    if find_pgbouncer() is None:
        (pytest.fail if "CI" in os.environ else pytest.skip)("PgBouncer is not installed")
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(pgbouncer(postgres_server, postgres_url, **settings))


@pytest.mark.parametrize(
    "settings",
    [
        {"pool_mode": "transaction"},
        {"pool_mode": "transaction", "default_pool_size": 1},
        {"pool_mode": "transaction", "server_round_robin": 1},
        {"pool_mode": "transaction", "server_round_robin": 1, "default_pool_size": 2},
        {"pool_mode": "statement"},
    ],
    ids=["usual", "one session", "round robin", "two in turn", "statement"],
)
def test_a_pooler_that_shares_sessions_is_refused_by_name_and_left_untouched(pooled, connect, settings):
    url = pooled(**settings)
    together(lambda *_: ask(url, "SELECT pg_sleep(0.05)"), [None] * 3)
    store = connect(url)
    store.watch(lambda: None)
    for use in lambda: ids(store), lambda: create(store, new("a")):
        with pytest.raises(StoreError, match="pooler in transaction mode, such as PgBouncer") as refusal:
            use()
        assert not isinstance(refusal.value, StoreUnavailable)
    left = "SELECT current_setting('enable_seqscan'), (SELECT count(*) FROM pg_listening_channels())"
    assert {ask(url, left)[0] for _ in range(4)} == {("on", 0)}


def test_the_daemon_refuses_such_a_pooler_instead_of_waiting(pooled, tmp_path):
    variables = {"WHYFLOW_HOME": str(tmp_path), "WHYFLOW_DATABASE": pooled(pool_mode="transaction")}
    command = [sys.executable, "-m", "whyflow_cli", "serve", "--only", "worker"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=60)
    assert done.returncode != 0
    assert "pool_mode = session" in " ".join(done.stderr.split())


def test_a_pooler_in_session_mode_serves(pooled, connect):
    store, woken = connect(pooled(pool_mode="session")), threading.Semaphore(0)
    store.watch(woken.release)
    assert woken.acquire(timeout=PATIENCE)
    create(store, new("a"))
    assert woken.acquire(timeout=PATIENCE)
    assert ids(store) == ["a"]
