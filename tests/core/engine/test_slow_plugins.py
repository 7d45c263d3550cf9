"""A plugin that doesn't return holds up its own step and nothing else. Each is stuck until the test says."""

import threading

import attrs
import pytest

import whyflow
from tests.core.engine.bench import Nodes
from tests.waiting import until
from whyflow.runtime import observers
from whyflow.runtime.runs.create import reads_last_success


class Stuck:
    def __init__(self):
        self.entered, self.released = threading.Event(), threading.Event()

    def __call__(self, result=None):
        self.entered.set()
        assert self.released.wait(60)
        return result


@pytest.fixture
def stuck(bench):
    stuck = Stuck()
    yield stuck
    stuck.released.set()


def plugin(**hooks):
    marked = {f"whyflow_{name}": staticmethod(whyflow.hookimpl(hook)) for name, hook in hooks.items()}
    return type("Slow", (), marked)()


def slow_to_prepare(place, stuck, sent):
    """A plugin whose node type `send` gets stuck at one place on the way to its write."""

    def at(here, result=None):
        return stuck(result) if here == place else result

    class Shop(whyflow.Connection):
        def tools(self):
            return at("tools", [whyflow.Tool("buy", lambda *_: None)])

    @attrs.frozen
    class NoConfig:
        pass

    @attrs.frozen
    class Send:
        tool: whyflow.Tool
        token: str = attrs.field(validator=lambda _, __, value: value == "sesame" and at("validator"))

    asked = []

    def find(name, folder):
        # The first to ask is the command that creates the run.
        asked.append(name)
        return at("secret" if len(asked) > 1 else "", "sesame")

    node = whyflow.NodeType(
        "send",
        Send,
        lambda config, ctx: sent.append(ctx.step),
        effect=lambda config: at("effect", "write"),
        retry=lambda config: at("retry"),
        target=lambda config: at("target", whyflow.Target("shop")),
    )
    return plugin(
        node_types=lambda: [node],
        connectors=lambda: [whyflow.Connector("shop", NoConfig, lambda *_: at("open", Shop()))],
        secret_providers=lambda: [whyflow.SecretProvider("vault", find)],
        idempotency_key=lambda entry: at("key") if entry.step == "slow" else None,
    )


PLACES = ["secret", "open", "tools", "validator", "effect", "retry", "target", "key"]
SLOW = """
connections:
  shop: {type: shop}
steps:
  - {id: slow, send: {tool: shop.buy, token: "${{ secrets.SLOW_TOKEN }}"}, %s}
"""
OTHERS = """
  - {id: first, needs: [], act: first}
  - {id: second, needs: [first], act: second}
  - {id: late, needs: [second], look: {name: late, hold: true}, timeout: 100ms, on_error: continue}
"""


def wait_for(bench, run, **statuses):
    until(lambda: bench.statuses(run).items() >= statuses.items())


@pytest.mark.parametrize("place", PLACES)
def test_other_steps_and_their_timeouts_go_on_beside_a_slow_preparation(bench, stuck, place):
    sent = []
    bench.open(slow_to_prepare(place, stuck, sent))
    with bench.background(SLOW % "" + OTHERS) as running:
        wait_for(bench, running, slow="running", second="succeeded", late="failed")
        assert stuck.entered.is_set() and sent == []
        stuck.released.set()
    assert (running.run.status, sent) == ("succeeded", ["slow"])
    assert ("slow", "done") in bench.ledger(running)


@pytest.mark.parametrize("place", PLACES)
def test_a_slow_preparation_times_out_with_nothing_sent(bench, stuck, place):
    sent = []
    bench.open(slow_to_prepare(place, stuck, sent))
    run = bench.run(SLOW % "timeout: 100ms")
    assert stuck.entered.wait(60)
    assert (run.status, run.summary["failure"]["code"]) == ("failed", "timeout")
    stuck.released.set()
    assert (sent, bench.ledger(run)) == ([], [])


@pytest.mark.parametrize("place", ["secret", "tools"])
def test_a_cancel_does_not_wait_for_a_slow_preparation(bench, stuck, place):
    sent = []
    bench.open(slow_to_prepare(place, stuck, sent))
    with bench.background(SLOW % "") as running:
        assert stuck.entered.wait(60)
        assert bench.engine.cancel(running.id).status == "cancelled"
    assert (sent, bench.ledger(running), bench.statuses(running)) == ([], [], {"slow": "stopped"})


def test_nothing_is_sent_if_a_preparation_ends_just_after_a_cancel(bench, stuck):
    sent = []
    bench.open(slow_to_prepare("tools", stuck, sent))
    with bench.background(SLOW % "") as running:
        assert stuck.entered.wait(60)
        bench.engine.cancel(running.id, follow=False)
        stuck.released.set()
    assert (running.run.status, sent) == ("cancelled", [])


def test_the_step_before_a_slow_preparation_is_committed(bench, stuck):
    bench.open(Nodes(lambda config: stuck("write"), slow=lambda value, ctx: None))
    with bench.background("- {id: before, act: before}\n- {id: slow, slow: 1}") as running:
        wait_for(bench, running, before="succeeded")
        assert bench.ledger(running) == [("before", "done")]
        stuck.released.set()


def test_a_chain_stays_on_one_thread(bench, monkeypatch):
    monkeypatch.setattr("whyflow.runtime.runs.errands._LOAN_SECONDS", 60)
    monkeypatch.setattr("whyflow.runtime.runs.driver._CHORE_SECONDS", 60)
    threads = set()

    def note(result):
        threads.add(threading.get_ident())
        return result

    bench.open(Nodes(lambda config: note("write"), here=lambda value, ctx: note(None)))
    assert bench.run("".join(f"- {{id: s{n}, here: 1}}\n" for n in range(20))).status == "succeeded"
    assert len(threads) == 1


def test_a_childs_secrets_are_loaded_beside_the_other_steps(bench, stuck):
    slow = whyflow.SecretProvider("vault", lambda name, folder: stuck("sesame"))
    bench.engine.publish(bench.load("- {id: use, look: '${{ secrets.SLOW_TOKEN }}'}", "child"))
    bench.open(plugin(secret_providers=lambda: [slow]))
    with bench.background("steps:\n  - {id: sub, workflow: {name: child}}" + OTHERS) as running:
        assert stuck.entered.wait(60)
        wait_for(bench, running, sub="running", late="failed")
        stuck.released.set()
    assert running.run.status == "succeeded"


@pytest.mark.parametrize("place", ["clean_up", "reconciler"])
def test_a_slow_recovery_delays_neither_other_steps_nor_a_cancel(bench, stuck, place, monkeypatch):
    def pay(value, ctx):
        paid.append(value)
        with ctx.on_stop(stopped.set):
            first.stop()
            first.stop()
            stopped.wait(60)
        ctx.raise_if_stopped()

    def reconcile(entry):
        return (stuck if place == "reconciler" else lambda found: found)(whyflow.Reconciled(True))

    paid, stopped = [], threading.Event()
    nodes = Nodes("write", {"clean_up": lambda attempt: place == "clean_up" and stuck()}, pay=pay)
    first = bench.open(nodes)
    with monkeypatch.context() as patch:
        # As in a crash, the attempt's end is never recorded.
        patch.setattr("whyflow.runtime.attempts.execution.conclude", lambda *_: None)
        run = bench.run(
            "steps:\n  - {id: pay, pay: 1}\n  - {id: nap, needs: [], wait: 1h}"
            + """
  - {id: late, needs: [nap], look: {name: late, hold: true}, timeout: 100ms, on_error: continue}
  - {id: ask, needs: [], approval: "Go on?"}
"""
        )
    engine = bench.open(nodes, plugin(reconcile_effect=reconcile))
    bench.clock.advance("2h")
    resuming = threading.Thread(target=engine.resume, args=[run.id], daemon=True)
    resuming.start()
    assert stuck.entered.wait(60)
    wait_for(bench, run, pay="running", late="failed", ask="waiting")
    engine.cancel(run.id, follow=False)
    wait_for(bench, run, pay="running", ask="stopped")
    stuck.released.set()
    resuming.join(60)
    assert (engine.report(run.id)["status"], bench.ledger(run), paid) == ("cancelled", [("pay", "done")], [1])


@pytest.mark.parametrize(
    "step", ["if: '`1` > `2`', set: 1", "act: {name: x, fails: 1}", "set: '${{ abs(run.id) }}'"]
)
def test_other_steps_go_on_beside_a_slow_explainer(bench, stuck, step, monkeypatch):
    monkeypatch.setattr("whyflow.runtime.runs.explainers._WORDING_SECONDS", 60)
    words = whyflow.Explanation("Worth the wait")
    bench.open(
        plugin(
            explain_condition=lambda condition: stuck([words.title]),
            explain_failure=lambda failure: stuck(words) if failure.step == "slow" else None,
        )
    )
    with bench.background(f"steps:\n  - {{id: slow, on_error: continue, {step}}}" + OTHERS) as running:
        assert stuck.entered.wait(60)
        wait_for(bench, running, late="failed")
        stuck.released.set()
    assert words.title in str(bench.step(running, "slow"))


def test_a_slow_explainer_is_asked_once_about_a_groups_timeout(bench, stuck, monkeypatch):
    monkeypatch.setattr("whyflow.runtime.runs.explainers._WORDING_SECONDS", 60)
    asked = []

    def explain(failure):
        if failure.step == "slow":
            asked.append(failure.code)
            stuck()

    bench.open(plugin(explain_failure=explain))
    with bench.background("- {id: slow, timeout: 1m, steps: [{id: nap, wait: 1h}]}") as running:
        assert stuck.entered.wait(60)
        # The run takes this in, and so decides again, while the explainer is still at it.
        bench.engine.cancel(running.id, follow=False)
        until(lambda: bench.engine.report(running.id)["stop"])
        assert asked == ["timeout"]
        stuck.released.set()


@pytest.mark.parametrize("hook", ["observe_event", "log_effect"])
def test_a_slow_observer_delays_only_the_return_of_run(bench, stuck, hook):
    told = []
    hooks = {
        "observe_event": lambda event: told.append(stuck((event["type"], event.get("step")))),
        "log_effect": lambda entry: told.append(stuck((entry.step, entry.state))),
    }
    bench.open(plugin(**{hook: hooks[hook]}))
    with bench.background("steps:" + OTHERS + "  - {id: last, look: {name: last, hold: true}}") as running:
        wait_for(bench, running, late="failed", last="running")
        bench.engine.cancel(running.id, follow=False)
        bench.world.released["last"].set()
        until(lambda: bench.engine.report(running.id)["ended_at"])
        assert (told, running.run) == ([], None)
        stuck.released.set()
    if hook == "log_effect":
        assert told == [(step, state) for step in ("first", "second") for state in ("in_flight", "done")]
    else:
        assert (told[0], told[-1]) == (("run_created", None), ("run_ended", None))
        assert [step for kind, step in told if kind == "step_ended"] == ["first", "second", "late", "last"]


def test_steps_wait_while_too_much_is_untold_and_nothing_is_dropped(bench, stuck, monkeypatch):
    monkeypatch.setattr(observers, "MOST_UNTOLD", 12)
    told = []
    bench.open(plugin(observe_event=lambda event: told.append(stuck(event["type"]))))
    with bench.background("".join(f"- {{id: s{n}, look: s{n}}}\n" for n in range(30))) as running:
        wait_for(bench, running, s2="succeeded")
        assert len(bench.world.acts) < 6
        stuck.released.set()
    assert told.count("step_ended") == 30


def test_close_waits_for_the_observers(bench, stuck):
    told = []
    engine = bench.open(plugin(observe_event=lambda event: told.append(stuck(event["type"]))))
    bench.run("- {id: a, set: 1}", detach=True)
    threading.Timer(0.1, stuck.released.set).start()
    engine.close()
    assert told == ["run_created"]


def test_a_key_hook_that_asks_to_be_last_still_comes_before_the_default(bench):
    class Last:
        @whyflow.hookimpl(trylast=True)
        def whyflow_idempotency_key(self, entry):
            return "mine"

    bench.open(Last())
    bench.run("- {id: a, act: a}")
    assert bench.world.keys == ["mine"]


@pytest.mark.parametrize(
    ("step", "reads"),
    [
        ("set: '${{ run.last_success }}'", True),
        ('set: "${{ run.last\\x5fsuccess }}"', True),
        ("set: '${{ run }}'", True),
        ("set: '${{ run.* }}'", True),
        ("set: '${{ [`1`][?run.last_success] }}'", True),
        ("if: run.last_success, set: 1", True),
        ("name: last_success, set: '${{ run.id }}'", False),
    ],
)
def test_only_expressions_say_whether_the_last_success_is_read(bench, step, reads):
    assert reads_last_success(bench.load(f"- {{id: a, {step}}}")) is reads


def test_a_prepared_write_is_called_off_by_a_cancel_that_comes_while_the_next_is_prepared(
    bench, stuck, monkeypatch
):
    monkeypatch.setattr("whyflow.runtime.runs.errands._LOAN_SECONDS", 60)
    bench.open(plugin(idempotency_key=lambda entry: stuck() if entry.step == "slow" else None))
    with bench.background("- {id: quick, act: quick}\n- {id: slow, act: slow, needs: []}") as running:
        assert stuck.entered.wait(60)
        bench.engine.cancel(running.id, follow=False)
        stuck.released.set()
    assert (running.run.status, bench.world.acts) == ("cancelled", [])
