"""`receive` and `emit`: an event is a fact under a key, and no wait misses it."""

import threading

import pytest

import whyflow
from tests.core.engine.bench import Nodes
from tests.waiting import until
from whyflow.runtime import outside_events, records
from whyflow.runtime.attempts import execution
from whyflow.runtime.attempts.attempt import Suspend
from whyflow.runtime.runs.signals import take_signals
from whyflow.testing import Person

PAID = """
steps:
  - {id: paid, receive: "paid:1"}
output: ${{ steps.paid.output }}
"""
STRICT = """
steps:
  - id: paid
    receive: {key: "paid:1", schema: {type: object, required: [amount]}}
output: ${{ steps.paid.output }}
"""


def stored(bench):
    return "".join(
        text for kind in ("event", "event-data") for _, text in bench.engine._host.store.records(kind)
    )


def test_a_wait_says_what_it_is_for_and_ends_with_the_event(bench):
    run = bench.run(PAID)
    [wait] = run.waiting
    assert (run.status, run.stall.reason, wait["kind"], wait["event"]) == (
        "waiting",
        "event",
        "event",
        "paid:1",
    )
    assert whyflow.parse_time(wait["expires_at"]) == pytest.approx(bench.clock.now() + 7 * 86400, abs=60)
    why = bench.engine.why(run.id)
    assert any("paid waits for the event paid:1, until" in each for each in why["lines"])
    assert why["commands"] == ["whyflow emit paid:1 --data JSON"]
    assert bench.engine.pending() == []

    sent = bench.engine.emit("paid:1", {"amount": 5}, by="ada")
    assert (sent["first"], sent["runs"], sent["commands"]) == (True, [run.id], [f"whyflow resume {run.id}"])
    assert [each["kind"] for each in bench.engine.pending()] == ["interrupted"]
    assert bench.engine.follow(run.id).output == {"amount": 5}
    assert any("received its event, which ada sent" in each["text"] for each in bench.engine.timeline(run.id))
    [entry] = bench.engine.audit(actions=["emit"])
    assert (entry["by"], entry["text"]) == ("ada", "Sent the event paid:1.")


def test_the_first_event_counts_for_every_receive_also_a_later_one(bench):
    early = [bench.run(PAID) for _ in range(2)]
    bench.engine.emit("paid:1", "the first one")
    second = bench.engine.emit("paid:1", "the second", by="bob")
    assert (second["first"], second["runs"]) == (False, []) and second["by"] != "bob"
    runs = [*(bench.engine.follow(each.id) for each in early), bench.run(PAID)]
    assert [each.output for each in runs] == ["the first one"] * 3
    assert len(bench.engine.audit(actions=["emit"])) == 1
    assert "the first one" not in stored(bench)


def test_an_event_stays_in_its_project(bench):
    bench.engine.emit("paid:1", "nobody's")
    bench.engine.emit("paid:1", "the other's", project="other")
    run = bench.run("project: shop\n" + PAID)
    assert run.summary["commands"] == ["whyflow emit paid:1 --project shop --data JSON"]
    bench.engine.emit("paid:1", "ours", project="shop")
    assert bench.engine.follow(run.id).output == "ours"


def test_an_event_is_kept_for_30_days(bench):
    bench.engine.emit("paid:1", "old")
    bench.clock.advance("29d")
    outside_events.forget_old(bench.engine._host)
    assert bench.run(PAID).output == "old"
    bench.clock.advance("2d")
    run = bench.run(PAID)
    outside_events.forget_old(bench.engine._host)
    assert run.status == "waiting" and bench.engine.emit("paid:1", "new")["runs"] == [run.id]
    assert bench.engine.follow(run.id).output == "new"
    bench.clock.advance("31d")
    outside_events.forget_old(bench.engine._host)
    assert stored(bench) == ""


def test_what_counts_is_whether_the_event_came_in_time(bench):
    text = 'steps: [{id: paid, receive: {key: "paid:1", expires: EXPIRES}}]\noutput: ${{ steps.paid.output }}'
    short, long = (bench.run(text.replace("EXPIRES", each), name=f"in{each}") for each in ("1h", "3h"))
    bench.clock.advance("2h")
    assert bench.engine.emit("paid:1", "late")["runs"] == [long.id]
    bench.clock.advance("2h")
    assert bench.engine.follow(long.id).output == "late"
    failure = bench.engine.follow(short.id).summary["failure"]
    assert (failure["code"], failure["cause"]) == (
        "event_expired",
        "The event paid:1 did not come within 1h.",
    )
    assert bench.engine.retry(short.id).output == "late"


def test_an_event_that_does_not_fit_is_refused_and_the_wait_goes_on(bench):
    run = bench.run(STRICT)
    with pytest.raises(whyflow.Invalid, match="amount"):
        bench.engine.emit("paid:1", {"sum": 5})
    sender = bench.run('- {id: tell, emit: {key: "paid:1", data: 5}}', name="sender")
    assert sender.summary["failure"]["code"] == "event_invalid" and bench.ledger(sender) == [
        ("tell", "failed")
    ]
    assert bench.engine.emit("paid:1", {"amount": 5})["first"]
    assert bench.engine.follow(run.id).output == {"amount": 5}


def test_an_early_event_that_does_not_fit_fails_the_step(bench):
    bench.engine.cancel(bench.run(STRICT).id)
    bench.engine.emit("paid:1", {"sum": 5})
    failure = bench.run(STRICT).summary["failure"]
    assert failure["code"] == "event_invalid" and "amount" in failure["cause"]


def test_an_event_that_comes_as_the_wait_enters_itself_is_found(bench, monkeypatch):
    store, sender = bench.engine._host.store, whyflow.Engine(bench.home, database=bench.database)
    bench.engines.append(sender)
    commit = store.commit

    def overtaken(change):
        if any(put.kind == "event" for put in change.puts):
            assert sender.emit("paid:1", "just in time")["runs"] == []
        commit(change)

    monkeypatch.setattr(store, "commit", overtaken)
    assert bench.run(PAID).output == "just in time"


@pytest.mark.parametrize("others", [0, 1])
def test_a_wait_that_begins_as_the_event_is_stored_is_woken(bench, monkeypatch, others):
    runs, sender = (
        [bench.run(PAID) for _ in range(others)],
        whyflow.Engine(bench.home, database=bench.database),
    )
    bench.engines.append(sender)
    commit = sender._host.store.commit

    def overtaken(change):
        if len(runs) == others:
            runs.append(bench.run(PAID))
        commit(change)

    monkeypatch.setattr(sender._host.store, "commit", overtaken)
    assert sorted(sender.emit("paid:1", "news")["runs"]) == sorted(each.id for each in runs)
    assert {bench.engine.follow(each.id).output for each in runs} == {"news"}


def test_a_signal_that_overtakes_the_attempt_on_its_way_to_wait_is_not_lost(bench, monkeypatch):
    execute = execution.execute

    def overtaken(attempt):
        if isinstance(result := execute(attempt), Suspend):
            bench.engine.emit("paid:1", "quick")
        return result

    conclude = execution.conclude

    def after_the_signal(attempt, result):
        take_signals(attempt.writer)
        conclude(attempt, result)

    monkeypatch.setattr(execution, "execute", overtaken)
    monkeypatch.setattr(execution, "conclude", after_the_signal)
    assert bench.run(PAID).output == "quick"


def test_two_workers_miss_none_of_the_events_that_race_their_waits(bench):
    text = """
    inputs: {n: {type: integer}}
    steps:
      - {id: own, receive: "own:${{ inputs.n }}"}
      - {id: shared, receive: shared, needs: []}
    output: ${{ steps.own.output }}
    """
    workflow, ids = bench.load(text), []
    with bench.worker(), bench.worker() as other:
        for n in range(16):
            sender = threading.Thread(target=other.emit, args=(f"own:{n}", n))
            ids.append(bench.engine.run(workflow, {"n": n}, detach=True).id)
            sender.start()
            if n == 8:
                bench.engine.emit("shared")
            sender.join()
        until(lambda: all(bench.engine.get(id).ended for id in ids))
    assert [bench.engine.get(id).output for id in ids] == list(range(16))


def test_each_item_and_round_waits_for_its_own_key(bench):
    run = bench.run("""
    steps:
      - id: pages
        for_each: [a, b]
        parallel: 2
        receive: "${{ item }}:${{ not_null(previous.next, 'first') }}"
        repeat: {until: output.next == null, collect: "[output.n]"}
    output: ${{ steps.pages.output }}
    """)
    assert sorted(each["event"] for each in run.waiting) == ["a:first", "b:first"]
    for key, data in {"a:x": {"n": 2}, "a:first": {"n": 1, "next": "x"}, "b:first": {"n": 3}}.items():
        bench.engine.emit(key, {"next": None} | data)
    assert bench.engine.follow(run.id).output == [[1, 2], [3]]


def test_a_cancel_ends_the_wait_and_a_later_event_finds_nobody(bench):
    run = bench.engine.cancel(bench.run(PAID).id)
    assert (run.status, bench.statuses(run)) == ("cancelled", {"paid": "stopped"})
    assert bench.engine.emit("paid:1")["runs"] == []
    bench.engine.delete_run(run.id)
    id = outside_events.event_id(None, "paid:1")
    assert records.EVENT_WAITERS.of(id).items(bench.engine._host.store) == []


def test_an_emit_step_passes_data_on_and_what_was_hidden_stays_so(bench, monkeypatch):
    monkeypatch.setenv("PASSPHRASE", "correct-horse-staple")
    sender = """
    steps:
      - {id: pin, set: 4711, mask: true}
      - id: tell
        emit:
          key: paid:1
          data: {pin: "${{ steps.pin.output }}", phrase: "${{ secrets.PASSPHRASE }}", n: 1}
    output: ${{ steps.tell.output }}
    """
    assert [bench.run(sender, name="sender").output for _ in range(2)] == [{"first": True}, {"first": False}]
    monkeypatch.delenv("PASSPHRASE")
    run = bench.run(
        PAID.replace("output:", "  - {id: use, act: {name: '${{ steps.paid.output.phrase }}'}}\noutput:")
    )
    assert (run.output, bench.world.acts) == (
        {"pin": "***", "phrase": "***", "n": 1},
        ["correct-horse-staple"],
    )
    assert bench.engine.report(run.id, reveal=True)["output"] == {"pin": 4711, "phrase": "***", "n": 1}


def test_a_hidden_key_and_masked_data_are_not_shown(bench):
    run = bench.run("""
    steps:
      - {id: pin, set: "4711", mask: true}
      - {id: paid, receive: "pin:${{ steps.pin.output }}", mask: {fields: [iban]}}
    output: ${{ steps.paid.output }}
    """)
    assert (run.waiting[0]["event"], run.summary["actions"]) == ("pin:***", [])
    bench.engine.emit("pin:4711", {"iban": "DE02120300000000202051"})
    assert bench.engine.follow(run.id).output == {"iban": "***"}
    told = whyflow.to_text([bench.engine.timeline(run.id), bench.engine.report(run.id)])
    assert "pin:4711" not in told and "DE0212" not in told


def test_a_test_run_neither_waits_nor_sends(bench):
    text = """
    steps:
      - {id: tell, emit: "paid:1"}
      - {id: paid, receive: "paid:1", mock: {amount: 3}}
      - {id: other, receive: "paid:2"}
    output: ["${{ steps.tell.output }}", "${{ steps.paid.output }}", "${{ steps.other.output }}"]
    """
    assert bench.run(text, test=True).output == [{"first": True}, {"amount": 3}, None]
    assert stored(bench) == ""


@pytest.mark.parametrize("key", [None, "", " "])
def test_a_key_that_comes_out_empty_fails_the_step(bench, key):
    run = bench.run('inputs: {key: {}}\nsteps: [{id: paid, receive: "${{ inputs.key }}"}]', {"key": key})
    assert run.summary["failure"]["code"] == "config_invalid"


def test_data_that_cannot_be_kept_is_refused(bench):
    for key, data, words in [
        ("", 1, "empty"),
        ("k", object(), "not a JSON"),
        ("k", "x" * (17 << 20), "limit"),
    ]:
        with pytest.raises(whyflow.Refused, match=words):
            bench.engine.emit(key, data)
    assert stored(bench) == ""


def test_a_plugin_gives_out_an_address_and_waits_for_it(bench):
    given = []

    def render(value, ctx):
        event = f"render:{ctx.idempotency_key}"
        ctx.write("submit", lambda _: given.append(ctx.callback(event)) or given[-1], connector="farm")
        try:
            return ctx.receive("done", event, expires=60)
        except whyflow.Failure as failure:
            return ctx.receive("again", event) if failure.code == "event_expired" else None

    bench.open(Nodes(render=render), settings={"public_url": "https://flows.example.com/"})
    run = bench.run("steps: [{id: film, render: 1}]\noutput: ${{ steps.film.output }}")
    bench.clock.advance("2m")
    assert bench.engine.follow(run.id).status == "waiting"
    [address] = given
    assert bench.engine.effects(run.id)[0]["output"] == "https://flows.example.com/callbacks/***"
    assert [bench.engine.call_back(address, each) for each in ("film.mp4", "other.mp4")] == [True, False]
    assert bench.engine.follow(run.id).output == "film.mp4"


def test_the_kit_sends_events_and_a_crash_anywhere_loses_none(whyflow_kit):
    def twice(value, ctx):
        return [ctx.receive(each, f"{each}:{ctx.run_id}") for each in ("first", "second")]

    whyflow_kit.use(Nodes("read", twice=twice))
    whyflow_kit.replay_every_operation()
    assert whyflow_kit.run_node("twice", 1, person=Person()).status == "waiting"
    person = Person(events={"node": "news"})
    assert whyflow_kit.run_node("twice", 1, person=person).output == ["news"] * 2
    file = whyflow_kit.write(f"name: flow\n{PAID}")
    outputs = [
        trial.run(file, person=Person(events={"paid": 5})).output for trial in whyflow_kit.crash_sweep()
    ]
    assert len(outputs) > 4 and set(outputs) == {5}
