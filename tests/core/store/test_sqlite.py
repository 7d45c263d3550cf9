"""The file, its faults and its schema."""

import collections
import contextlib
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import psutil
import pytest

from whyflow.sql import SQLiteStore, schema, sqlite_file, sqlite_log, sqlite_stamp
from whyflow.sql.queries import matching
from whyflow.storage import Batch, Change, Put, RunQuery, Signal, StoreError, StoreUnavailable
from whyflow.testing.store_contract.fixtures import (
    ENDED,
    ME,
    PATIENCE,
    claim,
    create,
    ids,
    new,
    row,
    send,
    together,
    until,
    waiting,
    write,
)


@pytest.fixture
def path():
    # Not under tmp_path, which no other user can reach.
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o711)
        yield Path(folder).resolve() / "home" / "whyflow.db"


@pytest.fixture
def store(path):
    with contextlib.closing(SQLiteStore(path)) as store:
        yield store


def outsider(path):
    return contextlib.closing(sqlite3.connect(path, isolation_level=None))


PRELUDE = """
import itertools, os, resource, sys
from pathlib import Path
from whyflow.storage import *
from whyflow.sql import SQLiteStore
store = SQLiteStore(Path(sys.argv[1]))

def start(run):
    row = RunRow(run, "w", 1, "live", "manual", run, "workers", 0, Progress("running", "{}"))
    store.commit(Change(create=[NewRun(row, Batch("first"), Holder("me", 600))]))
"""


@pytest.fixture
def spawn(path):
    children = []

    def spawn(code, *arguments):
        command = [sys.executable, "-c", PRELUDE + code, path, *arguments]
        children.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        return children[-1]

    yield spawn
    for child in children:
        with child:
            child.kill()


def test_only_a_commit_makes_anything(store, path):
    end = store.watch(lambda: None)
    assert ids(store) == claim(store, due=1.0) == store.renew(ME, ["a"]) == store.signals(["a"]) == []
    assert store.delete_runs(["a"]) == 0
    end()
    assert not path.parent.exists()


def test_the_files_are_for_their_owner_only(store, path):
    umask = os.umask(0)
    try:
        create(store, new("a"))
    finally:
        os.umask(umask)
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in [path.parent, *path.parent.iterdir()]}
    assert modes == {"home": 0o700} | {f"whyflow.db{end}": 0o600 for end in ("", "-wal", "-shm", "-stamp")}


def test_commits_are_synced_to_a_write_ahead_log(store):
    settings = store.transact(
        lambda session: session.rows("SELECT * FROM pragma_journal_mode, pragma_synchronous")
    )
    assert settings == [("wal", 2)]


def test_a_plain_append_dirties_one_page(store, path):
    create(store, new("a", ME))
    log = path.with_name("whyflow.db-wal")
    before = log.stat().st_size
    write(store, "a", batch=Batch("x" * 600))
    assert log.stat().st_size - before == 24 + 4096


def test_a_process_that_commits_often_makes_room_in_the_log(store, path, tmp_path):
    log, sizes = path.with_name("whyflow.db-wal"), []
    create(store, new("a", ME))
    for _ in range(3 * sqlite_log.FEW_COMMITS):
        write(store, "a", batch=Batch("x"))
        sizes.append(log.stat().st_size)
    assert sizes[0] < sqlite_log.PAGES * 4096 < sizes[sqlite_log.FEW_COMMITS] == sizes[-1]
    # What a crash would leave: the commits from before and after the zeros are all recovered.
    for each in path, log:
        shutil.copy(each, tmp_path)
    with contextlib.closing(SQLiteStore(tmp_path / path.name)) as recovered:
        assert recovered.journal("a") == store.journal("a")
        assert len(recovered.journal("a")) == len(sizes) + 1


def test_eight_processes_and_a_reader_share_a_new_database(store, spawn):
    code = """
print(flush=True)
sys.stdin.read()
for number in range(50):
    run = f"{sys.argv[2]}-{number}"
    start(run)
    store.commit(Change(Append(run, 1, 1, Batch("x"))))
    store.commit(Change(Append(run, 1, 2, Batch("y"), Progress("succeeded", "{}", ended_at=1), release=True)))
store.close()
"""
    writers = [spawn(code, str(number)) for number in range(8)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()

    def all_done():
        ids(store, 5)
        store.close()
        return all(writer.poll() is not None for writer in writers)

    until(all_done)
    assert [writer.returncode for writer in writers] == [0] * 8
    assert [(found.progress.status, found.length) for found in store.runs(RunQuery())] == [
        ("succeeded", 3)
    ] * 400


TIGHT_LOOP = """
start(sys.argv[2])
for length in itertools.count(1):
    store.commit(Change(Append(sys.argv[2], 1, length, Batch("x"))))
    if length == 200:
        print(flush=True)
"""


def test_a_writer_gets_its_turn_among_tight_loops(store, spawn):
    hogs = [spawn(TIGHT_LOOP, name) for name in "xy"]
    for hog in hogs:
        hog.stdout.readline()
    for number in range(5):
        create(store, new(str(number)))
    assert [hog.poll() for hog in hogs] == [None, None]
    assert len(ids(store)) == 7


def test_what_a_killed_process_committed_is_kept(store, spawn):
    writer = spawn(TIGHT_LOOP, "a")
    writer.stdout.readline()
    writer.kill()
    writer.wait()
    write(store, "a", batch=Batch("last"))
    assert len(store.journal("a")) == row(store, "a").length > 201


def test_reads_and_empty_claims_go_on_during_a_write(store):
    create(store, new("a", ME))

    def read(_, store):
        return ids(store), store.signals(["a"]), claim(store, due=1.0), store.renew(ME, ["b"])

    assert store.transact(lambda session: together(read, [store])) == [(["a"], [], [], [])]


@pytest.fixture
def other(store, path, monkeypatch):
    """A second store on the file, while the first has answers in memory that time won't take from it."""
    monkeypatch.setattr(sqlite_stamp, "_TRUSTED_SECONDS", 600)
    create(store, new("a", ME), new("ahead", ME, concurrency=1), new("behind", concurrency=1))
    store.commit(Change(puts=[Put("k", "a", "old"), Put("k", "own", "old", run="ahead")]))
    write(store, "ahead", seen=["admitted"])
    assert (store.signals(["a", "behind"]), store.record("k", "a"), store.record("k", "own")) == (
        [],
        "old",
        "old",
    )
    with contextlib.closing(SQLiteStore(path)) as other:
        yield other


def test_what_has_not_changed_is_not_asked_again(store, other):
    write(other, "a", batch=Batch("x"))
    statements = []
    store.transact(lambda session: session.raw.set_trace_callback(statements.append))
    statements.clear()
    assert (store.signals(["a"]), store.record("k", "a"), statements) == ([], "old", [])


def test_signals_and_records_are_seen_as_soon_as_they_are_committed(store, other):
    def asked_after(act, *arguments, **options):
        write(store, "a", batch=Batch("x"))
        store.signals(["a"]), store.record("k", "a"), store.record("k", "own")
        act(*arguments, **options)
        return len(store.signals(["a", "behind"])), store.record("k", "a"), store.record("k", "own")

    assert asked_after(send, other, "a", "news") == (1, "old", "old")
    assert asked_after(other.commit, Change(puts=[Put("k", "a", "new")])) == (1, "new", "old")
    assert asked_after(write, other, "ahead", batch=Batch("x"), progress=ENDED) == (2, "new", "old")
    assert asked_after(other.delete_runs, ["ahead"]) == (2, "new", None)


def test_an_answer_from_the_middle_of_another_transaction_is_not_kept(store, other):
    def work(session):
        other.apply(session, Change(signals=[Signal("a", "news", Batch(""))]))
        assert store.signals(["a"]) == []

    other.transact(work)
    assert len(store.signals(["a"])) == 1


def test_commits_go_on_after_a_vacuum(store, path):
    create(store, new("a", ME))
    with outsider(path) as other:
        other.execute("VACUUM")
    write(store, "a", batch=Batch("x"))
    assert row(store, "a").length == 2


def test_a_deleted_stamp_is_made_again(store, path, monkeypatch):
    monkeypatch.setattr(sqlite_stamp, "_TRUSTED_SECONDS", 0)
    create(store, new("a", ME))
    stamp = path.with_name("whyflow.db-stamp")
    stamp.unlink()
    write(store, "a", batch=Batch("x"))
    before = stamp.read_bytes()
    send(store, "a", "news")
    assert stamp.read_bytes() != before


def test_connections_do_not_outlive_threads_or_the_store(store, path):
    def descriptors():
        return sum(file.path == str(path) for file in psutil.Process().open_files())

    create(store, new("a"))
    for _ in range(20):
        together(lambda _, store: ids(store), [store] * 6)
    store.watch(lambda: None)
    assert descriptors() <= 8
    store.close()
    assert descriptors() == 0


def test_a_watcher_that_raises_stops_no_other(store):
    store.watch(lambda: 1 / 0)
    heard = threading.Event()
    store.watch(lambda: ids(store) and heard.set())
    create(store, new("a"))
    assert heard.wait(PATIENCE)


def test_a_lock_that_is_never_freed_is_explained(store, path, monkeypatch):
    create(store, new("a"))
    monkeypatch.setattr(sqlite_file, "BUSY_SECONDS", 0.05)
    with outsider(path) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailable, match="Another process"):
            create(store, new("b"))
    create(store, new("b"))


def test_with_the_wal_reset_bug_no_commit_overlaps_another_or_its_checkpoint(store, path, monkeypatch):
    monkeypatch.setattr(sqlite_file, "_HAS_RESET_BUG", True)
    monkeypatch.setattr(sqlite_file, "BUSY_SECONDS", 0.05)
    create(store, new("a"))

    def between_commit_and_return(session):
        session.raw.commit()  # SQLite's own lock is free from here on, as it is during a checkpoint.
        with contextlib.closing(SQLiteStore(path)) as other, pytest.raises(StoreUnavailable):
            create(other, new("b"))

    store.transact(between_commit_and_return)
    create(store, new("b"))


def test_commits_reach_the_platter_on_macos_too(store):
    assert store.transact(lambda session: session.rows("PRAGMA fullfsync")) == [(1,)]


@pytest.mark.parametrize("kept", [0, 4096], ids=["header", "pages"])
def test_corruption_is_named_and_nothing_is_overwritten(store, path, kept):
    create(store, new("a"))
    store.close()
    data = path.read_bytes()
    damaged = data[:kept].ljust(len(data), b"?")
    path.write_bytes(damaged)
    for use in lambda: ids(store), lambda: create(store, new("b")), lambda: store.signals(["a"]):
        with pytest.raises(StoreError, match="is corrupt") as refusal:
            use()
        assert str(path) in refusal.value.message
    assert path.read_bytes() == damaged


def test_a_file_in_the_folders_place_is_named(store, path):
    path.parent.write_text("")
    with pytest.raises(StoreError, match="can't be opened"):
        create(store, new("a"))


def test_a_read_only_database_is_named_and_written_again_once_mended(store, path, spawn):
    create(store, new("a"))
    store.close()
    path.chmod(0o400)
    code = """
if os.geteuid() == 0:  # Root may write to any file.
    os.chown(sys.argv[1], 65534, -1)
    os.chown(os.path.dirname(sys.argv[1]), 65534, -1)
    os.seteuid(65534)
print(len(store.runs(RunQuery())))
try:
    start("b")
except StoreUnwritable as error:
    print(error)
for file in Path(sys.argv[1]).parent.iterdir():
    file.chmod(0o600)
start("b")
print(len(store.runs(RunQuery())))
"""
    before, message, after = spawn(code).stdout.read().splitlines()
    assert (before, after) == ("1", "2")
    assert "is read-only" in message


def test_a_full_disk_is_named_and_loses_nothing(store, spawn):
    code = """
start("a")
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
try:
    for length in itertools.count(1):
        store.commit(Change(Append("a", 1, length, Batch("x" * 50_000), Progress("running", "{}"))))
except StoreError as error:
    print(length, error)
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
store.commit(Change(Append("a", 1, length, Batch("there is room again"))))
"""
    length, _, message = spawn(code).stdout.read().partition(" ")
    assert "disk is full" in message
    assert store.journal("a", int(length)) == [Batch("there is room again")]


def test_a_newer_database_is_refused(store, path):
    create(store, new("a"))
    store.close()
    with outsider(path) as other:
        other.execute("PRAGMA user_version = 99")
    for use in lambda: ids(store), lambda: create(store, new("b")):
        with pytest.raises(StoreError, match=r"newer release.*version 99"):
            use()


def test_an_older_database_is_migrated_whole_or_not_at_all(store, monkeypatch):
    store.commit(Change(puts=[Put("k", "a", "old")]))
    store.close()
    step = ["UPDATE records SET value = value || ' and new'", "not SQL"]
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, step])
    with pytest.raises(StoreError):
        store.record("k", "a")
    step.pop()
    assert together(lambda _, store: store.record("k", "a"), [store] * 4) == ["old and new"] * 4


QUERIES = [
    {},
    {"statuses": ["failed"]},
    {"statuses": ["succeeded", "waiting"]},
    {"workflow": "w"},
    {"workflow": "none"},
    {"workflow": "w", "statuses": ["failed"]},
    {"workflow": "w", "statuses": ["succeeded"], "mode": "live"},
    {"workflow": "w", "key": "k"},
    {"mode": "test"},
    {"triggers": ["api", "cron"]},
    {"projects": ["p"]},
    {"prefix": "x"},
    {"tree": "x"},
    {"parent": "x"},
    {"needs_person": True},
    {"slot": "held"},
    {"ended": False},
    {"ended_before": 1.0},
    {"changed_since": 1e12},
    {"changed_since": 0.0},
    {"created_since": 1e12},
    {"created_since": 0.0},
]


def test_the_work_of_a_lookup_does_not_grow_with_the_runs_stored(store, monkeypatch):
    """Work is counted in the instructions that SQLite runs, which no load on the machine changes."""
    instructions = []
    connect = sqlite_file.SQLiteSession.__init__

    def counting(self, path):
        connect(self, path)
        self.raw.set_progress_handler(lambda: instructions.append(None), 1)

    def life(run):
        create(store, new(run, concurrency=1, workflow="v"))
        send(store, run, "k")
        assert claim(store, due=0.0, driver="workers") == [run]
        write(store, run, batch=Batch("x"))
        store.renew(ME, [run]), store.journal(run), store.signals([run]), store.next_wake()
        claim(store, due=0.0), claim(store, tree=run), claim(store, run=run)
        write(store, run, progress=ENDED, seen=["k"], release=True)
        store.commit(Change(hand_over=run))
        store.delete_runs([run])

    def cost(work, *arguments):
        instructions.clear()
        work(*arguments)
        return len(instructions)

    def costs_with(numbers):
        create(store, *(new(str(n), progress=waiting(1e6 + n) if n % 2 else ENDED) for n in numbers))
        ids(store, 1)
        return {"life": cost(life, "x")} | {str(q): cost(store.runs, RunQuery(**q), 5) for q in QUERIES}

    monkeypatch.setattr(sqlite_file.SQLiteSession, "__init__", counting)
    # With the run that `life` makes, both sizes leave as many runs unfiled.
    few, many = costs_with(range(1100)), costs_with(range(1100, 4411))
    assert {name: (few[name], many[name]) for name in few if many[name] > few[name] * 1.2} == {}


def test_runs_are_found_once_whether_or_not_they_are_filed(store):
    def check():
        for fields in [*QUERIES, {"ended_before": 60.0}, {"statuses": ["waiting"], "before": 120}]:
            query = RunQuery(**fields)
            where = matching(query)
            scan = f"SELECT id, status FROM runs NOT INDEXED WHERE {where.sql} ORDER BY number DESC"
            found = dict(store.read(scan, *where.values))
            assert ids(store, **fields) == list(found)
            assert ids(store, 70, **fields) == list(found)[:70]
            assert store.count_runs(query, "status") == collections.Counter(found.values())

    def runs(numbers):
        return [new(str(n), ME, project="p") if n % 2 else new(str(n), progress=ENDED) for n in numbers]

    create(store, *runs(range(200)))
    assert store.read("SELECT filed, count(*) FROM runs GROUP BY 1") == [(0, 56), (1, 144)]
    check()
    for run in "1", "199":
        write(store, run, batch=Batch("x"), progress=ENDED, release=True)
    assert claim(store, due=0.0, dead=[ME.id]) == [str(n) for n in range(3, 199, 2)]
    store.delete_runs([str(n) for n in range(100, 200)])
    create(store, *runs(range(200, 250)))
    check()


def test_a_short_run_writes_few_pages(store, path):
    create(store, new("a"))
    with outsider(path) as other:
        other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        create(store, new("x", ME))
        write(store, "x", batch=Batch("x"), progress=ENDED, release=True)
        [(_, pages, _)] = other.execute("PRAGMA wal_checkpoint")
    assert 0 < pages <= 6
