"""The tests of claims, leases and wake times."""

from __future__ import annotations

import pytest

from whyflow.storage import (
    Append,
    Batch,
    Change,
    Claim,
    Holder,
    LeaseLost,
    Progress,
    Put,
    Store,
)
from whyflow.testing.store_contract.fixtures import (
    BRIEF,
    ENDED,
    ME,
    OTHER,
    Fixtures,
    claim,
    create,
    ids,
    lapse,
    new,
    row,
    send,
    waiting,
    write,
)


class LeaseContract(Fixtures):
    def test_a_claim_raises_the_fence_and_keeps_others_out(self, store: Store) -> None:
        create(store, new("a"), new("b"))
        (claimed,) = store.claim(Claim(holder=ME, run="a"))
        assert claimed.row == row(store, "a")
        assert (claimed.row.fence, claimed.row.holder, claimed.row.leased) == (1, "me", True)
        assert not claimed.lost
        assert claim(store, run="a") == claim(store, ME, run="a") == []

    def test_what_a_claim_brings_along_is_true(self, store: Store) -> None:
        create(store, new("a"), new("child", tree="a", parent="a"), new("long", ME))
        store.commit(Change(puts=[Put("k", "own", "v", run="a")]))
        write(store, "long", batch=Batch("second", "sealed"), release=True)
        for run in "a", "child", "long":
            (claimed,) = store.claim(Claim(holder=ME, run=run))
            assert claimed.journal is None or list(claimed.journal) == store.journal(run)
            assert claimed.tree_has_records or run == "long"

    def test_a_release_ends_the_lease(self, store: Store) -> None:
        create(store, new("a", ME))
        write(store, "a", release=True)
        assert (row(store, "a").holder, row(store, "a").leased) == (None, False)
        with pytest.raises(LeaseLost):
            write(store, "a", batch=Batch("x"))
        assert store.renew(ME, ["a"]) == []
        (claimed,) = store.claim(Claim(holder=OTHER, run="a"))
        assert (claimed.row.fence, claimed.lost) == (2, False)

    def test_a_lapsed_lease_writes_nothing_and_is_claimed_as_lost(self, store: Store) -> None:
        create(store, new("a", BRIEF))
        lapse(store, "a")
        assert row(store, "a").holder == "brief"
        for progress in None, ENDED:
            with pytest.raises(LeaseLost):
                write(store, "a", batch=Batch("x"), progress=progress)
        (claimed,) = store.claim(Claim(holder=OTHER, due=0.0))
        assert (claimed.row.fence, claimed.lost) == (2, True)
        assert store.renew(BRIEF, ["a"]) == []

    def test_a_claim_can_leave_lapsed_leases_alone(self, store: Store) -> None:
        create(store, new("a", BRIEF), new("b", ME))
        lapse(store, "a")
        assert claim(store, due=0.0, dead=["me"], lapsed=False) == ["b"]
        assert claim(store, run="a", lapsed=False) == []

    def test_a_run_is_urgent_by_its_time_or_by_an_unseen_signal(self, store: Store) -> None:
        create(store, new("a", progress=Progress("waiting", "{}", urgent_at=5.0)), new("b", ME), new("c"))
        write(store, "b", batch=Batch("x"), progress=Progress("waiting", "{}", urgent_at=7.0))
        send(store, "c", "news")
        assert [ids(store, urgent=now) for now in (4.0, 5.0, 7.0)] == [["c"], ["c", "a"], ["c", "b", "a"]]
        write(store, "b", progress=waiting())
        assert [row(store, run).progress.urgent_at for run in "ab"] == [5.0, None]

    def test_a_dead_holder_is_superseded_at_once(self, store: Store) -> None:
        create(store, new("a", ME, progress=waiting(99.0)), new("b", Holder("alive", 600)))
        (claimed,) = store.claim(Claim(holder=OTHER, due=0.0, dead=["me", "gone"], limit=5))
        assert (claimed.row.id, claimed.lost) == ("a", True)
        with pytest.raises(LeaseLost):
            store.commit(Change(Append("a", 1, 1, Batch("x"))))
        assert claim(store, ME, run="b", dead=["alive"]) == ["b"]

    def test_renewing_revives_a_lease_that_nobody_took(self, store: Store) -> None:
        create(store, new("a", BRIEF), new("b", BRIEF), new("c", OTHER))
        lapse(store, "b")
        assert store.renew(Holder("brief", 600), ["a", "c", "missing"]) == ["a"]
        assert store.renew(BRIEF, []) == []
        assert claim(store, due=0.0) == ["b"]
        store.commit(Change(Append("a", 1, 1, Batch("x"))))

    def test_due_runs_come_earliest_first_then_oldest(self, store: Store) -> None:
        times = {"e": 5.0, "d": 3.0, "never": None, "c": 3.0, "later": 5.5, "b": 0.0}
        create(store, *(new(run, progress=waiting(at)) for run, at in times.items()))
        create(
            store, new("lost", ME, progress=waiting(4.0)), new("own", driver="command", progress=waiting(4.5))
        )
        assert claim(store, due=5.0, dead=["me"], limit=2) == ["b", "d"]
        assert claim(store, due=5.0, dead=["me"]) == ["c", "lost", "own", "e"]
        assert claim(store, due=5.0) == []

    def test_a_claim_takes_only_what_matches(self, store: Store) -> None:
        due = waiting(1.0)
        create(store, new("a", progress=due), new("b", tree="a", parent="a"), new("c", progress=due))
        create(store, new("d", driver="command", progress=due), new("e", tree="a", parent="a", progress=due))
        assert claim(store, run="d", driver="workers") == claim(store, run="b", due=2.0) == []
        assert claim(store, tree="a", due=2.0) == ["a", "e"]
        assert claim(store, driver="workers", due=2.0) == ["c"]
        assert claim(store, tree="a") == ["b"]
        assert claim(store, driver="command") == ["d"]

    @pytest.mark.parametrize("progress", [ENDED, Progress("held", "{}")], ids=["ended", "held"])
    def test_some_runs_are_never_due_but_can_be_claimed(self, store: Store, progress: Progress) -> None:
        create(store, new("a", progress=progress), new("b", ME, progress=progress))
        send(store, "a", "late")
        assert store.next_wake() is None
        assert claim(store, due=99.0, dead=["me"]) == []
        assert claim(store, run="a") == ["a"]

    def test_a_worker_takes_and_waits_for_only_what_it_has_all_the_needs_of(self, store: Store) -> None:
        needs = {"a": "gpu sh", "b": "sh", "c": "", "d": "http sh", "e": "sh"}
        create(store, *(new(run, needs=needs[run], progress=waiting(at)) for at, run in enumerate(needs, 1)))
        create(store, new("lost", ME, needs="gpu"))
        has = frozenset({"sh", "http"})
        assert (store.next_wake(has), store.next_wake(frozenset())) == (2.0, 3.0)
        assert claim(store, run="a", has=has) == []
        assert claim(store, due=9.0, dead=["me"], has=has, limit=3) == ["b", "c", "d"]
        assert claim(store, due=9.0, dead=["me"], has=has) == ["e"]
        assert store.next_wake(has) is None
        assert claim(store, due=9.0, dead=["me"], has=has | {"gpu"}) == ["lost", "a"]
        assert row(store, "a").needs == "gpu sh"

    def test_a_change_replaces_the_needs_of_a_run(self, store: Store) -> None:
        create(store, *(new(run, needs="gpu", progress=waiting(1.0)) for run in "ab"))
        store.commit(Change(needs={"b": "sh"}))
        assert claim(store, due=9.0, has=frozenset({"sh"}), limit=2) == ["b"]

    def test_next_wake_looks_at_the_workers_unheld_runs(self, store: Store) -> None:
        create(
            store, new("held", ME, progress=waiting(1.0)), new("own", driver="command", progress=waiting(2.0))
        )
        create(store, new("never"))
        assert store.next_wake() is None
        create(store, new("a", progress=waiting(4.0)), new("b", progress=waiting(3.0)))
        assert store.next_wake() == 3.0
        write(store, "held", release=True)
        assert store.next_wake() == 1.0
