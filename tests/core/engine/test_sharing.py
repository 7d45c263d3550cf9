"""Connections with `rate` and `at_once`, and what a refusal for speed does to all who use one."""

import threading
import time
from collections import defaultdict

import attrs
import pytest

import whyflow
from tests.core.engine.bench import Nodes
from tests.waiting import until
from whyflow.runtime.host import Clock
from whyflow.testing import FakeClock, Inbox


@attrs.frozen
class Address:
    to: str = "there"


@attrs.frozen
class Use:
    connection: whyflow.Connection
    name: str = ""
    hold: bool = False
    other: whyflow.Connection | None = None


class Api:
    """A plugin with a connection type, its tools, and a step that uses it."""

    def __init__(self):
        self.calls, self.times, self.most_at_once = [], [], 0
        self.refuses = lambda now: None
        self.released = defaultdict(threading.Event)
        self._under_way, self._lock = 0, threading.Lock()

    def call(self, name, ctx, hold=False):
        with self._lock:
            if failure := self.refuses(ctx.now()):
                raise failure
            self.calls.append(name)
            self.times.append(ctx.now())
            self._under_way += 1
            self.most_at_once = max(self.most_at_once, self._under_way)
        self.released[name].wait(60 if hold else 0.002)
        with self._lock:
            self._under_way -= 1

    def most_within(self, seconds):
        return max(sum(start <= each < start + seconds for each in self.times) for start in self.times)

    def allow(self, calls, seconds, retry_after=None):
        def refuses(now):
            full = sum(each > now - seconds for each in self.times) >= calls
            return too_fast(retry_after) if full else None

        self.refuses = refuses

    @whyflow.hookimpl
    def whyflow_connectors(self):
        def tool(name, effect):
            return whyflow.Tool(name, lambda _, call, ctx: self.call(name, ctx), effect=effect)

        class Connection(whyflow.Connection):
            def tools(self):
                return [tool("get", "read"), tool("post", "write")]

        def open(config, _):
            connection = Connection()
            connection.destination = config.to
            return connection

        return [whyflow.Connector("api", Address, open, remote_tools=True)]

    @whyflow.hookimpl
    def whyflow_node_types(self):
        def run(config, ctx):
            self.call(config.name, ctx, config.hold)

        return [whyflow.NodeType("use", Use, run, retry=whyflow.Retry(3))]


class StillClock(FakeClock):
    def __init__(self):
        self.ahead = time.time()

    def now(self):
        return self.ahead


def too_fast(retry_after=None):
    return whyflow.Failure("rate_limited", "Too fast.", sent=True, retry_after=retry_after, too_fast=True)


def flow(limits, steps):
    return f"connections:\n  api: {{type: api, {limits}}}\nsteps:\n- " + "\n- ".join(steps)


def loop(count, more=""):
    items = list(range(count))
    return f"{{id: each, for_each: '`{items}`', parallel: {count}, use: {{connection: api}}{more}}}"


def one(name, hold=False):
    return f"{{id: {name}, use: {{connection: api, name: {name}, hold: {str(hold).lower()}}}}}"


@pytest.fixture
def api(bench):
    bench.open(api := Api())
    yield api
    for event in list(api.released.values()):
        event.set()


def attempts(bench, run, step="each"):
    items = [None] if step != "each" else range(len(bench.step(run, step)["items"]))
    return sum(len(bench.engine.step_report(run.id, step, item)["attempts"]) for item in items)


def waiting(bench, run):
    return until(lambda: bench.engine.get(run.id).summary["waiting"])[0]


def test_a_rate_holds_across_runs_and_waiting_costs_no_attempt(bench, api):
    runs = [bench.run(flow("rate: 5/m", [loop(8, ", retry: {attempts: 1}")]), name=name) for name in "ab"]
    assert [(run.status, attempts(bench, run)) for run in runs] == [("succeeded", 8)] * 2
    assert (len(api.calls), api.most_within(60)) == (16, 5)
    assert api.times[-1] - api.times[0] < 3 * 63
    told = [each["text"] for each in bench.engine.timeline(runs[0].id)]
    assert any(
        "waits for its turn on the connection api, which allows 5 calls in 1m" in each for each in told
    )


def test_limits_are_apart_for_another_destination_or_project_and_absent_in_a_test_run(bench, api):
    started = bench.clock.now()
    bench.run(flow("rate: 1/h", [one("a")]))
    bench.run(flow("rate: 1/h, to: elsewhere", [one("b")]))
    bench.run("project: other\n" + flow("rate: 1/h", [one("c")]), name="theirs")
    assert bench.run(flow("rate: 1/h", [loop(3)]), test=True).status == "succeeded"
    assert bench.clock.now() < started + 60
    bench.run(flow("rate: 1/h", [one("d")]))
    assert api.times[-1] >= api.times[0] + 3600


def test_at_once_holds_across_workers(bench, api):
    bench.open(api, clock=Clock())
    with bench.worker(api, clock=Clock(), settings={"runs_at_once": 2}), bench.worker(api, clock=Clock()):
        runs = [bench.run(flow("at_once: 2", [loop(6)]), detach=True) for _ in range(4)]
        assert [bench.engine.follow(run.id).status for run in runs] == ["succeeded"] * 4
    assert len(api.calls) == 24
    assert api.most_at_once <= 2


def test_a_step_in_line_holds_nothing_and_those_behind_a_cancelled_one_move_up(bench, api):
    # The clock stands still, so nobody goes on by looking again: each must be called.
    bench.clock = StillClock()
    bench.open(api)
    with bench.worker(api):
        holder = bench.run(flow("at_once: 1", [one("first", hold=True)]), detach=True)
        until(lambda: api.calls)
        runs = {}
        for name in ("second", "third", "fourth"):
            bench.clock.advance("100ms")
            runs[name] = bench.run(flow("at_once: 1", [one(name)]), detach=True)
            wait = waiting(bench, runs[name])
        assert (wait["reason"], wait["connection"]) == ("at_once", "api")
        assert wait["text"] == (
            "fourth waits for its turn on the connection api, which allows 1 call at once. "
            f"Run {holder.id} had a call under way."
        )
        assert bench.ledger(runs["second"]) == []
        assert bench.engine.cancel(runs["second"].id).status == "cancelled"
        api.released["first"].set()
        assert bench.engine.follow(runs["fourth"].id).status == "succeeded"
    assert api.calls == ["first", "third", "fourth"]


def test_a_run_that_never_comes_for_its_turn_is_passed_over(bench, api):
    bench.run(flow("rate: 1/m", [one("first")]))
    with bench.worker(api):
        absent = bench.run(flow("rate: 1/m", [one("absent")]), detach=True)
        waiting(bench, absent)
    bench.clock.advance("1s")
    assert bench.run(flow("rate: 1/m", [one("later")])).status == "succeeded"
    assert bench.engine.resume(absent.id).status == "succeeded"
    assert (api.calls, api.most_within(60)) == (["first", "later", "absent"], 1)


def test_a_step_with_two_connections_needs_a_turn_on_both(bench, api):
    text = flow("rate: 2/m", [loop(3).replace("connection: api", "connection: api, other: slow")])
    run = bench.run(text.replace("steps:", "  slow: {type: api, rate: 1/h}\nsteps:"))
    assert (run.status, len(api.calls), api.most_within(3600)) == ("succeeded", 3, 1)


def test_each_call_of_a_managed_node_takes_a_turn_and_a_replay_takes_none(bench, api):
    def works(_, ctx):
        connection, (get, post) = ctx.connection("api"), ctx.tools("api.*")

        def think():
            with ctx.take_turn(connection):
                api.call("think", ctx)

        def logged():
            with ctx.logged_call(connection):
                api.call("logged", ctx)

        ctx.call_tool("1", post, {})
        ctx.call_tool("2", get, {})
        ctx.remember("3", think)
        ctx.write("4", lambda _: api.call("write", ctx), connector="api")
        ctx.remember("5", logged)

    bench.open(api, Nodes(works=works))
    run = bench.run(flow("rate: 1/m, at_once: 1", ["{id: w, works: 1}"]))
    assert (run.status, attempts(bench, run, "w")) == ("succeeded", 1)
    assert (api.calls, api.most_within(60)) == (["post", "get", "think", "write", "logged"], 1)
    assert api.times[-1] - api.times[0] < 4 * 63


@pytest.mark.parametrize(("calls", "seconds", "retry_after"), [(5, 1, None), (5, 1, 1), (10, 60, None)])
def test_without_a_setting_a_burst_finishes_late_rather_than_fails(bench, api, calls, seconds, retry_after):
    api.allow(calls, seconds, retry_after)
    run = bench.run(flow("", [loop(40, ", retry: {attempts: 1}")]))
    assert (run.status, len(api.calls)) == ("succeeded", 40)
    assert api.times[-1] - api.times[0] < 3 * 40 / calls * seconds
    assert attempts(bench, run) < 40 * 2.5


def test_a_refusal_slows_those_who_were_not_refused(bench, api):
    refused_at, api.refuses = bench.clock.now(), lambda now: too_fast(100)
    assert bench.run(flow("", [one("a")[:-1] + ", retry: {attempts: 1}}"])).status == "failed"
    api.refuses = lambda now: None
    bench.open(api)
    run = bench.run(flow("", [one("b")]), name="another")
    assert api.times[0] >= refused_at + 100
    assert any("is slowed since" in each["text"] for each in bench.engine.timeline(run.id))


@pytest.mark.parametrize("passed_before", [False, True])
def test_a_connection_that_refuses_everything_fails_its_steps_in_the_end(bench, api, passed_before):
    if passed_before:
        bench.run(flow("", [one("a")]))
    api.refuses, started = lambda now: too_fast(), bench.clock.now()
    run = bench.run(flow("", [loop(5)]))
    assert (run.status, run.summary["failure"]["code"]) == ("failed", "rate_limited")
    assert bench.clock.now() - started < (600 if passed_before else 30)


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("rate: 5", "a slash and a span of time"),
        ("rate: 0/s", "a slash and a span of time"),
        ("rate: 5/0s", "a slash and a span of time"),
        ("rate: 5/fortnight", "a slash and a span of time"),
        ("rate: '${{ inputs.rate }}'", "can't hold a template"),
        ("at_once: 0", "at least 1"),
    ],
)
def test_a_limit_that_makes_no_sense_is_refused(bench, api, written, words):
    with pytest.raises(whyflow.Invalid, match=words):
        bench.load(flow(written, [one("a")]))


def test_the_engines_own_messages_keep_to_a_notifiers_rate(bench):
    bench.open(inbox := Inbox(), settings={"public_url": "https://flows.example.com"})
    run = bench.run(
        """
        connections:
          ops: {type: inbox, rate: 2/h, at_once: 1}
        steps:
          - {id: ok, for_each: [1, 2, 3], parallel: 3, approval: {title: Go, notify: [ops]}}
        """
    )
    assert (run.status, len(inbox.messages)) == ("waiting", 2)
    [letter] = bench.engine.status()["undelivered"]
    assert "waits for its turn" in letter["error"]
    bench.clock.advance("62m")
    with bench.worker(inbox, settings={"public_url": "https://flows.example.com"}):
        until(lambda: len(inbox.messages) == 3)
