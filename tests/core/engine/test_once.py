"""A request with a key is carried out once, by any number of engines on one database."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import whyflow
from whyflow.engine import once

FLOW = "name: pay\nsteps:\n  - {id: pay, set: paid}\n"
# It dies between the commit that starts the run and the one that stores the answer.
DYING = """
import os, sys, whyflow
engine = whyflow.Engine(sys.argv[1], database=sys.argv[2], installed_plugins=bool(sys.argv[2]))
engine.once("k", "start", lambda: [engine.run("pay", detach=True), os._exit(9)])
"""


@pytest.fixture(params=["sqlite", "postgres"])
def engines(request, tmp_path):
    database = ""
    if request.param == "postgres":
        server = request.getfixturevalue("postgres_server")
        server.start()
        database = server.new_database()
    (tmp_path / "pay.yaml").write_text(FLOW)
    with (
        whyflow.Engine(tmp_path / "home", database=database) as first,
        whyflow.Engine(tmp_path / "home", database=database) as second,
    ):
        first.publish(first.load(tmp_path / "pay.yaml"))
        yield first, second, database


def start(engine):
    return engine.run("pay", detach=True).id


def refusal(act):
    with pytest.raises(whyflow.Refused) as caught:
        act()
    return caught.value


def test_a_second_copy_gets_the_first_answer_and_another_request_is_refused(engines):
    first, second, _ = engines
    run = first.once("k", "start", lambda: start(first))
    assert second.once("k", "start", lambda: start(second)) == run
    assert refusal(lambda: second.once("k", "other", lambda: start(second))).code == "request_conflict"
    assert [each["id"] for each in first.runs()] == [run]


def test_of_two_copies_that_race_only_one_acts(engines):
    both_began = threading.Barrier(2)

    def send(engine):
        return engine.once("k", "start", lambda: [both_began.wait(60), start(engine)][1])

    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(send, engines[:2]))
    [run] = engines[0].runs()
    assert answers == [run["id"]] * 2


def test_a_copy_that_is_refused_because_the_other_has_acted_gets_that_answer(engines):
    first, second, _ = engines
    run = first.run("pay").id

    def overtaken():
        with ThreadPoolExecutor() as pool:
            pool.submit(first.once, "k", "delete", lambda: first.delete_run(run)).result()
        return second.delete_run(run)

    assert second.once("k", "delete", overtaken) == [run]


def test_a_refusal_is_remembered_only_if_something_was_changed(engines):
    first, second, _ = engines
    assert refusal(lambda: first.once("k", "", lambda: first.get("nothing"))).code == "not_found"
    refused = refusal(lambda: first.once("k", "", lambda: [start(first), first.get("nothing")]))
    again = refusal(lambda: second.once("k", "", lambda: start(second)))
    assert (type(again), again.message, again.actions) == (whyflow.NotFound, refused.message, refused.actions)
    assert len(first.runs()) == 1


def test_a_copy_is_told_to_wait_while_the_first_is_at_work(engines, monkeypatch):
    first, second, _ = engines
    monkeypatch.setattr(once, "_WAIT_SECONDS", 0)

    def act():
        start(first)
        return refusal(lambda: second.once("k", "", lambda: start(second))).code

    assert first.once("k", "", act) == "in_progress"
    assert len(first.runs()) == 1


def test_a_death_before_the_answer_is_stored_repeats_nothing(engines):
    first, _, database = engines
    assert subprocess.run([sys.executable, "-c", DYING, first.home, database]).returncode == 9
    lost = refusal(lambda: first.once("k", "start", lambda: start(first)))
    [run] = first.runs()
    assert (lost.code, [each["run"] for each in lost.actions]) == ("answer_lost", [run["id"]])
    assert first.once("k", "start", lambda: start(first), lambda started, _: started) == [run["id"]]


def test_keys_are_forgotten_after_a_day(engines, monkeypatch):
    first, _, _ = engines
    run = first.once("k", "", lambda: start(first))
    once.forget_old_requests(first._host)
    assert first.once("k", "", lambda: start(first)) == run
    monkeypatch.setattr(once, "_KEPT_SECONDS", -1)
    once.forget_old_requests(first._host)
    assert first.once("k", "", lambda: start(first)) != run
