"""What an earlier release stored opens whole, and its runs go on."""

# ruff: noqa: F811 (The tests' parameters name imported fixtures.)

import time
from collections import Counter

import pytest

import whyflow
from tests.fixtures import features, ledger, statuses
from tests.fixtures.make_release import parts_of
from tests.fixtures.surroundings import servers
from tests.kept_databases import STORED, clock, database, engine, name_of, runs_of, sent, written_by  # noqa: F401
from tests.report_types import all_faults
from whyflow.testing import Person
from whyflow_web.tokens import Tokens

RICH_OUTPUT = ["sealed-value", ["1", "2"], [1, 2]]


def test_both_databases_are_kept():
    assert {path.name for path in STORED} == {"sqlite.db.gz", "postgres.sql.gz"}


@pytest.fixture(params=STORED, ids=name_of)
def kept(request):
    return request.param


def only(engine, **filters):
    [run] = engine.runs(workflow="rich", mode="live", **filters)
    return run["id"]


def outline(engine, workflow):
    """Each run in a few words: its status, which of them it repeats, and the states of its writes."""
    runs = runs_of(engine, workflow)
    places = {run["id"]: place for place, run in enumerate(runs, 1)}

    def words(run):
        origin = run["origin"] and f"{run['origin']['kind']} of {places.get(run['origin']['run'], 'none')}"
        return [run["status"], origin, *(each["state"] for each in engine.effects(run["id"]))]

    return [", ".join(filter(None, words(run))) for run in runs]


def test_every_run_can_be_read(engine, kept):
    assert Counter(run["status"] for run in runs_of(engine, *statuses.FLOWS)) == {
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
    every = runs_of(engine, *(name for part in parts_of(kept.parent.name) for name in part.FLOWS))
    assert engine.count_runs() == Counter(run["status"] for run in every)
    for run in every:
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
    unfinished = [run["id"] for run in runs_of(engine, *statuses.FLOWS) if run["ended_at"] is None]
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


def test_an_old_rejection_is_still_told_as_one(engine):
    rejected = only(engine, statuses=["rejected"])
    report = engine.report(rejected)
    assert "was rejected" in report["why"]
    assert report["failure"]["command"] == f"whyflow retry {rejected}"


def test_an_agent_goes_on_after_approval(engine):
    [wait] = engine.get("last:agent").waiting
    assert wait["kind"] == "approval"
    with servers() as (model, desk):
        model.plays("Closed.")
        assert engine.approve("last:agent").output == "Closed."
    assert desk.seen == ["POST /tickets/17/close"]
    [request] = model.seen
    assert request.turn == 3 and "Printer on fire" in request.results[0]
    assert [call["tool"] for call in engine.calls("last:agent")] == ["read", "close"]


def test_calls_are_listed(engine):
    listed = engine.calls()
    assert [(call["workflow"], call["method"], call["status"]) for call in listed] == [
        ("calls", "GET", 404),
        ("calls", "POST", 200),
        ("calls", "GET", 200),
        ("agent", "GET", 200),
    ]
    assert engine.calls(failed=True) == listed[:1]
    assert engine.calls(projects=["desk"]) == listed[3:]
    assert engine.call(listed[1]["id"])["request"] == {"note": "Mended."}


def test_tokens_still_authenticate(engine):
    tokens = Tokens(engine)
    deploy, support, revoked = (tokens.bearer(features.token(name)) for name in features.TOKENS)
    assert (deploy.name, deploy.role, deploy.projects) == ("deploy", "admin", None)
    assert (support.name, support.role, support.projects) == ("support", "operator", ("desk",))
    assert revoked is None


def test_a_schedule_goes_on_from_its_cursor(engine, clock):
    [trigger] = engine.triggers("hourly")
    assert [each["reason"] for each in trigger["firings"]] == [None, "missed"]
    last = whyflow.parse_time(trigger["firings"][0]["scheduled_for"])
    clock.ahead = last + 3601 - time.time()
    features.watcher(engine, "hourly").look()
    slots = [whyflow.parse_time(run["scheduled_for"]) for run in runs_of(engine, "hourly")]
    assert slots == [last, last + 3600]
    # Without its cursor it would record the earlier times as missed once more.
    assert engine.triggers("hourly")[0]["firings"][1:] == trigger["firings"]


def test_other_triggers_remember_what_they_dealt_with(engine):
    inbox, follower = (features.watcher(engine, name) for name in ("inbox", "follower"))
    assert list(engine.cursor(inbox.binding).value["files"]) == ["inbox/first.csv"]
    assert engine.cursor(follower.binding).value is not None
    follower.look()
    for name in ("inbox", "follower"):
        [run], [trigger] = runs_of(engine, name), engine.triggers(name)
        assert [each["run"] for each in trigger["firings"]] == [run["id"]]


def test_sealed_values_reach_a_later_step(engine, sent):
    assert outline(engine, "sealed") == ["failed", "waiting, retry of 1"]
    assert engine.approve("last:sealed").status == "succeeded"
    assert sent() == [f"{features.ADDRESS} {features.PIN}"]
    shown = str(engine.report("last:sealed"))
    assert features.ADDRESS not in shown and features.PIN not in shown


def test_a_retry_is_linked_to_its_origin(engine):
    assert outline(engine, "retried") == ["failed, done", "succeeded, retry of 1"]
    origin, retry = (run["id"] for run in runs_of(engine, "retried"))
    assert engine.report(origin)["retries"] == [retry]


def test_runs_keep_their_origins_and_writes(engine):
    assert {name: outline(engine, name) for name in ledger.FLOWS} == {
        "retry_and_rerun": ["failed, done", "failed, retry of 1", "failed, rerun of 1, done"],
        "rerun_twice": ["succeeded, done", "succeeded, rerun of 1, done", "succeeded, rerun of 2, done"],
        "family": ["failed", "failed, retry of 1"],
        "family_round": ["succeeded, done", "succeeded, done"],
        "family_child": ["succeeded, done", "failed, done", "failed, retry of 2"],
        "family_grandchild": ["succeeded, done", "failed, done", "failed, retry of 2"],
        "rounds": ["failed"],
        "rounds_child": ["succeeded, done", "failed, done"],
        "alone": ["failed"],
        "alone_child": ["failed, done", "succeeded, retry of 1, done"],
        "queued_retry": ["failed", "queued, retry of 1"],
        "queued_retry_child": ["failed, done"],
        "queued_rerun": ["succeeded, done", "queued, rerun of 1"],
        "origin_deleted": ["failed, retry of none"],
        "doubt_ended": ["failed, in_doubt"],
        "doubt_settled": ["failed, done"],
        "doubt_passed": ["waiting, in_doubt"],
        "key_hidden": ["succeeded, done"],
        "key_integer": ["succeeded, done"],
        "key_float": ["succeeded, done"],
        "key_doubt": ["failed, in_doubt"],
        "run_key": ["succeeded, done"],
        "gate_skipped": ["waiting"],
    }


@written_by("0.1")
def test_a_gate_that_was_skipped_unasked_is_still_told_so(engine):
    assert engine.step_report("last:gate_skipped", "ok")["skip"]["reason"] == "upstream_skipped"
    assert [wait["step"] for wait in engine.get("last:gate_skipped").waiting] == ["q"]


def test_a_retry_sends_only_what_is_left(engine, sent):
    assert engine.retry(runs_of(engine, "retry_and_rerun")[1]["id"]).status == "succeeded"
    assert engine.retry("last:family").status == "succeeded"
    assert sent() == ["after", "child c", "grandchild c"]


def test_unfinished_runs_repeat_no_write(engine, sent):
    assert engine.resume("last:queued_retry").status == "succeeded"
    assert engine.approve("last:doubt_passed", "ok").status == "succeeded"
    assert sent() == ["after", "after"]
    assert [each["state"] for each in engine.effects("last:doubt_passed")] == ["in_doubt", "done"]


def test_a_write_is_not_repeated_without_consent(engine, sent):
    for repeat, name in [(engine.rerun, "rerun_twice"), (engine.retry, "doubt_ended")]:
        with pytest.raises(whyflow.Refused) as refused:
            repeat(f"last:{name}")
        assert refused.value.code == "needs_consent"
    assert sent() == []


def test_business_keys_deduplicate(engine, sent, kept):
    for name, inputs, key, shown in [
        ("key_hidden", {}, "hidden:1", "***"),
        ("key_integer", {"n": 17}, "integer:17", "receipt-0042"),
        ("key_float", {"n": 17.0}, "float:17.0" if kept.parent.name == "0.1" else "float:17", "receipt-0042"),
    ]:
        assert engine.effect_with_key(key)["run"] == engine.get(f"last:{name}").id
        run = engine.run(f"{name}@1", inputs)
        assert [each["state"] for each in engine.effects(run.id)] == ["deduplicated"]
        assert engine.report(run.id)["output"] == shown
        assert engine.report(run.id, reveal=True)["output"] == "receipt-0042"
    assert sent() == []


def test_a_key_in_doubt_holds_up_the_next_run_until_it_is_settled(engine, sent):
    old = engine.get("last:key_doubt").id
    assert old in [each["run"] for each in engine.pending()]
    new = engine.run("key_doubt@1")
    assert new.status == "waiting"
    engine.resolve(old, choice="done")
    assert engine.resume(new.id).status == "succeeded"
    assert sent() == []


def test_a_run_key_gives_the_run_that_it_started(engine, sent):
    old = engine.get("last:run_key").id
    assert engine.run("run_key@1", {"n": 1}, key="order-1").id == old
    assert sent() == []


def test_old_runs_are_related_to_their_reruns_and_children(engine, sent):
    first, *later = (run["id"] for run in runs_of(engine, "rerun_twice"))
    assert [each["run"] for each in engine.rerun_plan(first)["writes"]] == [first, *later]
    assert engine.rerun_plan("last:family")["write_count"] == 6
    assert engine.retry("last:alone").status == "succeeded"
    assert {each["state"] for each in engine.retry_plan("last:origin_deleted")["writes"]} == {"unknown"}
    assert sent() == []


@written_by("0.1")
def test_an_old_consent_names_no_write_so_the_repeat_waits(engine, sent):
    [wait] = engine.resume("last:queued_rerun").waiting
    assert (wait["reason"], sent()) == ("repeat", [])


def test_old_doubts_are_pending_and_settled_ones_are_reused(engine, sent):
    doubts = {each["workflow"] for each in engine.pending() if each["doubt"]}
    assert doubts == {"doubt", "doubt_ended", "doubt_passed", "key_doubt"}
    assert engine.prune(0, dry_run=True)["kept"]["has a write in doubt"] == 2
    assert (engine.retry("last:doubt_settled").status, sent()) == ("succeeded", ["after"])


@written_by("0.1")
def test_a_gate_that_was_skipped_unasked_is_closed_and_a_retry_asks(engine, sent):
    run = engine.answer("last:gate_skipped", value=1)
    assert (engine.step_report(run.id, "pay")["skip"]["reason"], sent()) == ("not_approved", [])
    assert [wait["kind"] for wait in engine.retry(run.id).waiting] == ["approval"]


# It is slow on PostgreSQL, where only a migration could make a difference to the reports.
@pytest.mark.parametrize("kept", [each for each in STORED if name_of(each) != "0.2-postgres"], ids=name_of)
def test_every_report_has_the_fields_of_today(engine):
    assert all_faults(engine) == []
