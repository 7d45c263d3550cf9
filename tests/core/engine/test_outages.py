"""A daemon while its database takes no writes or its clock jumps."""

import contextlib
import threading
import time

import attrs
import pytest

import whyflow_postgres
from tests.waiting import until
from whyflow.runtime.host import Clock
from whyflow.sql import SQLiteStore
from whyflow.storage import StoreUnavailable

YEAR = 365 * 86400
HELD = "steps: [{id: a, act: {name: a, hold: true}}, {id: b, act: b}]"


def status(bench, run):
    return bench.engine.get(run.id).status


def open_store(bench):
    url = bench.database
    return whyflow_postgres.open_store(url, bench.home) if url else SQLiteStore(bench.home / "whyflow.db")


def assert_undisturbed(bench, run):
    bench.world.released["a"].set()
    until(lambda: bench.engine.get(run.id).ended)
    assert (status(bench, run), bench.engine.get(run.id).summary["restarts"]) == ("succeeded", [])
    assert bench.ledger(run) == [("a", "done"), ("b", "done")]


@pytest.fixture
def jump(monkeypatch):
    """Sets this process's clock, and so that of SQLite's leases, so many seconds from the true one."""
    true, ahead = time.time, [0.0]
    monkeypatch.setattr(time, "time", lambda: true() + ahead[0])
    return lambda seconds: ahead.__setitem__(0, seconds)


@pytest.fixture
def clocked(jump, bench):
    bench.clock = Clock()
    bench.open()
    return bench


def test_a_clock_that_is_ahead_for_a_moment_takes_no_lease_and_ends_no_wait(clocked, jump):
    bench = clocked
    with bench.worker(), bench.worker():
        asking = bench.run("- {id: ok, approval: {title: Go, expires: 1h}}", name="asking", detach=True)
        run = bench.run(f"timeout: 1h\n{HELD}", detach=True)
        assert bench.world.entered["a"].wait(30)
        until(lambda: status(bench, asking) == "waiting")
        jump(YEAR)
        time.sleep(1.3)  # Each worker looks for lapsed leases once a second.
        jump(0)
        until(lambda: bench.engine.status()["workers"] == 2)
        assert_undisturbed(bench, run)
        assert bench.engine.approve(asking.id).status == "succeeded"


def test_a_clock_that_stays_ahead_is_believed(clocked, jump):
    with clocked.worker(settings={"lease": 1.0}):
        run = clocked.run("- {id: nap, wait: 1h}", detach=True)
        until(lambda: status(clocked, run) == "waiting")
        jump(3601)
        until(lambda: status(clocked, run) == "succeeded")


@pytest.mark.parametrize(
    "step",
    ["wait: 1s", "look: {name: a, fails: 1}, repeat: {until: '`true`', every: 1h}"],
    ids=["wait", "poll"],
)
def test_a_timer_that_was_set_while_the_clock_was_ahead_is_not_a_year_late(clocked, jump, step):
    jump(YEAR)
    with clocked.worker():
        run = clocked.run(f"- {{id: a, {step}}}", detach=True)
        until(lambda: status(clocked, run) in ("waiting", "succeeded"))
        jump(0)
        until(lambda: status(clocked, run) == "succeeded")


@attrs.define
class Severable:
    store: object
    cut: bool = False

    def __getattr__(self, name):
        if self.cut:
            raise StoreUnavailable("It is away.")
        return getattr(self.store, name)


@pytest.mark.parametrize("bench", ["sqlite"], indirect=True)
def test_a_worker_that_is_lost_while_the_clock_is_ahead_keeps_no_run_for_a_year(clocked, jump):
    bench, lost = clocked, Severable(open_store(clocked))
    jump(YEAR)
    with bench.worker(database=lost):
        run = bench.run(HELD, detach=True)
        assert bench.world.entered["a"].wait(30)
        lost.cut = True
        jump(0)
        until(lambda: bench.engine.status()["workers"] == 0)
        with bench.worker():
            until(lambda: bench.ledger(run) == [("a", "in_doubt")])
        lost.cut = False
        bench.world.released["a"].set()


@pytest.mark.parametrize("bench", ["postgres"], indirect=True)
def test_workers_that_reconnect_to_a_read_only_database_recover(bench, postgres_server, caplog):
    name = bench.database.rpartition("/")[2]
    settings = {"lease": 2.0}
    with bench.worker(settings=settings), bench.worker(settings=settings):
        long = bench.run(HELD, detach=True)
        short = bench.run("- {id: c, act: {name: c, hold: true}}", name="short", detach=True)
        assert bench.world.entered["a"].wait(30) and bench.world.entered["c"].wait(30)
        postgres_server.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        postgres_server.execute(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
        )
        bench.world.released["c"].set()
        time.sleep(2.5)  # The leases lapse.
        assert "keeps trying" in caplog.text
        postgres_server.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
        until(lambda: status(bench, short) == "succeeded")
        assert_undisturbed(bench, long)


@attrs.define
class Gated:
    """A store whose commits of a step's start fail until `back` is set."""

    store: object
    step: str
    reached: threading.Event = attrs.Factory(threading.Event)
    back: threading.Event = attrs.Factory(threading.Event)

    def __getattr__(self, name):
        return getattr(self.store, name)

    def commit(self, change):
        batch = change.append and change.append.batch
        if batch and f'"step":"{self.step}"' in batch.data and not self.back.is_set():
            self.reached.set()
            raise StoreUnavailable("It is away.")
        self.store.commit(change)


@pytest.mark.parametrize("step", ["act: b", "look: b", "act: b, idempotency_key: once"])
def test_a_step_whose_start_waits_out_an_outage_heeds_a_cancel(bench, step):
    store = open_store(bench)
    gated = Gated(store, "b")
    with contextlib.closing(store), bench.worker(database=gated):
        run = bench.run(f"- {{id: a, act: a}}\n- {{id: b, {step}}}", detach=True)
        assert gated.reached.wait(30)
        bench.engine.cancel(run.id, detach=True)
        gated.back.set()
        until(lambda: status(bench, run) == "cancelled")
    assert (bench.world.acts, bench.engine.pending(), bench.engine.effect_with_key("once")) == (
        ["a"],
        [],
        None,
    )
    assert [each["sends"] for each in bench.engine.effects(run.id)][1:] in ([], [0])


class Stalling(Gated):
    """A store that renews no lease once it has reached a step's start, and is slow to confirm that."""

    def commit(self, change):
        batch = change.append and change.append.batch
        if batch and f'"step":"{self.step}"' in batch.data and not self.reached.is_set():
            self.before()
            self.store.commit(change)
            self.reached.set()
            assert self.back.wait(30)
        else:
            self.store.commit(change)

    def renew(self, holder, runs):
        return runs if self.reached.is_set() else self.store.renew(holder, runs)


def test_a_stalled_worker_starts_nothing_after_its_successor_has_taken_in_a_cancel(bench):
    other, store = bench.engine, open_store(bench)
    stalling = Stalling(store, "b")
    stalling.before = lambda: other.cancel("last", detach=True)
    bench.open(database=stalling, settings={"lease": 1.0})
    with contextlib.closing(store), bench.background("- {id: a, act: a}\n- {id: b, act: b}") as stalled:
        assert stalling.reached.wait(30)
        until(lambda: other.get(stalled.id).status == "interrupted")
        assert other.resume(stalled.id).status == "cancelled"
        stalling.back.set()
    assert (stalled.run.status, bench.world.acts) == ("cancelled", ["a"])
