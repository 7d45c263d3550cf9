"""The databases of 0.2 hold all that it can store, and each feature's runs go on where they were left."""

# ruff: noqa: F811 (The tests' parameters name imported fixtures.)

import contextlib
import json
import re
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import psycopg
import pytest

import whyflow
from tests.fixtures import (
    daemon,
    files,
    firings,
    groups,
    kinds,
    outside_events,
    people,
    projects,
    sharing,
    undos,
)
from tests.kept_databases import FIXTURES, clock, database, engine, runs_of, sent, written_by  # noqa: F401
from tests.waiting import until
from whyflow.journal.codec import event_from_json, loads
from whyflow.testing import Person

KINDS = json.loads((FIXTURES / "0.2/kinds.json").read_text())
on_both_stores = written_by("0.2")


@pytest.fixture
def soon_after(engine, clock):
    """The engine a minute after the last run began, so that no wait or event expires as the files age."""
    clock.ahead = whyflow.parse_time(runs_of(engine, "released")[-1]["created_at"]) + 60 - time.time()
    return engine


@pytest.fixture
def sent_before(database, tmp_path):
    """Gives the lines that were written before the database was kept, and that match a pattern."""
    lines = (tmp_path / "sent-before").read_text().splitlines()
    return lambda pattern: [line for line in lines if re.match(pattern, line)]


def statuses(engine, part):
    return {name: [run["status"] for run in runs_of(engine, name)] for name in part.FLOWS}


def states(engine, run):
    return [each["state"] for each in engine.effects(run)]


def undo_statuses(engine):
    names = ("undone", "undo_stuck", "undo_asked", "undo_left", "undo_killed")
    return [run["undo"]["status"] for run in runs_of(engine, *names)]


def test_no_kind_of_the_release_is_missing_from_its_list():
    today = kinds.names()
    assert all(set(KINDS[sort]) <= set(today[sort]) for sort in today)
    # Until it is released, a new kind needs a place in the parts, and the databases must be written again.
    if tuple(map(int, version("whyflow").split(".")[:2])) < (0, 2):
        assert today == KINDS


@on_both_stores
def test_every_kind_is_held_and_can_be_read(database, tmp_path):
    connect, address = (psycopg.connect, database) if database else (sqlite3.connect, tmp_path / "whyflow.db")
    with contextlib.closing(connect(address)) as connection:
        records = connection.execute("SELECT kind, value FROM records").fetchall()
        batches = connection.execute("SELECT data FROM journal").fetchall()
    records = [("".join(kind.partition(":")[:2]), value) for kind, value in records]
    events = [event for [data] in batches for event in loads(data)]
    assert {kind for kind, _ in records} == set(KINDS["records"])
    assert {event["type"] for event in events} == set(KINDS["events"])
    record_kinds, event_kinds = kinds.record_kinds(), kinds.event_kinds()
    assert all(record_kinds[kind].load(value) is not None for kind, value in records)
    assert all(type(event_from_json(event)) is event_kinds[event["type"]] for event in events)


@on_both_stores
def test_groups_go_on_from_their_items_and_rounds(soon_after, sent, sent_before):
    engine = soon_after
    assert engine.approve("last:orders").output == [3, 3]
    assert engine.resume("last:rows").status == "succeeded"
    assert sent() == ["draft b3", "close b", "mark b"]
    before = "close a,draft a1,draft a2,draft a3,draft b1,draft b2,load a,load b,mark a,open a,open b"
    assert sorted(sent_before("open|draft|close|load|mark")) == before.split(",")
    assert engine.get("last:hurried").failure["code"] == "timeout"
    assert statuses(engine, groups) == {
        "orders": ["succeeded"],
        "rows": ["succeeded"] * 2,
        "hurried": ["failed"],
    }


@on_both_stores
def test_a_verify_and_undos_go_on(soon_after, sent, sent_before):
    engine = soon_after
    assert engine.get("last:found").output == engine.resume("last:sought").output == "receipt-7"
    assert (sent_before("sought"), sent()) == (["sought pay"], [])
    cancelled = ["undone cancel car", "undone cancel room", "stuck cancel seat", "killed cancel car"]
    assert sent_before(".* cancel") == cancelled
    assert undo_statuses(engine) == ["done", "unfinished", "under_way", "done", "under_way"]
    engine.undo("last:undo_stuck", pending=True)
    assert sent() == ["stuck cancel car", "stuck cancel room"]
    for name in ("undo_asked", "undo_killed"):
        engine.resume(f"last:{name}")
    assert sent()[2:] == ["asked cancel car", "asked cancel room", "killed cancel room"]
    assert undo_statuses(engine) == ["done"] * 5
    assert statuses(engine, undos) == {name: ["succeeded"] for name in undos.FLOWS} | {"undone": ["failed"]}
    assert states(engine, "last:undo_left") == ["done"]
    assert engine.retry("last:undone").status == "succeeded"
    assert sent()[5:] == ["undone book room", "undone book car"]


@on_both_stores
def test_events_reach_the_runs_that_wait_and_early_ones_are_kept(soon_after, sent, sent_before):
    engine = soon_after
    with pytest.raises(whyflow.Invalid):
        engine.emit("paid:awaited", "no number")
    [woken] = engine.emit("paid:awaited", 20)["runs"]
    engine.resume(woken)
    assert not engine.emit("paid:received", 11)["first"]
    engine.run("shipping@1", {"order": "early"})
    [given_out] = sent_before("call https://flows.example.com/")
    assert engine.call_back(given_out.split()[1], {"rows": 5})
    assert engine.resume("last:export").output == {"rows": 5}
    assert sent() == ["ship awaited for 20", "ship early for 30"]
    old, new = (line.split()[1] for line in sent_before("rebook "))
    assert [engine.call_back(old, "late"), engine.call_back(new, "second")] == [False, True]
    assert engine.resume("last:rebooked").output == "second"
    assert {run["status"] for run in runs_of(engine, *outside_events.FLOWS)} == {"succeeded"}


@on_both_stores
def test_a_project_has_its_files_and_an_account_its_grants(soon_after, sent, sent_before):
    engine = soon_after
    engine.approve("last:restock")
    assert (sent_before("restock"), sent()) == (["restock shelves"], ["restock prod"])
    [account] = engine.accounts()
    assert (account["secrets"], account["hosts"]) == (["GUEST_*"], ["billing.example.com:443"])
    with pytest.raises(whyflow.Refused) as refused:
        engine.resume("last:confined")
    assert refused.value.code == "account_inactive"
    engine.enable_account("guests")
    Person().see_through(engine, engine.resume("last:confined"))
    assert statuses(engine, projects) == {"confined": ["succeeded"], "restock": ["succeeded"]}


@on_both_stores
def test_a_backfill_goes_on_and_deleted_runs_are_remembered(soon_after, sent):
    engine = soon_after
    times = engine.backfill_plan("daily", "2020-01-01", "2020-01-04")["times"]
    assert [each["state"] for each in times] == ["pruned", "succeeded", "under_way", "under_way"]
    engine.backfill("daily", "2020-01-02", "2020-01-04")
    assert sent() == ["report 2020-01-03", "report 2020-01-04"]
    assert firings.deliver(engine, "delivery-1")["text"].startswith("This event has already started")
    assert firings.deliver(engine, "delivery-2")["text"].startswith("An equal event started")
    assert statuses(engine, firings) == {"daily": ["succeeded"] * 3, "hooked": []}


@on_both_stores
def test_runs_keep_their_places_in_queues_and_lines(soon_after, sent, sent_before):
    engine = soon_after
    first, second, other = (run["id"] for run in runs_of(engine, "invoice"))
    assert statuses(engine, sharing)["invoice"] == ["waiting", "queued", "waiting"]
    engine.approve(other)
    assert engine.get(second).status == "queued"
    engine.approve(first)
    Person().see_through(engine, engine.resume(second))
    began = engine.now()
    engine.resume("last:rated")
    assert engine.now() - began > 1.5 * 3600
    assert sent_before("slow|bill") == ["slow: a"]
    assert sent() == ["bill bolt 3", "bill acme 1", "bill acme 2", "slow: b", "slow: c"]
    assert statuses(engine, sharing) == {"invoice": ["succeeded"] * 3, "rated": ["succeeded"]}


@on_both_stores
def test_later_steps_get_the_artifacts_and_the_workspace(soon_after, sent, sent_before):
    engine = soon_after
    assert engine.approve("last:counting").output.split() == ["0", "1", "2", "3"]
    assert engine.approve("last:garden").output == ["oak", {"seed": "oak"}]
    assert (sent_before("plant"), sent()) == (["plant oak"], [])
    assert statuses(engine, files) == {"counting": ["succeeded"], "garden": ["failed", "succeeded"]}


@on_both_stores
def test_what_people_did_still_counts(soon_after, sent, sent_before):
    engine = soon_after
    [message] = sent_before("ada: ")
    engine.decide_by_link(re.search(r"/decide/(\S+)", message)[1], "approved")
    assert engine.resume("last:voted").status == "succeeded"
    assert engine.resume("last:supplied").status == "succeeded"
    assert engine.approve("last:released").status == "succeeded"
    assert states(engine, engine.retry("last:conflict").id) == ["deduplicated"]
    assert (
        engine.once(*people.REQUEST, lambda: engine.run("requested@1").id) == engine.get("last:requested").id
    )
    assert sent() == ["voted pay", "told by hand", "released pay"]
    assert all(run["ended_at"] for run in runs_of(engine, *people.FLOWS))
    assert [engine.run(name).output for name in ("edited", "edited@2")] == ["first", "second"]
    [edit] = engine.audit(workflow="edited", by="ops", limit=1)
    assert edit["text"] == "Saved an edit of edited v1 as v2."


@on_both_stores
def test_the_next_daemon_delivers_the_alerts_and_raises_none_again(soon_after, sent):
    engine = soon_after
    assert {each["workflow"] for each in engine.undelivered()} == set(daemon.FLOWS)
    assert engine.status()["services"] == []
    with ThreadPoolExecutor() as pool:
        serving = pool.submit(engine.serve, ["idle"])
        try:
            until(
                lambda: serving.done() or (engine._services["Alerts"].looked_at and not engine.undelivered())
            )
        finally:
            engine.stop()
        serving.result()
    assert sorted(line.split()[1] for line in sent()) == ["failing", "silent"]


@on_both_stores
def test_a_consent_and_a_gate_that_0_1_stored_badly_go_on(engine, sent):
    assert engine.resume("last:queued_rerun").status == "succeeded"
    assert sent() == ["pay"]
    run = Person(answers={"q": 1}).see_through(engine, engine.get("last:gate_skipped"))
    assert (run.status, sent()) == ("succeeded", ["pay", "pay"])
