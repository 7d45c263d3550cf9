import attrs
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import whyflow
import whyflow_otel

PRIVATE = "private-value-4711"
MILLISECOND = 10**6


@attrs.frozen
class Nothing:
    pass


class Shop(whyflow.Connection):
    def tools(self):
        return [whyflow.Tool("price", self.price, effect="read")]

    def price(self, arguments, call, ctx):
        call.method, call.url, call.request = "GET", f"shop:{arguments['of']}", arguments
        if arguments["of"] == PRIVATE:
            raise whyflow.Failure("not_sold", f"Nobody sells {PRIVATE}.", sent=True)
        return 3


class Parts:
    @whyflow.hookimpl
    def whyflow_connectors(self):
        return [whyflow.Connector("shop", Nothing, lambda config, surroundings: Shop())]

    @whyflow.hookimpl
    def whyflow_node_types(self):
        confirm = lambda config, ctx: ctx.approve("ok", config).verdict  # noqa: E731
        return [whyflow.NodeType("confirm", whyflow.Json, confirm, effect="none")]


@pytest.fixture
def kit(whyflow_kit):
    whyflow_kit.use(whyflow_otel, Parts())
    return whyflow_kit


@pytest.fixture
def take_spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(exporter))
    monkeypatch.setattr(whyflow_otel, "tracer_provider", lambda: provider)

    def take():
        provider.force_flush()
        spans = exporter.get_finished_spans()
        exporter.clear()
        return spans

    yield take
    provider.shutdown()


def paths(spans):
    """Each span with its ancestors. They must form one trace, each within the time of its parent."""
    by_id = {span.context.span_id: span for span in spans}
    assert len({span.context.trace_id for span in spans}) == 1

    def path(span):
        if span.parent is None:
            return span.name
        parent = by_id[span.parent.span_id]
        # Reports give times in milliseconds.
        assert parent.start_time - MILLISECOND <= span.start_time <= span.end_time <= parent.end_time
        return f"{path(parent)} > {span.name}"

    return sorted(map(path, spans))


PRICES = """
    name: prices
    inputs: {goods: {type: array, default: [tea]}}
    connections: {shop: {type: shop}}
    steps:
      - id: ask
        for_each: inputs.goods
        tool: {name: shop.price, args: {of: "${{ item }}"}}
"""


def test_runs_steps_items_calls_and_children_nest(kit, take_spans):
    kit.write(PRICES, "prices.yaml")
    kit.run("name: order\nsteps: [{id: look, workflow: prices.yaml}, {id: never, if: 'false', set: 1}]")
    assert paths(take_spans()) == [
        "run order",
        "run order > step look",
        "run order > step look > run prices",
        "run order > step look > run prices > step ask",
        "run order > step look > run prices > step ask > item ask",
        "run order > step look > run prices > step ask > item ask > call shop.price",
        "run order > step never",
    ]


def test_a_wait_that_outlasts_its_engine_is_one_span(kit, take_spans):
    run = kit.run("name: slow\nsteps: [{id: first, set: 1}, {id: gate, confirm: Go on}]")
    assert not take_spans()
    kit.restart()
    kit.clock.advance("2d")
    kit.engine.approve(run.id)
    spans = take_spans()
    assert paths(spans) == ["run slow", "run slow > step first", "run slow > step gate"]
    [gate] = [span for span in spans if span.name == "step gate"]
    [wait] = gate.events
    assert wait.attributes["whyflow.kind"] == "approval"
    assert (gate.end_time - gate.start_time) / 1e9 >= wait.attributes["whyflow.seconds"] >= 2 * 86400


def test_a_crash_never_splits_or_repeats_a_trace(kit, take_spans):
    file = kit.write("name: two\nsteps: [{id: a, set: 1}, {id: b, set: 2}]")
    lost, restarts = [], 0
    for trial in kit.crash_sweep():
        trial.run(file)
        if spans := take_spans():
            assert paths(spans) == ["run two", "run two > step a", "run two > step b"], trial
        else:
            lost.append(trial.where)
        restarts += sum(event.name == "restart" for span in spans for event in span.events)
    assert restarts
    assert lost == ["after a commit"], "only a death just after the last commit loses the trace"


def test_a_failure_shows_its_code_and_no_value(kit, take_spans):
    run = kit.run(PRICES, {"goods": [PRIVATE]})
    spans = take_spans()
    assert PRIVATE in run.failure["cause"]
    assert [span.status.description for span in spans] == ["not_sold"] * 4
    assert not any(PRIVATE in span.to_json() for span in spans)


def test_a_run_with_more_spans_than_the_queue_holds_loses_none(kit, take_spans):
    workflow = "name: many\ninputs: {n: {}}\nsteps: [{id: each, for_each: inputs.n, parallel: 50, set: 1}]"
    kit.run(workflow, {"n": [0] * 2500})
    assert len(take_spans()) == 2502


def test_it_does_nothing_until_it_is_configured(monkeypatch):
    monkeypatch.delenv("OTEL_TRACES_EXPORTER", raising=False)
    assert whyflow_otel.tracer_provider() is None


def test_an_exporter_that_is_not_installed_is_named(kit, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "consol")
    assert kit.run_node("set", 1).status == "succeeded"
    assert "consol is not installed. Did you mean console?" in caplog.text
