"""The audit record, `on_behalf_of`, and the event that a run keeps."""

import json
import random

import attrs
import pytest

import whyflow
from whyflow.access import Caller, Lens
from whyflow.engine.triggers.kept_event import LIMIT
from whyflow.engine.users import current_user
from whyflow.masking import MaskRules
from whyflow.sql import SQLiteStore

PLAIN = "name: plain\nproject: shop\nsteps: [{id: a, set: %s}]\n"
MASKED = "name: masked\nsteps: [{id: a, set: {iban: DE-0000-1111}, mask: {fields: [iban]}}]\n"
KEYED = "name: keyed\nproject: shop\nsteps: [{id: a, bash: 'true', idempotency_key: order-7}]\n"
HOOKED = """
name: hooked
inputs:
  pin: {type: string, secret: true}
  card: {type: string}
  order: {type: integer}
triggers:
  - webhook: {secret: "${{ secrets.HOOK }}"}
    inputs: %s
steps:
  - id: a
    set: 1
    mask: {fields: [card, ssn], presets: [email]}
"""
BY_NAME = """{pin: "${{ event.body.p }}", card: "${{ event.body.c }}", order: "${{ event.body.order }}"}"""


@pytest.fixture
def kit(whyflow_kit):
    return whyflow_kit


def publish(kit, text, **options):
    return kit.engine.publish(kit.engine.load(kit.write(text)), **options)


def deeds(engine, **filters):
    return [(each["by"], each["action"]) for each in reversed(engine.audit(**filters))]


def test_each_deed_is_recorded_once_and_outlives_what_it_was_done_to(kit):
    engine, me = kit.engine, current_user()
    publish(kit, PLAIN % 1, by="ann")
    publish(kit, PLAIN % 2, note="Second")
    engine.publish("plain@2")
    engine.publish("plain@1", by="bob")
    with engine.acting_as("cy"):
        engine.disable("plain")
        engine.disable("plain")
        engine.enable("plain", by="dee")
    first, _ = engine.run("plain"), kit.run(KEYED)
    engine.forget("order-7", by="eve")
    engine.delete_run(first.id)
    engine.prune(0, dry_run=True)
    engine.delete_workflow("plain")
    with pytest.raises(whyflow.NotFound):
        engine.delete_workflow("plain")
    assert engine.prune(0)["deleted"] == 1
    assert deeds(engine) == [
        *(("ann", "publish"), (me, "publish"), ("bob", "go_back"), ("cy", "disable"), ("dee", "enable")),
        *(("eve", "forget_key"), (me, "delete_run"), (me, "delete_workflow"), (me, "prune")),
    ]
    assert {each["project"] for each in engine.audit()} == {"shop"}
    assert engine.audit(by="bob")[0]["text"] == "Went back from plain v2 to v1."
    assert engine.audit(actions=["publish"])[0]["detail"] == {"version": 2, "previous": 1, "note": "Second"}
    assert deeds(engine, run=first.id[:8]) == [(me, "delete_run")]
    assert deeds(engine, workflow="keyed") == [("eve", "forget_key")]
    assert deeds(engine, projects=["other"]) == []


def test_a_deed_and_its_entry_stand_or_fall_together(kit, monkeypatch):
    engine = kit.engine
    publish(kit, PLAIN % 1)
    publish(kit, PLAIN % 2)
    run, masked = kit.run(KEYED), kit.run(MASKED)
    before, apply = (engine.workflows(), engine.audit()), SQLiteStore.apply

    def failing(store, session, change):
        apply(store, session, change)
        if any(put.kind == "audit" for put in change.puts):
            raise whyflow.StoreError("The disk is gone.")

    monkeypatch.setattr(SQLiteStore, "apply", failing)
    for deed in (
        lambda: engine.publish("plain@1"),
        lambda: engine.disable("plain"),
        lambda: engine.delete_workflow("plain"),
        lambda: engine.forget("order-7"),
        lambda: engine.delete_run(run.id),
        lambda: engine.prune(0),
        lambda: engine.report(masked.id, reveal=True),
        lambda: engine.put_record("acme", "key", 1, deed=whyflow.Deed("set_key", "Set a key.")),
    ):
        with pytest.raises(whyflow.StoreError):
            deed()
    assert (engine.workflows(), engine.audit()) == before
    assert engine.effect_with_key("order-7")["run"] == engine.get(run.id).id
    assert engine.records("acme") == {}


def test_every_way_to_reveal_is_recorded_without_the_values(kit):
    engine, run = kit.engine, kit.run(MASKED).id
    engine.report(run)
    ways = {
        "report": lambda: engine.report(run, reveal=True),
        "step": lambda: engine.step_report(run, "a", reveal=True),
        "files": lambda: engine.artifacts(run, reveal=True),
        "backtest": lambda: engine.backtest("masked@1", reveal=True),
    }
    for name, way in ways.items():
        with engine.acting_as(name):
            way()
    assert deeds(engine, workflow="masked") == [(name, "reveal") for name in ways]
    assert "DE-0000" not in json.dumps(engine.audit())


def test_entries_come_in_pages_and_between_times(tmp_path):
    class Clock(whyflow.Clock):
        moment = 1000.0

        def now(self):
            return self.moment

    with whyflow.Engine(tmp_path, clock=(clock := Clock())) as engine:
        for number in range(9):
            clock.moment = 1000.0 + number // 3
            engine.record_deed(whyflow.Deed("count", str(number)))

        def texts(**filters):
            return "".join(each["text"] for each in engine.audit(**filters))

        assert texts(limit=4) == "8765"
        assert texts(before=engine.audit(limit=4)[-1]["id"]) == "43210"
        assert texts(since=1001, until=1002) == "543"
        assert texts(since=-5, until=1e12) == "876543210"
        with pytest.raises(whyflow.Refused, match="not the id"):
            engine.audit(before="\0")


def test_on_behalf_of_reaches_children_retries_and_reruns(kit):
    engine = kit.engine
    kit.write("name: child\nsteps: [{id: a, fail: No}]\n", "child.yaml")
    workflow = engine.load(kit.write("name: top\nsteps: [{id: a, workflow: {file: child.yaml}}]\n"))
    run = engine.run(workflow, by="app", on_behalf_of="maria", key="one")
    others = [engine.get(run.summary["children"][0]), engine.retry(run.id), engine.rerun(run.id)]
    assert [each.summary["on_behalf_of"] for each in (run, *others)] == ["maria"] * 4
    assert engine.timeline(run.id)[0]["text"].endswith("by app, on behalf of maria.")
    assert engine.rerun(run.id, on_behalf_of="li").summary["on_behalf_of"] == "li"
    assert engine.run(workflow, on_behalf_of="maria", key="one").id == run.id
    with pytest.raises(whyflow.Refused, match="another on_behalf_of"):
        engine.run(workflow, on_behalf_of="li", key="one")
    for name in ("", " maria", "a\nb", "x" * 201, 7):
        with pytest.raises(whyflow.Refused, match="not a name"):
            engine.run(workflow, on_behalf_of=name)


def test_whom_a_run_is_for_may_not_approve_it_as_their_own(kit):
    engine, text = kit.engine, "name: own\nsteps: [{id: a, approval: {title: Pay, self_approval: false}}]"
    run = engine.run(engine.load(kit.write(text)), by="app", on_behalf_of="maria")
    for starter in ("maria", "app"):
        with pytest.raises(whyflow.Refused, match="start"):
            engine.approve(run.id, by=starter)
    assert engine.approve(run.id, by="li").status == "succeeded"


def fire(kit, event, inputs=BY_NAME):
    kit.write("HOOK=hook-secret-0123456789\n", ".env")
    publish(kit, HOOKED % inputs)
    firing = kit.engine.fire(kit.engine.bindings("hooked")[0], event)
    assert firing["started"], firing["text"]
    return firing["run"]


def test_a_run_keeps_its_event_and_hides_what_it_would_hide_itself(kit):
    body = {"p": "12", "c": "34", "order": 7, "ssn": "078-05-9980", "note": "From li@example.com"}
    run = fire(kit, {"body": body, "query": {"k": "hook-secret-0123456789"}})
    hidden = dict.fromkeys(("p", "c", "ssn"), "***") | {"note": "From ***"}
    assert kit.engine.report(run)["fired_by"] == {
        "event": {"body": body | hidden, "query": {"k": "***"}},
        "cut": False,
        "run": None,
        "concerns": [],
    }
    revealed = kit.engine.report(run, reveal=True)["fired_by"]["event"]
    assert revealed == {"body": body | {"p": "***"}, "query": {"k": "***"}}
    stored = b"".join(file.read_bytes() for file in kit.engine.home.rglob("*") if file.is_file())
    assert not any(text in stored for text in (b"078-05-9980", b"li@example.com", b"hook-secret-0123"))


def test_an_object_that_becomes_the_inputs_loses_only_its_hidden_fields(kit):
    run = fire(kit, {"body": {"pin": "12", "card": "34", "order": 7}}, '"${{ event.body }}"')
    assert kit.engine.report(run)["fired_by"]["event"] == {"body": {"pin": "***", "card": "***", "order": 7}}


def test_a_large_event_is_cut_after_it_is_redacted(kit):
    large = {"text": "hook-secret-0123456789 " * 40_000, "rows": list(range(50_000))}
    run = fire(kit, {"body": {**large, "p": "12", "c": "34", "order": 7}})
    report = kit.engine.report(run, reveal=True)
    kept = whyflow.json_text(report["fired_by"]["event"])
    assert report["fired_by"]["cut"] and LIMIT / 8 < len(kept) <= LIMIT and "hook" not in kept
    assert report["fired_by"]["event"]["body"]["order"] == report["inputs"]["order"] == 7


def test_a_run_starts_even_if_its_event_cannot_be_kept(kit):
    engine, text = kit.engine, "name: timed\ntriggers: [{every: 1h}]\nsteps: [{id: a, set: 1}]"
    workflow = engine.load(kit.write(text))
    # A pattern that an earlier release accepted.
    step = attrs.evolve(workflow.steps[0], mask=MaskRules(patterns=(r"(?<=pin )\d+",)))
    for version, event in ((workflow, {"ids": {1}}), (attrs.evolve(workflow, steps=(step,)), "pin 1234")):
        engine.publish(version)
        run = engine.fire(engine.bindings("timed")[0], event)["run"]
        assert engine.report(run)["fired_by"]["event"] == "***"


def test_the_news_of_another_run_is_for_admins_who_may_see_that_run(kit):
    engine = kit.engine
    publish(
        kit, "name: watch\nproject: ops\ntriggers: [{on_run: {workflow: broken}}]\nsteps: [{id: a, set: 1}]"
    )
    [binding] = engine.bindings("watch")
    engine.fire_for_runs(binding, "broken".__eq__, ["failed"])
    failed = kit.run("name: broken\nproject: ops\nsteps: [{id: a, fail: Out of paper}]")
    engine.fire_for_runs(binding, "broken".__eq__, ["failed"])
    report = engine.report("last:watch")

    def seen(role, *projects):
        return Lens(engine, Caller("x", role, projects or None)).show(whyflow.reports.RunReport, report)

    assert report["fired_by"]["run"] == failed.id
    assert "Out of paper" in json.dumps(seen("admin", "ops")["fired_by"]["event"])
    assert seen("operator")["fired_by"]["event"] is None
    assert failed.id not in json.dumps(seen("admin", "shop")["fired_by"])
    assert engine.report(failed.id)["fired_by"] is None


@pytest.mark.parametrize("seed", range(30))
def test_a_shortened_value_fits_and_is_untouched_if_it_did(seed):
    chance = random.Random(seed)

    def value(depth):
        width = chance.choice([0, 1, 3, 120 if depth < 2 else 4])
        kind = chance.randrange(4 if depth else 2)
        if kind < 2:
            return ['é"\n' * chance.choice([1, 400]), chance.random()][kind]
        items = [value(depth - 1) for _ in range(width)]
        return items if kind == 2 else {f"key{at}": each for at, each in enumerate(items)}

    given = {"a": value(4), "b": value(3)}
    for size in (20, 500, 20_000):
        short = whyflow.shorten(given, size)
        text = whyflow.json_text(short)
        assert len(text) <= size
        assert short is given if len(whyflow.json_text(given)) <= size else "…" in text
