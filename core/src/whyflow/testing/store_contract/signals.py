"""The tests of signals, concurrency slots and watching."""

from __future__ import annotations

import threading
from collections.abc import Callable

import pytest

from whyflow.storage import (
    ADMITTED,
    Append,
    Batch,
    Change,
    Conflict,
    Signal,
    Store,
)
from whyflow.testing.store_contract.fixtures import (
    ENDED,
    ME,
    PATIENCE,
    Fixtures,
    claim,
    create,
    ids,
    new,
    row,
    send,
    waiting,
    write,
)


def _watching(store: Store) -> tuple[threading.Event, Callable[[], None]]:
    """An event that the store's news sets, once any calls for older news have passed."""
    woken = threading.Event()
    end = store.watch(woken.set)
    while woken.wait(0.1):
        woken.clear()
    return woken, end


_NEWS = {
    "a new run": Change(create=[new("b")]),
    "a signal": Change(signals=[Signal("a", "k", Batch("x"))]),
    "a hand-over": Change(hand_over="a"),
    "a release": Change(Append("a", 1, 1, progress=waiting(5.0), release=True)),
    "a freed slot": Change(Append("a", 1, 1, progress=ENDED)),
}


class SignalContract(Fixtures):
    def test_signals_come_oldest_first_until_they_are_seen(self, store: Store) -> None:
        create(store, new("a", ME), new("b"), new("c"))
        sent = [
            Signal("a", "z", Batch("1", "sealed"), True),
            Signal("b", "z", Batch("2")),
            Signal("a", "y", Batch("")),
        ]
        store.commit(Change(signals=[*sent, Signal("c", "z", Batch("3"))]))
        assert store.signals(["b", "a"]) == sent
        assert store.signals(["a"]) == [sent[0], sent[2]]
        assert store.signals([]) == []
        write(store, "a", batch=Batch("x"), seen=["z"])
        assert store.signals(["a", "b"]) == sent[1:]

    def test_a_key_is_accepted_once_in_a_runs_life(self, store: Store) -> None:
        create(store, new("a", ME))
        send(store, "a", "k", "first")
        send(store, "a", "k", "second")
        assert [signal.batch.data for signal in store.signals(["a"])] == ["first"]
        write(store, "a", seen=["k"])
        send(store, "a", "k", "third")
        with pytest.raises(Conflict):
            send(store, "a", "k", exclusive=True)
        assert store.signals(["a"]) == []
        assert row(store, "a").progress.wake_at is None

    def test_a_signal_needs_a_run_if_only_from_the_same_change(self, store: Store) -> None:
        send(store, "a", "early", exclusive=True)
        store.commit(Change(create=[new("a")], signals=[Signal("a", "k", Batch("x"))]))
        assert [signal.key for signal in store.signals(["a"])] == ["k"]

    def test_unseen_signals_keep_a_run_due(self, store: Store) -> None:
        create(store, new("a", ME))
        send(store, "a", "one")
        send(store, "a", "two")
        write(store, "a", progress=waiting(9.0), seen=["one"], release=True)
        assert store.next_wake() == 0
        assert claim(store, due=0.0) == ["a"]
        write(store, "a", seen=["two"])
        assert row(store, "a").progress.wake_at == 9.0

    def test_slots_go_in_order_of_creation(self, store: Store) -> None:
        create(store, *(new(run, ME, concurrency=2) for run in "abcd"))
        create(store, new("free"), new("apart", workflow="v", concurrency=1))
        assert (ids(store, slot="held"), ids(store, slot="queued")) == (["apart", "b", "a"], ["d", "c"])
        assert store.signals(["a", "c", "free"]) == [Signal("a", ADMITTED, Batch(""))]
        write(store, "b", progress=waiting(), release=True)
        write(store, "a", progress=ENDED)
        assert [row(store, run).slot for run in "abcd"] == [None, "held", "held", "queued"]
        assert store.signals(["c", "d"]) == [Signal("c", ADMITTED, Batch(""))]
        assert (row(store, "c").progress.wake_at, row(store, "c").concurrency) == (0, 2)

    def test_each_run_waits_by_its_own_limit_and_nobody_passes(self, store: Store) -> None:
        for run, limit in {"a": 1, "b": 1, "c": 3, "d": 3, "e": 3}.items():
            create(store, new(run, ME, concurrency=limit))
        assert ids(store, slot="held") == ["a"]
        write(store, "b", progress=ENDED)
        assert [row(store, run).slot for run in "abcde"] == ["held", None, "held", "held", "queued"]

    def test_each_queue_of_a_workflow_has_slots_of_its_own(self, store: Store) -> None:
        for run in ("a1", "a2", "b1", "b2", "a3"):
            create(store, new(run, ME, concurrency=1, queue=run[0]))
        assert ids(store, slot="held") == ["b1", "a1"]
        write(store, "b1", progress=ENDED)
        assert ids(store, slot="held") == ["b2", "a1"]
        assert ids(store, slot="queued", queue="a") == ["a3", "a2"]

    def test_other_runs_pass_those_of_a_backfill(self, store: Store) -> None:
        for run in ("b1", "b2", "today"):
            create(store, new(run, ME, concurrency=1, parallel=None if run == "today" else 1))
        for ended, held in (("b1", "today"), ("today", "b2")):
            write(store, ended, progress=ENDED)
            assert ids(store, slot="held") == [held]

    def test_a_backfill_keeps_to_its_pace_and_to_the_limit_of_each_queue(self, store: Store) -> None:
        create(store, new("b0", ME, concurrency=1, queue="b"))
        create(store, *(new(run, ME, concurrency=1, queue=run[0], parallel=2) for run in ("a1", "b1", "c1")))
        assert (ids(store, slot="held"), row(store, "a1").parallel) == (["a1", "b0"], 2)
        for ended, held in (("b0", ["b1", "a1"]), ("a1", ["c1", "b1"])):
            write(store, ended, progress=ENDED)
            assert ids(store, slot="held") == held

    def test_a_run_that_is_born_ended_takes_no_slot(self, store: Store) -> None:
        create(store, new("a", concurrency=1, progress=ENDED), new("b", concurrency=1))
        assert [row(store, run).slot for run in "ab"] == [None, "held"]

    @pytest.mark.parametrize("news", _NEWS)
    def test_a_watcher_hears_of_work(self, store: Store, connect: Callable[[], Store], news: str) -> None:
        create(store, new("a", ME, driver="command", concurrency=1), new("next", concurrency=1))
        woken, _ = _watching(connect())
        store.commit(_NEWS[news])
        assert woken.wait(PATIENCE)

    def test_a_watcher_hears_its_own_first_commit(self, store: Store) -> None:
        woken, _ = _watching(store)
        create(store, new("a"))
        assert woken.wait(PATIENCE)

    def test_ending_one_watch_leaves_the_others(self, store: Store) -> None:
        ended, end = _watching(store)
        woken, _ = _watching(store)
        end()
        ended.clear()
        create(store, new("a"))
        assert woken.wait(PATIENCE)
        assert not ended.is_set()
