"""`verify`, against a real server."""

import contextlib
import threading

import attrs
import pytest

import whyflow
from tests.bookings import Bookings
from tests.processes import Site
from tests.waiting import until
from whyflow.testing import Person

FLOW = """
name: flow
connections:
  api: {type: http, base_url: "URL"}
steps:
  - id: book
    http: {connection: api, method: POST, path: /bookings, json: {ref: a}}
    STEP
    verify:
      http: {connection: api, path: /bookings, query: {ref: a}}
      happened: length(output.body) > 0
      output: {body: "${{ output.body[0] }}"}
      MORE
output: ${{ steps.book.output.body.ref }}
"""


@pytest.fixture
def server():
    with Bookings() as server:
        yield server


@pytest.fixture
def kit(whyflow_kit):
    return whyflow_kit


def flow(server, more="", step=""):
    return FLOW.replace("URL", server.url).replace("MORE", more).replace("STEP", step)


def test_a_write_whose_answer_was_lost_is_done_with_the_output_of_verify(kit, server):
    server.mishaps["POST a"] = ["lost_answer"]

    run = kit.run(flow(server))

    assert (run.status, run.output, server.seen) == ("succeeded", "a", ["POST a", "GET a"])
    assert [(each["state"], each["reconciled"]) for each in kit.engine.effects(run.id)] == [("done", True)]
    assert (
        "was looked up: it had arrived"
        in kit.engine.why(run.id, kit.engine.effects(run.id)[0]["step"])["headline"]
    )


def test_a_write_with_a_clear_answer_is_not_looked_for(kit, server):
    server.mishaps["POST a"] = [400]

    assert [kit.run(flow(server)).status for _ in range(2)] == ["failed", "succeeded"]
    assert server.seen == ["POST a", "POST a"]


def test_a_server_that_commits_late_gets_no_write_twice(kit, server):
    late = []
    server.mishaps = {"POST a": [late.append], "GET a": [None, None, None, lambda _: late[0]()]}

    run = kit.run(flow(server))

    assert (run.status, run.output, server.writes, server.booked) == ("succeeded", "a", ["POST a"], ["a"])


def test_without_resend_after_a_person_is_asked_after_a_while(kit, server):
    server.mishaps["POST a"] = ["lost_request"]

    run = kit.run(flow(server, "look_for: 2m"))

    [wait] = kit.engine.pending()
    assert (run.status, wait["kind"], server.writes) == ("waiting", "in_doubt", ["POST a"])
    assert 115 < kit.clock.ahead < 125
    assert f"made {server.seen.count('GET a')} looks. It did not find it." in wait["cause"]
    assert kit.engine.resolve(run.id, choice="resend").output == "a"


def test_resend_after_sends_again_once_and_after_a_fresh_read(kit, server):
    sent_at = []
    server.mishaps["POST a"] = [lambda _: sent_at.append(kit.clock.now())] * 3

    run = kit.run(flow(server, "resend_after: 1h"))

    assert (run.status, server.writes) == ("waiting", ["POST a", "POST a"])
    told = kit.engine.timeline(run.id)
    resent = next(at for at, each in enumerate(told) if each["type"] == "effect_resolved")
    assert told[resent - 1]["text"] == "book looked for its write, and did not find it."
    assert whyflow.parse_time(told[resent - 1]["at"]) >= sent_at[0] + 3599
    assert 3600 <= sent_at[1] - sent_at[0] < 3660


def test_a_read_that_fails_is_no_ground_to_resend(kit, server):
    server.mishaps = {"POST a": ["lost_request"], "GET a": [None] + [500] * 50}

    kit.run(flow(server, "resend_after: 1m"))

    assert server.writes == ["POST a"]
    assert "The last look failed" in kit.engine.pending()[0]["cause"]


def test_a_misspelt_key_in_happened_is_no_ground_to_resend(kit, server):
    server.mishaps["POST a"] = ["lost_answer"]

    kit.run(flow(server, "resend_after: 1m").replace("length(output.body)", "length(output.bdy)"))

    assert server.writes == ["POST a"]
    assert "bdy" in kit.engine.pending()[0]["cause"]


def test_a_script_that_timed_out_is_looked_for(kit):
    run = kit.run_node(
        "bash",
        "echo made > mark; sleep 60",
        timeout="1s",
        verify={"bash": "cat mark", "happened": "output == 'made'"},
    )

    assert (run.status, run.output) == ("succeeded", "made")


def test_no_crash_needs_a_person_or_doubles_the_write(kit, server):
    path = kit.write(flow(server, "resend_after: 1m", "idempotency_key: book:a"))
    for mishaps in ([], ["lost_answer"]):
        for trial in kit.crash_sweep():
            server.reset()
            server.mishaps["POST a"] = list(mishaps)

            assert (trial.run(path, person=Person()).output, server.writes) == ("a", ["POST a"]), trial


@contextlib.contextmanager
def working(engine):
    stop = threading.Event()
    thread = threading.Thread(target=engine.work, args=(stop,))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_while_it_looks_nobody_is_asked_though_a_person_may_answer(kit, server):
    server.mishaps["POST a"] = ["lost_request"]
    workflow = kit.engine.load(kit.write(flow(server, "look_for: 1h", "idempotency_key: book:a")))
    with working(kit.engine):
        runs = []
        for _ in range(2):
            runs.append(kit.engine.run(workflow, detach=True).id)
            until(lambda: kit.engine.get(runs[-1]).status == "waiting")
        assert kit.engine.pending() == []
        assert "looks for it" in kit.engine.get(runs[0]).summary["why"]

        kit.engine.cancel(runs[0], follow=False)
        until(lambda: {each["run"] for each in kit.engine.pending()} == set(runs))
        kit.engine.resolve(runs[0], choice="done", output={"body": {"ref": "by hand"}}, follow=False)

        assert kit.engine.follow(runs[1]).id == runs[1]
        until(lambda: kit.engine.get(runs[1]).ended)
    assert (kit.engine.get(runs[1]).output, server.writes) == ("by hand", ["POST a"])


def test_a_write_is_not_sent_again_while_its_frozen_sender_lives(tmp_path, server):
    with contextlib.closing(Site(tmp_path)) as site:
        site.write("home/settings.yaml", "lease: 2s")
        frozen = site.worker()
        server.mishaps["POST a"] = [lambda _: site.freeze(frozen)]
        run = site.detach(flow(server, "resend_after: 10ms", "timeout: 2s"))
        until(lambda: server.writes)
        site.worker()
        until(lambda: server.seen.count("GET a") >= 4)
        assert server.writes == ["POST a"]

        frozen.kill()

        until(lambda: site.engine.get(run).ended)
        assert (site.engine.get(run).output, server.booked) == ("a", ["a"])


class Parcels:
    """A plugin whose node type and tool bring their own verify. Each first sending loses its answer."""

    def __init__(self):
        self.sent, self.arrives = [], True

    def send(self, name):
        self.sent.append(name)
        if len(self.sent) == 1:
            raise whyflow.Failure("no_answer", "The line went dead.")
        return "sent"

    def find(self, name):
        return whyflow.Reconciled(self.arrives and name in self.sent, "found")

    @whyflow.hookimpl
    def whyflow_node_types(self):
        def use_tool(config, ctx):
            return ctx.call_tool("call", ctx.tools("post.send")[0], {"name": config})

        return [
            whyflow.NodeType(
                "parcel", whyflow.Json, lambda c, _: self.send(c), verify=lambda c, _: self.find(c)
            ),
            whyflow.NodeType("courier", whyflow.Json, use_tool, effect="managed"),
        ]

    @whyflow.hookimpl
    def whyflow_connectors(self):
        tool = whyflow.Tool(
            "send", lambda args, *_: self.send(args["name"]), verify=lambda args, *_: self.find(args["name"])
        )
        post = type("Post", (whyflow.Connection,), {"tools": lambda _: [tool]})
        return [whyflow.Connector("post", attrs.make_class("Config", []), lambda *_: post())]


POST = {"post": {"type": "post"}}


@pytest.mark.parametrize(
    ("node", "config"),
    [("parcel", "x"), ("courier", "x"), ("tool", {"name": "post.send", "args": {"name": "x"}})],
)
def test_a_node_type_or_a_tool_brings_its_own_verify(kit, node, config):
    kit.use(parcels := Parcels())

    assert (kit.run_node(node, config, connections=POST).output, parcels.sent) == ("found", ["x"])

    parcels.sent, parcels.arrives = [], False
    assert (kit.run_node(node, config, connections=POST).status, parcels.sent) == ("waiting", ["x"])


def test_a_step_adds_resend_after_to_the_verify_of_its_node_type(kit):
    kit.use(parcels := Parcels())
    parcels.arrives = False

    assert kit.run_node("parcel", "x", verify={"resend_after": "1m"}).output == "sent"


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("set: 1, verify: {bash: ls, happened: output}", "the effect of this step is none"),
        ("set: 1, undo: {bash: ls}", "the effect of this step is none"),
        ("bash: ls, verify: {bash: ls}", "verify needs happened"),
        ("bash: ls, verify: {happened: output}", "doesn't say what to do"),
        ("bash: ls, verify: {wait: 1s, happened: output}", "answers at once"),
        ("bash: ls, verify: {bash: ls, happened: steps.a.output}", "can't read itself"),
        ("bash: ls, verify: {bash: ls, happened: output, resend_after: soon}", "resend_after"),
        ("bash: ls, verify: {bash: ls, happened: output, retry: 2}", "verify has no key retry"),
        ("bash: ls, undo: rm x", "undo is a mapping"),
        ("bash: ls, undo: {}", "doesn't say what to do"),
        ("bash: ls, undo: {bash: ls, undo: {bash: ls}}", "undo has no key undo"),
        ("bash: ls, undo: {set: '${{ steps.b.output }}'}", "b stands below"),
        ("bash: ls, undo: {approval: Sure}", "reverses nothing"),
    ],
)
def test_check_refuses(kit, step, message):
    with pytest.raises(whyflow.Invalid) as invalid:
        kit.engine.load(kit.write(f"name: flow\nsteps:\n  - {{id: a, {step}}}\n  - {{id: b, set: 1}}"))

    [problem] = invalid.value.problems
    assert message in problem.message
