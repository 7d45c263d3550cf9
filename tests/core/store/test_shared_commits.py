"""Changes that share a transaction, on both stores. The line is held until all have joined it."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import attrs
import pytest

import whyflow_postgres
from whyflow.sql import SQLiteStore, shared_commits
from whyflow.storage import (
    Append,
    Batch,
    Change,
    Conflict,
    LeaseLost,
    Progress,
    SharedCommits,
    StoreUnavailable,
)
from whyflow.testing.store_contract.fixtures import ME, create, new, row, send, until, waiting


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    if request.param == "sqlite":
        opened = SQLiteStore(tmp_path / "whyflow.db")
    else:
        opened = whyflow_postgres.open_store(request.getfixturevalue("postgres_url"), tmp_path)
    with contextlib.closing(opened):
        yield opened


def at_once(shared, commit, changes):
    """The futures of commits that all wait in the line before any has its turn."""
    with ThreadPoolExecutor(len(changes)) as threads, shared._turn:
        futures = []
        for change in changes:
            futures.append(threads.submit(commit, change))
            until(lambda: len(shared._line) == len(futures))
    return futures


def faults(store, *appends):
    futures = at_once(store._shared, store.commit, [Change(each) for each in appends])
    return [each.exception() and type(each.exception()) for each in futures]


def test_each_change_lands_as_it_would_alone(store):
    create(store, *(new(run, ME) for run in "abc"))
    text, ended = '["\\u0000 \\" \\\\"]', Progress("succeeded", '{"a":1}', ended_at=1767225600.1234567)
    plain, moved = Append("a", 1, 1, Batch(text, "sealed")), Append("b", 1, 1, Batch("b"), waiting(7.0))
    assert faults(store, plain, moved, Append("c", 1, 1, Batch("c"), ended, release=True)) == [None] * 3
    assert [store.journal(run, 1) for run in "abc"] == [[plain.batch], [Batch("b")], [Batch("c")]]
    assert [row(store, run).progress for run in "abc"] == [new("a").row.progress, waiting(7.0), ended]
    assert [row(store, run).holder for run in "abc"] == [ME.id, ME.id, None]


def test_each_new_run_is_stored_as_it_would_be_alone(store):
    fields = {
        "project": "p",
        "parent": "x",
        "tree": "x",
        "queue": "q",
        "needs": "sh",
        "progress": waiting(7.0),
    }
    runs = [new("a", ME), new("b", **fields), new("taken")]
    create(store, new("taken"), new("a2", ME), new("b2", **fields))
    shared = getattr(store, "_shared_creations", store._shared)
    futures = at_once(shared, store.commit, [Change(create=[each]) for each in runs])
    assert [each.exception() and type(each.exception()) for each in futures] == [None, None, Conflict]
    store.commit(Change(create=[new("c", ME, **fields)]))
    create(store, new("c2", ME, **fields), new("other"))
    for run in "abc":
        own = {"id": "", "tree": "", "number": 0, "changed_at": 0}
        assert attrs.evolve(row(store, run), **own) == attrs.evolve(row(store, f"{run}2"), **own)
        assert store.journal(run) == [Batch("first")]


def test_a_refusal_is_that_of_one_change(store):
    create(store, *(new(run, ME) for run in "abc"))
    appends = [Append("a", 1, 1, Batch("x")), Append("b", 2, 1, Batch("x")), Append("c", 1, 5, Batch("x"))]
    assert faults(store, *appends) == [None, LeaseLost, LeaseLost]
    assert [row(store, run).length for run in "abc"] == [2, 1, 1]


def test_of_two_batches_for_one_place_one_lands(store):
    create(store, new("a", ME))
    found = faults(store, *(Append("a", 1, 1, Batch(text)) for text in "xy"))
    assert set(found) == {None, LeaseLost}
    assert store.journal("a", 1) == [Batch("xy"[found.index(None)])]


def test_a_signal_keeps_its_wake_up(store):
    create(store, new("a", ME), new("b", ME))
    send(store, "a", "news")
    assert faults(store, *(Append(run, 1, 1, Batch("x"), waiting(7.0)) for run in "ab")) == [None, None]
    assert [row(store, run).progress.wake_at for run in "ab"] == [0, 7]
    assert [len(store.signals([run])) for run in "ba"] == [0, 1]


def test_busy_threads_never_wait_for_the_recheck(monkeypatch):
    monkeypatch.setattr(shared_commits, "_RECHECK_SECONDS", 30)
    made = []
    shared = SharedCommits(lambda changes: time.sleep(0) or made.extend(changes) or [True] * len(changes))
    with ThreadPoolExecutor(16) as threads:
        assert all(threads.map(shared.commit, range(3000), timeout=25))
    assert sorted(made) == list(range(3000))


def test_those_who_wait_share_one_call():
    calls = []
    shared = SharedCommits(lambda changes: calls.append(changes) or [each > 1 for each in changes])
    assert [each.result() for each in at_once(shared, shared.commit, [1, 2, 3])] == [False, True, True]
    assert calls == [[1, 2, 3]]


@pytest.mark.parametrize("fault", [StoreUnavailable("No answer."), KeyboardInterrupt()])
def test_an_unknown_fate_is_told_to_all(fault):
    def together(changes):
        raise fault

    shared = SharedCommits(together)
    errors = [each.exception() for each in at_once(shared, shared.commit, [1, 2, 3])]
    assert errors.count(fault) == 1
    assert all(isinstance(each, StoreUnavailable) for each in errors if each is not fault)
