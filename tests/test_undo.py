"""`undo`, against a real server."""

import contextlib
import json
import threading

import attrs
import pytest

import whyflow
from tests.bookings import Bookings
from tests.environments import ROOT
from tests.processes import Site
from tests.report_types import faults
from tests.test_verify import working
from tests.waiting import until
from whyflow import reports
from whyflow.access.callers import Caller
from whyflow.access.lens import Lens
from whyflow.testing import Person

CANCEL = {"http": {"connection": "api", "method": "DELETE", "path": "/bookings/${{ output.body.id }}"}}
REFUSED = 409


@pytest.fixture
def server():
    with Bookings() as server:
        yield server


@pytest.fixture
def kit(whyflow_kit):
    return whyflow_kit


@pytest.fixture
def flow(kit, server):
    def write(*steps, name="flow", **top):
        connections = {"api": {"type": "http", "base_url": server.url}}
        document = {"name": name, "connections": connections, "steps": steps, **top}
        return kit.write(json.dumps(document, indent=1), f"{name}.json")

    return write


def book(id, ref=None, **more):
    request = {"connection": "api", "method": "POST", "path": "/bookings", "json": {"ref": ref or id}}
    return {key: each for key, each in {"id": id, "http": request, "undo": CANCEL, **more}.items() if each}


def keyed(id, ref=None, **more):
    return book(id, ref, idempotency_key=f"{id}:{ref or id}", **more)


def rows(*steps, **more):
    return {"id": "each", "for_each": [0, 1, 2], "undo_on_failure": True, "steps": steps, **more}


def ledger(kit, run):
    return {each["entry"]: each["state"] for each in kit.engine.effects(run.id)}


def refusal(act, *arguments, **options):
    with pytest.raises(whyflow.Refused) as refused:
        act(*arguments, **options)
    return refused.value


def test_the_saga_of_the_examples_is_undone_and_then_booked_anew(kit, server):
    server.mishaps["POST car-T-1"] = [REFUSED]

    run = kit.run(ROOT / "examples/trip.yaml", {"api": server.url})

    assert (run.status, server.booked) == ("failed", [])
    assert server.writes[3:] == ["DELETE hotel-T-1", "DELETE flight-T-1"]
    assert ledger(kit, run) == {
        "flight": "undone",
        "hotel": "undone",
        "car": "failed",
        "hotel.undo": "done",
        "flight.undo": "done",
    }
    assert run.summary["why"].endswith("Undone: hotel and flight.")
    assert not kit.engine.retry_plan(run.id)["needs_consent"]
    # The server would replay its old answers to the old keys, and book nothing.
    assert kit.engine.retry(run.id).output == {"flight": 2, "hotel": 3, "car": 4}
    assert server.booked == ["car-T-1", "flight-T-1", "hotel-T-1"]


def test_a_run_that_succeeded_is_undone_when_asked_and_keeps_its_outcome(kit, server, flow):
    path = flow(keyed("a"), book("b", undo=None), book("c"), output="kept")
    run = kit.run(path)
    assert kit.engine.undo_plan(run.id)["lines"][1:] == ["Undo c.", "Undo a.", "b stays: it has no undo."]
    assert server.booked == ["a", "b", "c"]

    undone = kit.engine.undo(run.id, by="ada")

    assert (server.booked, undone.status, undone.output) == (["b"], "succeeded", "kept")
    assert undone.summary["ended_at"] == run.summary["ended_at"]
    assert [(each["by"], each["run"]) for each in kit.engine.audit(actions=["undo"])] == [("ada", run.id)]
    assert refusal(kit.engine.undo, run.id).code == "nothing_to_undo"
    for _ in range(2):
        kit.engine.undo(again := kit.run(path).id, leave=["c"])
        assert server.writes[-1] == "DELETE a", again
    assert server.booked == ["b", "b", "b", "c", "c"]


def test_a_retry_runs_the_undone_step_and_what_read_it_and_keeps_the_rest(kit, server, flow):
    reader = book("reader", "of-${{ steps.a.output.body.id }}", undo=None)
    run = kit.run(flow(book("a"), book("other", undo=None), reader))
    kit.engine.undo(run.id)

    plan = kit.engine.retry_plan(run.id)

    assert (plan["runs"], plan["resends"]) == (["a", "reader"], ["reader"])
    kit.engine.retry(run.id, consent=True)
    assert server.booked == ["a", "of-0", "of-3", "other"]


@pytest.mark.parametrize("how", ["cancel", "reject", "expire"])
def test_it_undoes_before_finally_however_the_run_stops(kit, server, flow, how):
    last = {"finally": [book("tidy", undo=None)], "timeout": "1h"}
    run = kit.run(flow(book("a"), {"id": "ok", "approval": "Go"}, undo_on_failure=True, **last))
    if how == "expire":
        kit.clock.advance("2h")

    run = getattr(kit.engine, "resume" if how == "expire" else how)(run.id)

    assert run.status == {"cancel": "cancelled", "reject": "rejected", "expire": "expired"}[how]
    assert server.writes == ["POST a", "DELETE a", "POST tidy"]


def test_a_kill_starts_no_undo(kit, server, flow):
    path = flow(
        book("a"), {"id": "slow", "bash": "touch began; sleep 60", "effect": "read"}, undo_on_failure=True
    )
    with working(kit.engine):
        run = kit.engine.run(kit.engine.load(path), detach=True)
        until((kit.folder / "began").exists)
        kit.engine.kill(run.id, follow=False)
        until(lambda: kit.engine.get(run.id).ended)
        assert (server.booked, kit.engine.pending()) == (["a"], [])

        kit.engine.undo(run.id, detach=True)
        until(lambda: kit.engine.get(run.id).ended)
    assert server.booked == []


@pytest.mark.parametrize("stop", ["cancel", "kill"])
def test_a_stop_during_an_undo_leaves_the_rest_pending_in_parent_and_child(kit, server, flow, stop):
    slow = {"bash": "touch began; until [[ -e go ]]; do sleep 0.02; done"}
    flow(book("b"), book("c", undo=slow), name="child")
    run = kit.run(flow(book("a"), {"id": "sub", "workflow": "child.json"}))
    [child] = run.summary["children"]
    with working(kit.engine):
        kit.engine.undo(run.id, detach=True)
        until((kit.folder / "began").exists)
        getattr(kit.engine, stop)(run.id, follow=False)
        until(lambda: kit.engine.get(child).summary["stop"])
        if stop == "cancel":
            (kit.folder / "go").touch()
        until(lambda: kit.engine.get(run.id).ended)

    assert (kit.engine.get(run.id).status, server.booked) == ("succeeded", ["a", "b", "c"])
    assert {each["run"] for each in kit.engine.pending() if each["kind"] == "undo"} == {run.id, child}
    assert ledger(kit, kit.engine.get(child))["c.undo"] == {"cancel": "done", "kill": "in_doubt"}[stop]


def test_one_item_is_undone_and_repaired_later(kit, server, flow):
    server.mishaps["POST b1"] = [REFUSED]
    group = rows(keyed("a", "a${{ item }}"), keyed("b", "b${{ item }}"), on_item_error="continue", parallel=3)

    run = kit.run(flow(group, {"id": "after", "bash": "true", "effect": "read"}))

    assert (run.status, server.booked) == ("succeeded", ["a0", "a2", "b0", "b2"])
    assert kit.engine.retry(run.id).status == "succeeded"
    assert server.booked == ["a0", "a1", "a2", "b0", "b1", "b2"]


def test_a_group_that_fails_as_a_whole_undoes_all_its_items_and_nothing_else(kit, server, flow):
    server.mishaps["POST b1"] = [REFUSED]

    run = kit.run(flow(book("first"), rows(book("a", "a${{ item }}"), book("b", "b${{ item }}"))))

    assert (run.status, server.writes[5:]) == ("failed", ["DELETE a1", "DELETE b0", "DELETE a0"])
    assert kit.engine.retry(run.id).status == "succeeded"
    assert server.booked == ["a0", "a1", "a2", "b0", "b1", "b2", "first"]


def test_a_group_that_timed_out_is_undone(kit, server, flow):
    group = {
        "id": "g",
        "timeout": "1m",
        "undo_on_failure": True,
        "steps": [book("a"), {"id": "w", "wait": "1h"}],
    }

    assert (kit.run(flow(group)).failure["code"], server.writes) == ("timeout", ["POST a", "DELETE a"])


def test_each_round_and_item_is_undone_with_its_own_output(kit, server, flow):
    rounds = book("r", repeat={"until": "output.body.id == `4`", "every": "0s"})
    run = kit.run(flow(rounds, book("i", "i${{ item }}", for_each=[0, 1])))

    kit.engine.undo(run.id)

    assert (server.booked, server.writes[7:10]) == ([], ["DELETE i1", "DELETE i0", "DELETE r"])


def test_a_failed_undo_goes_to_pending_with_the_rest_and_frees_the_slot(kit, server, flow):
    server.mishaps = {"POST c": [REFUSED], "DELETE b": [REFUSED]}
    path = flow(keyed("a"), keyed("b"), book("c"), undo_on_failure=True, concurrency=1)

    run = kit.run(path)

    [wait] = kit.engine.pending()
    assert (run.ended, wait["kind"], wait["commands"]) == (True, "undo", [f"whyflow undo {run.id} --pending"])
    assert "The write of b was not undone" in wait["text"] and "Still to come: a." in wait["text"]
    assert refusal(kit.engine.retry, run.id).code == "undo_unfinished"
    assert refusal(kit.engine.delete_run, run.id).code == "run_needed"
    assert kit.engine.why(run.id, "b.undo")["failure"]["code"] == "api_rejected"
    assert kit.engine.undo(run.id, pending=True).summary["undo"]["status"] == "done"
    assert (server.booked, kit.engine.pending(), kit.run(path).status) == ([], [], "succeeded")


def test_pending_goes_on_only_with_what_is_owed(kit, server, flow):
    server.mishaps = {"POST b1": [REFUSED], "DELETE a1": [REFUSED]}
    run = kit.run(flow(rows(book("a", "a${{ item }}"), book("b", "b${{ item }}"), on_item_error="continue")))
    assert run.status == "succeeded" and run.summary["needs_person"]

    kit.engine.undo(run.id, pending=True)

    assert server.booked == ["a0", "a2", "b0", "b2"]


def test_a_person_undoes_by_hand_or_leaves_a_write(kit, server, flow):
    server.mishaps = {"POST c": [REFUSED], "DELETE b": [REFUSED]}
    run = kit.run(flow(keyed("a"), keyed("b"), book("c"), undo_on_failure=True))
    server.held.pop(1)
    assert refusal(kit.engine.undo, run.id, done=["c"]).message == "The plan has no write c."

    kit.engine.undo(run.id, pending=True, done=["b"], leave=["a"])

    assert (kit.engine.pending(), kit.engine.retry_plan(run.id)["reused"]) == ([], ["a"])
    retried = kit.engine.retry(run.id)
    assert server.booked == ["a", "b", "c"]
    kit.engine.undo(retried.id)
    assert server.booked == []


def test_a_write_in_doubt_stops_the_undo_until_it_is_settled(kit, server, flow):
    server.mishaps["POST b"] = ["lost_answer"]
    run = kit.run(flow(book("a"), book("b"), undo_on_failure=True))

    run = kit.engine.cancel(run.id)

    assert (run.status, server.booked) == ("cancelled", ["a", "b"])
    assert sorted(each["kind"] for each in kit.engine.pending()) == ["in_doubt", "undo"]
    assert refusal(kit.engine.undo, run.id, done=["b"]).code == "not_allowed"
    kit.engine.resolve(run.id, choice="done", output={"body": {"id": 1}})
    kit.engine.undo(run.id, pending=True)
    assert (server.booked, kit.engine.pending()) == ([], [])


def test_an_undo_in_doubt_is_not_sent_again_and_keeps_its_key_until_it_is_settled(kit, server, flow):
    server.mishaps["DELETE a"] = ["lost_answer"]
    path = flow(keyed("a", undo=CANCEL | {"effect": "write"}))
    run = kit.engine.undo(kit.run(path).id)
    assert run.ended and ledger(kit, run) == {"a": "done", "a.undo": "in_doubt"}
    kit.engine.undo(run.id, pending=True)
    waiting = kit.run(path)
    assert "whose undo needs a person" in waiting.summary["why"]
    assert refusal(kit.engine.forget, "a:a")

    kit.engine.resolve(run.id, "a.undo", choice="done")

    assert kit.engine.resume(waiting.id).status == "succeeded"
    assert (server.writes, server.booked) == (["POST a", "DELETE a", "POST a"], ["a"])
    assert kit.engine.pending() == []


def test_a_deduplicated_write_is_not_undone_and_its_maker_needs_consent(kit, server, flow):
    path = flow(keyed("a"))
    maker, user = kit.run(path), kit.run(path)
    assert refusal(kit.engine.undo, user.id).code == "nothing_to_undo"

    plan = kit.engine.undo_plan(maker.id)

    assert plan["writes"][0]["users"] == [user.id]
    assert refusal(kit.engine.undo, maker.id).code == "needs_consent"
    kit.run(path)
    assert refusal(kit.engine.undo, maker.id, consent=plan["consent"]).code == "plan_changed"
    kit.engine.undo(maker.id, consent=True)
    assert server.booked == []


def test_a_write_that_another_run_relied_on_is_not_undone_by_itself(kit, server, flow):
    maker = kit.run(flow(keyed("a"), {"id": "ok", "approval": "Go"}, undo_on_failure=True))
    user = kit.run(flow(keyed("a"), name="other"))

    kit.engine.reject(maker.id)

    assert server.booked == ["a"]
    assert f"Run {user.id} has reused this write" in kit.engine.pending()[0]["text"]


def test_a_write_that_another_item_relied_on_is_not_undone_by_itself(kit, server, flow):
    shared = book("a", idempotency_key="a:${{ sub(item, item) }}", on_key_conflict="skip")
    run = kit.run(flow(rows(shared, {"id": "ok", "approval": "Go"}, parallel=3, on_item_error="continue")))
    maker = next(each["item"] for each in kit.engine.effects(run.id) if each["state"] == "done")
    until(lambda: len(kit.engine.resume(run.id).waiting) == 3)

    kit.engine.reject(run.id, item=maker)

    assert server.booked == ["a"]


def test_a_retry_undoes_what_it_kept_in_the_run_that_made_it(kit, server, flow):
    server.mishaps = {"POST b": [REFUSED], "POST c": [REFUSED]}
    flow(book("inner"), name="child")
    first = kit.run(flow(keyed("a"), {"id": "sub", "workflow": "child.json"}, book("b"), book("c")))
    last = kit.engine.retry(kit.engine.retry(first.id).id)
    assert refusal(kit.engine.undo, first.id).code == "needs_consent"

    kit.engine.undo(last.id)

    assert server.writes[-4:] == ["DELETE c", "DELETE b", "DELETE inner", "DELETE a"]
    assert (ledger(kit, first)["a"], kit.engine.get(first.id).status) == ("undone", "failed")
    assert kit.engine.retry(last.id).status == "succeeded"
    assert server.booked == ["a", "b", "c", "inner"]


def test_a_waiting_retry_does_not_build_on_work_that_was_undone_under_it(kit, server, flow):
    first = kit.run(flow(book("a"), {"id": "ok", "approval": "Go"}, book("b")))
    retry = kit.engine.retry(kit.engine.cancel(first.id).id)
    kit.engine.undo(first.id, consent=True)

    assert (kit.engine.approve(retry.id).failure["code"], server.booked) == ("work_undone", [])
    Person().see_through(kit.engine, kit.engine.retry(retry.id))
    assert server.booked == ["a", "b"]


def test_children_are_undone_in_their_place_and_go_on_in_a_retry(kit, server, flow):
    server.mishaps["POST z"] = [REFUSED]
    flow(book("c"), name="grandchild")
    flow(keyed("b"), book("stays", undo=None), {"id": "sub", "workflow": "grandchild.json"}, name="child")
    sub = {"id": "sub", "workflow": "child.json", "idempotency_key": "sub:1", "effect": "write"}

    run = kit.run(flow(book("a"), sub, book("d"), book("z"), undo_on_failure=True))

    assert server.writes[6:] == ["DELETE d", "DELETE c", "DELETE b", "DELETE a"]
    assert [each["text"] for each in kit.engine.timeline(run.id)].count("sub.undo went on.") == 1
    assert refusal(kit.engine.undo, run.summary["children"][0]).code == "run_needed"
    assert kit.engine.retry(run.id).status == "succeeded"
    assert server.booked == ["a", "b", "c", "d", "stays", "z"]


def test_the_undo_of_a_child_step_stands_for_all_of_the_childs_writes(kit, server, flow):
    flow(keyed("b", undo=None), name="child", output="${{ steps.b.output }}")
    run = kit.run(flow({"id": "sub", "workflow": "child.json", "undo": CANCEL}))

    kit.engine.undo(run.id)

    assert server.writes == ["POST b", "DELETE b"]
    assert (kit.engine.retry(run.id).status, server.booked) == ("succeeded", ["b"])


def test_an_undo_reads_a_masked_output_and_shows_none(kit, server, flow):
    run = kit.run(flow(book("a", mask={"fields": ["id"]})))

    kit.engine.undo(run.id)

    assert server.booked == []
    assert "/bookings/0" not in json.dumps(kit.engine.report(run.id)["effects"])


def test_an_undone_run_is_explained_and_backtested(kit, server, flow):
    server.mishaps["POST b"] = [REFUSED]
    path = flow(book("z"), {"id": "g", "undo_on_failure": True, "steps": [book("a"), book("b")]})
    run = kit.engine.undo(kit.run(path).id)

    told = [each["text"] for each in kit.engine.timeline(run.id)]

    assert "g did not succeed, so its writes are undone." in told and "z.undo started." in told
    assert kit.engine.step_report(run.id, "a.undo")["status"] == "succeeded"
    assert [each["step"] for each in kit.engine.report(run.id)["calls"]][-2:] == ["a.undo", "z.undo"]
    assert (
        kit.engine.logs(run.id, "a.undo") == [] and kit.engine.why(run.id, "z.undo")["status"] == "succeeded"
    )
    assert kit.engine.compare(run.id, kit.run(path).id)["effects"]
    assert kit.engine.backtest(kit.engine.load(path))["same"] == 2


def test_no_crash_loses_an_undo_or_needs_a_person(kit, server, flow):
    look = {"connection": "api", "path": "/bookings", "query": {"ref": "REF"}}

    def sure(ref):
        read = {"http": look | {"query": {"ref": ref}}, "resend_after": "1s"}
        found = read | {"happened": "length(output.body) > 0", "output": {"body": "${{ output.body[0] }}"}}
        gone = read | {"happened": "length(output.body) == 0"}
        return keyed(ref, verify=found, undo=CANCEL | {"effect": "write", "verify": gone})

    flow(sure("b"), name="child")
    steps = sure("a"), {"id": "sub", "workflow": "child.json"}, {"id": "no", "fail": "No"}
    path = flow(*steps, undo_on_failure=True)
    for trial in kit.crash_sweep():
        server.reset()

        run = trial.run(path, person=Person())

        assert server.writes == ["POST a", "POST b", "DELETE b", "DELETE a"], trial
        assert (run.status, trial.engine.pending()) == ("failed", []), trial
        assert [refusal(trial.engine.forget, key).code for key in ("a:a", "b:b")] == ["not_found"] * 2, trial


def test_of_two_people_who_undo_at_once_one_does(kit, server, flow):
    run, outcomes = kit.run(flow(book("a"), book("b"))), []

    def undo():
        with whyflow.Engine(kit.folder / "home") as engine, contextlib.suppress(whyflow.Refused):
            outcomes.append(engine.undo(run.id).summary["undo"]["undone"])

    threads = [threading.Thread(target=undo) for _ in range(2)]
    for each in threads:
        each.start()
    for each in threads:
        each.join()

    assert (outcomes, server.writes[2:]) == ([2], ["DELETE b", "DELETE a"])


def test_the_command_shows_its_plan_and_survives_a_kill(tmp_path, kit, server, flow):
    path = flow(book("a"), book("b"))
    with contextlib.closing(Site(tmp_path)) as site:
        assert site.command("run", str(path))[0] == 0
        code, text = site.command("undo", "last", "--plan")
        assert (code, server.booked, "Undo b.\n  Undo a." in text) == (0, ["a", "b"], True)
        server.mishaps["DELETE a"] = [REFUSED]
        site.write("trap.effect_ended.b.undo")
        assert site.command("undo", "last")[0] == -9
        site.command("resume", "last")
        assert "--pending" in site.command("pending")[1]
        assert "↶" in site.command("effects", "last")[1]

        assert (site.command("undo", "last", "--pending")[0], server.booked) == (0, [])


class Lockers:
    """A plugin whose node type and tool bring their own undo."""

    def __init__(self):
        self.held, self.keys = {}, []

    def take(self, name, key):
        self.keys.append(key)
        self.held[len(self.keys)] = name
        return len(self.keys)

    def free(self, name, number):
        assert self.held.pop(number) == name

    @whyflow.hookimpl
    def whyflow_idempotency_key(self, entry):
        return f"always-{entry.step}"

    @whyflow.hookimpl
    def whyflow_node_types(self):
        def use_tool(config, ctx):
            return [ctx.call_tool(each, ctx.tools("hall.take")[0], {"name": config}) for each in "ab"]

        def take(name, ctx):
            return self.take(name, ctx.idempotency_key)

        return [
            whyflow.NodeType(
                "locker", whyflow.Json, take, undo=lambda name, number, _: self.free(name, number)
            ),
            whyflow.NodeType("porter", whyflow.Json, use_tool, effect="managed"),
        ]

    @whyflow.hookimpl
    def whyflow_connectors(self):
        tool = whyflow.Tool(
            "take",
            lambda args, call, _: self.take(args["name"], call.idempotency_key),
            undo=lambda args, number, *_: self.free(args["name"], number),
        )
        hall = type("Hall", (whyflow.Connection,), {"tools": lambda _: [tool]})
        return [whyflow.Connector("hall", attrs.make_class("Config", []), lambda *_: hall())]


@pytest.mark.parametrize(
    ("node", "config"),
    [("locker", "x"), ("porter", "x"), ("tool", {"name": "hall.take", "args": {"name": "x"}})],
)
def test_a_node_type_or_a_tool_brings_its_own_undo(kit, node, config):
    kit.use(lockers := Lockers())
    run = kit.run_node(node, config, connections={"hall": {"type": "hall"}})
    taken = len(lockers.held)

    assert (kit.undo(run).summary["undo"]["undone"], lockers.held) == (taken, {})

    assert (kit.engine.retry(run.id).status, len(lockers.held)) == ("succeeded", taken)
    assert set(lockers.keys[taken:]) == {"always-node~1"}


def test_a_freed_key_is_taken_by_a_write_that_succeeds_at_its_second_attempt(kit, server, flow):
    path = flow(keyed("a", retry=2))
    kit.undo(kit.run(path))
    server.mishaps["POST a"] = [429]

    assert [kit.run(path).status for _ in range(2)] == ["succeeded"] * 2
    assert server.writes[2:] == ["POST a", "POST a"]


def test_an_undone_run_is_not_the_last_success(kit, server, flow):
    path = flow(book("a"), output="${{ run.last_success != null }}")
    kit.engine.undo(kit.run(path).id)

    assert [kit.run(path).output for _ in range(2)] == [False, True]


def test_the_reports_fit_their_types_and_a_viewer_sees_no_cause(kit, server, flow):
    server.mishaps = {"POST b": [REFUSED], "DELETE a": [REFUSED]}
    run = kit.run(flow(book("a"), book("b"), undo_on_failure=True))
    lens = Lens(kit.engine, Caller("vic", "viewer"))

    assert faults(reports.UndoPlan, kit.engine.undo_plan(run.id)) == []
    assert faults(reports.RunReport, kit.engine.report(run.id)) == []
    assert faults(reports.PendingReport, waiting := kit.engine.pending()[0]) == []
    seen = lens.show(reports.Summary, run.summary)["undo"]
    assert (seen["text"], seen["writes"][0]["text"]) == ("Its undo is unfinished.", None)
    assert lens.show(reports.PendingReport, waiting)["text"] == "a has an undo that needs a person."


def test_a_run_that_is_given_to_a_worker_to_undo_is_not_called_interrupted(tmp_path, kit, server, flow):
    with contextlib.closing(Site(tmp_path)) as site:
        site.worker()
        run = site.detach(flow(book("a")).read_text())
        until(lambda: site.engine.get(run).ended)
        looked = threading.Event()
        server.mishaps["DELETE a"] = [lambda work: looked.wait(30) and work()]

        assert site.engine.undo(run, detach=True).status == "running"

        looked.set()
        until(lambda: not server.booked)


def test_a_row_that_was_undone_says_so_and_points_to_the_retry_that_makes_it_anew(kit, server, flow):
    server.mishaps["POST b1"] = [REFUSED]
    steps = rows(book("a", "a${{ item }}"), book("b", "b${{ item }}"), on_item_error="continue")

    run = kit.run(flow(steps))

    answer = kit.engine.why(run.id)
    assert answer["headline"] == "flow v1 succeeded, with handled failures."
    assert answer["commands"] == [f"whyflow retry {run.id}"]
    undone = [("has been undone" in kit.engine.why(run.id, "a", item)["headline"]) for item in range(3)]
    assert undone == [False, True, False]
    assert "The undo of each[1] is done." in [each["text"] for each in kit.engine.timeline(run.id)]
    assert "Undone, and so made anew: a[1]." in kit.engine.retry_plan(run.id)["lines"]


def test_resolving_an_undo_says_that_its_write_is_gone(server, flow, tmp_path):
    server.mishaps["DELETE a"] = ["lost_answer"]
    path = flow(book("a", undo=CANCEL | {"effect": "write"}), {"id": "z", "fail": "No"}, undo_on_failure=True)
    with contextlib.closing(Site(tmp_path)) as site:
        site.command("run", str(path))

        assert "the write that it reversed is gone" in site.command("resolve", "last", "a.undo", "--done")[1]


def test_a_write_is_not_settled_without_the_output_that_its_undo_reads(kit, server, flow):
    server.mishaps["POST a"] = [504]
    run = kit.run(flow(book("a"), {"id": "pay", "fail": "No."}, undo_on_failure=True))
    refused = refusal(kit.engine.resolve, run.id, choice="done")
    assert (refused.code, ledger(kit, run)) == ("output_needed", {"a": "in_doubt"})
    assert "reads output.body.id" in refused.message
    assert refusal(kit.engine.resolve, run.id, choice="done", output={"id": 7}).code == "output_needed"
    assert kit.engine.resolve(run.id, choice="done", output={}).summary["undo"]["owed"] == 1


def test_an_undo_with_a_mistake_says_how_to_get_past_it(kit, server, flow):
    typo = {"http": CANCEL["http"] | {"path": "/bookings/${{ output.body.idd }}"}}
    run = kit.run(flow(book("a"), book("b", undo=typo), {"id": "pay", "fail": "No."}, undo_on_failure=True))
    way_out = f"`whyflow undo {run.id} --pending --done b`"
    told = [each["text"] for each in kit.engine.why(run.id)["line_parts"] if each["kind"] != "failure"]
    assert way_out in told[0] and way_out in kit.engine.why(run.id, "b.undo")["failure"]["fix"]
    assert kit.engine.why(run.id, "b.undo")["commands"] == run.failure["commands"] == []
    undone = kit.engine.undo(run.id, pending=True, done=["b"])
    assert (undone.summary["undo"]["text"], server.booked) == ("Undone: b and a.", ["b"])


def test_an_undo_that_is_left_to_absent_workers_says_so(kit, flow):
    run = kit.engine.undo(kit.run(flow(book("a"))).id, detach=True)
    assert run.summary["why"].startswith("No process is working on its undo. It goes on when a worker starts")
