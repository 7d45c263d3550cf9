"""What an earlier release stored opens whole, and its runs go on."""

import gzip
from pathlib import Path

import psycopg
import pytest

import whyflow
from tests.fixtures.make_release import KEY
from whyflow.testing import FakeClock, Person

STORED = sorted((Path(__file__).parent / "fixtures").glob("*/*.gz"))
RICH_OUTPUT = ["sealed-value", ["1", "2"], [1, 2]]


def test_both_databases_are_kept():
    assert {path.name for path in STORED} == {"sqlite.db.gz", "postgres.sql.gz"}


@pytest.fixture(params=STORED, ids=lambda path: f"{path.parent.name}-{path.name.partition('.')[0]}")
def engine(request, tmp_path, monkeypatch):
    monkeypatch.setenv("WHYFLOW_KEY", KEY)
    content, url = gzip.decompress(request.param.read_bytes()), ""
    if request.param.name.startswith("sqlite"):
        (tmp_path / "whyflow.db").write_bytes(content)
    else:
        with psycopg.connect(url := request.getfixturevalue("postgres_url")) as connection:
            connection.execute(content)
    with whyflow.Engine(tmp_path, database=url, clock=FakeClock()) as engine:
        yield engine


def only(engine, **filters):
    [run] = engine.runs(workflow="rich", mode="live", **filters)
    return run["id"]


def test_every_run_can_be_read(engine):
    assert engine.count_runs() == {
        "succeeded": 2,
        "failed": 1,
        "rejected": 1,
        "cancelled": 1,
        "expired": 1,
        "waiting": 6,
        "queued": 1,
        "held": 1,
        "interrupted": 2,
    }
    for run in engine.runs():
        # Revealing reads strictly, so nothing that can't be understood is passed over.
        assert engine.report(run["id"], reveal=True)["status"] == run["status"]
        assert engine.timeline(run["id"]) and engine.why(run["id"])
    good = only(engine, statuses=["succeeded"])
    assert engine.report(good)["output"][0] == "***"
    assert engine.report(good, reveal=True)["output"] == RICH_OUTPUT
    assert engine.step_report(good, "ok")["output"]["comment"] == "Fine."
    assert engine.step_report(good, "big")["skip"]["reason"] == "condition_false"
    assert engine.effect_with_key("pay:1")["run"] == good
    assert [each["kind"] for each in engine.triggers("rich")] == ["cron"]


def test_every_unfinished_run_goes_on_to_its_end(engine):
    person = Person(answers={"q": 7}, checks=lambda wait: whyflow.Reconciled(True))
    waiting = only(engine, statuses=["waiting"])
    unfinished = [run["id"] for run in reversed(engine.runs()) if run["ended_at"] is None]
    assert {person.see_through(engine, engine.resume(run)).status for run in unfinished} == {"succeeded"}
    assert engine.report(waiting, reveal=True)["output"] == RICH_OUTPUT
    assert engine.get("last:parent").output == 7
    assert [each["state"] for each in engine.effects("last:killed")] == ["done"]


def test_old_runs_can_be_retried_and_old_versions_started(engine):
    rejected = only(engine, statuses=["rejected"])
    assert engine.retry_plan(rejected)["runs"] == ["ok", "share", "tidy"]
    retried = Person().see_through(engine, engine.retry(rejected))
    assert engine.report(retried.id, reveal=True)["output"] == RICH_OUTPUT
    assert engine.effects(engine.run("rich").id)[-1]["state"] == "deduplicated"
