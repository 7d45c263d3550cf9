"""A run that is followed from its start is stored by its first step's commit."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import attrs
import pytest

from tests.core.engine.test_outages import open_store
from tests.core.engine.test_sharing import Api, flow, one
from tests.core.engine.test_slow_plugins import Stuck, plugin
from tests.waiting import until
from whyflow.runtime.errors import CannotContinue
from whyflow.runtime.runs import recovery
from whyflow.storage import Holder, LeaseLost, RunQuery, StoreUnavailable, StoreUnwritable

STEPS = "steps: [{id: a, act: a}, {id: b, look: b}]"


@attrs.define
class Watched:
    """A store that lists the events of each commit, and can fail before or after one that creates a run."""

    store: object
    commits: list = attrs.Factory(list)
    before: Exception | None = None
    after: Exception | None = None
    on_commit: object = None

    def __getattr__(self, name):
        return getattr(self.store, name)

    def commit(self, change):
        if change.create and self.before:
            raise self.before
        if self.on_commit:
            self.on_commit(change)
        self.store.commit(change)
        batches = [each.batch for each in (*change.create, change.append) if each and each.batch]
        self.commits += [[event["type"] for event in json.loads(each.data)] for each in batches]
        if change.create and self.after:
            raise self.after


@pytest.fixture
def store(bench):
    with contextlib.closing(open_store(bench)) as opened:
        bench.open(database=(watched := Watched(opened)))
        yield watched


def test_a_run_costs_a_commit_for_each_step_and_one_more(bench, store, monkeypatch):
    monkeypatch.setattr("whyflow.runtime.runs.errands._LOAN_SECONDS", 60)
    assert bench.run(STEPS).status == "succeeded"
    first, _, _ = store.commits
    assert first == ["run_created", "run_started", "step_started", "attempt_started", "effect_started"]


def test_whoever_is_given_its_id_finds_it(bench, store):
    found = []
    bench.run(STEPS, on_start=lambda run: found.append(bench.engine.get(run).status))
    assert found == ["running"]


@pytest.mark.parametrize("fault", [StoreUnavailable("It is away."), StoreUnwritable("It is full.")])
def test_a_fault_of_that_commit_is_told_at_once_and_nothing_is_done(bench, store, fault):
    store.before = fault
    with pytest.raises(type(fault)):
        bench.run(STEPS)
    assert (bench.world.acts, bench.engine.runs()) == ([], [])


def test_its_lost_reply_starts_no_second_run(bench, store):
    store.after = StoreUnavailable("The reply was lost.")
    assert bench.run(STEPS).status == "succeeded"
    assert (bench.world.acts, len(bench.engine.runs())) == (["a", "b"], 1)


@pytest.mark.parametrize(
    "text", ["steps: [{id: a, act: a, idempotency_key: once}]", flow("at_once: 1", [one("a")])]
)
def test_it_is_stored_before_any_record_names_it(bench, store, text):
    def count_runs(change):
        if change.puts:
            stored.append(len(store.runs(RunQuery())))

    bench.open(Api(), database=store)
    workflow, stored = bench.load(text), []
    bench.engine.publish(workflow)
    store.on_commit = count_runs
    run = bench.engine.run(workflow)
    assert (run.status, set(stored)) == ("succeeded", {1})
    assert [each for commit in store.commits for each in commit].count("run_created") == 1


def test_a_first_step_that_is_slow_to_prepare_does_not_hide_it(bench):
    stuck = Stuck()
    bench.open(plugin(idempotency_key=lambda: stuck()))
    workflow = bench.load(STEPS)
    with ThreadPoolExecutor() as threads:
        followed = threads.submit(bench.engine.run, workflow)
        try:
            assert stuck.entered.wait(30)
            until(bench.engine.runs)
        finally:
            stuck.released.set()
    assert followed.result().status == "succeeded"


def test_a_start_that_is_not_stored_gives_its_place_on_a_connection_back(bench, store):
    def refuse(change):
        if change.append and change.append.batch:
            raise StoreUnwritable("The disk is full.")

    bench.open(api := Api(), database=store)
    store.on_commit = refuse
    with pytest.raises(StoreUnwritable):
        bench.run(flow("at_once: 1", [one("lost")]))
    store.on_commit = None
    assert (bench.run(flow("at_once: 1", [one("next")])).status, api.calls) == ("succeeded", ["next"])
    assert not any("step_parked" in commit for commit in store.commits)


def test_a_run_that_is_deleted_under_its_writer_is_not_stored_again(bench):
    run, host = bench.run(STEPS), bench.engine._host
    [row] = host.store.runs(RunQuery(ids=[run.id]))
    bench.engine.delete_run(run.id)
    writer = recovery.blind_writer(host, row, Holder("late", 30))
    with pytest.raises(LeaseLost):
        recovery.leave(writer, CannotContinue("Its journal is gone."))
    assert bench.engine.runs() == []
