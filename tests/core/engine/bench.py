"""A workbench for the engine's behaviour: an engine on either database, and node types that keep count."""

import contextlib
import textwrap
import threading
from collections import defaultdict

import attrs

import whyflow
from tests.waiting import until
from whyflow.testing import FakeClock


@attrs.frozen
class Act:
    """Note `name` in the world. Fail the first `fails` times; with `hold`, wait to be released or stopped."""

    name: str
    value: whyflow.Json = None
    fails: int = 0
    sent: bool | None = True
    hold: bool = False
    to: str | None = None


class World:
    """A plugin whose `act` is a write and whose `look` is a read."""

    def __init__(self):
        self.acts = []
        self.keys = []
        self.entered = defaultdict(threading.Event)
        self.released = defaultdict(threading.Event)

    def run(self, config, ctx):
        self.acts.append(config.name)
        self.keys.append(ctx.idempotency_key)
        self.entered[config.name].set()
        if config.hold:
            with ctx.on_stop(self.released[config.name].set):
                assert self.released[config.name].wait(60)
            ctx.raise_if_stopped()
        if self.acts.count(config.name) <= config.fails:
            raise whyflow.Failure("boom", f"{config.name} went wrong.", sent=config.sent)
        return config.value

    @whyflow.hookimpl
    def whyflow_node_types(self):
        def target(config):
            return whyflow.Target("world", config.to)

        return [
            whyflow.NodeType("act", Act, self.run, main_field="name", target=target),
            whyflow.NodeType("look", Act, self.run, main_field="name", effect="read"),
        ]


class Nodes:
    """A plugin of managed node types, from functions of (value, ctx)."""

    def __init__(self, effect="managed", options=None, **functions):
        self.types = [
            whyflow.NodeType(name, whyflow.Json, function, effect=effect, **(options or {}))
            for name, function in functions.items()
        ]

    @whyflow.hookimpl
    def whyflow_node_types(self):
        return self.types


class Bench:
    def __init__(self, folder, database):
        self.folder = folder
        self.home = folder / "home"
        self.database = database
        self.world = World()
        self.clock = FakeClock()
        self.engines = []
        self.engine = self.open()

    def open(self, *plugins, world=True, **options):
        """Another engine on the same home, which becomes the bench's own."""
        options = {"database": self.database, "clock": self.clock} | options
        self.engine = whyflow.Engine(self.home, plugins=[*([self.world] * world), *plugins], **options)
        self.engines.append(self.engine)
        return self.engine

    def write(self, text, name="flow"):
        text = textwrap.dedent(text)
        path = self.folder / f"{name}.yaml"
        path.write_text(f"name: {name}\n" + ("steps:\n" if text.lstrip().startswith("-") else "") + text)
        return path

    def load(self, text, name="flow"):
        return self.engine.load(self.write(text, name))

    def run(self, text, inputs=None, name="flow", **options):
        return self.engine.run(self.load(text, name), inputs, **options)

    def step(self, run, step):
        return self.engine.step_report(run.id, step)

    def statuses(self, run):
        return {step["id"]: step["status"] for step in self.engine.report(run.id)["steps"]}

    def skips(self, run):
        return {
            each["id"]: each["skip"]["reason"] for each in self.engine.report(run.id)["steps"] if each["skip"]
        }

    def ledger(self, run):
        return [(each["step"], each["state"]) for each in self.engine.effects(run.id)]

    @contextlib.contextmanager
    def background(self, text, inputs=None, name="flow"):
        """Follow a run on another thread. `id` is there at once, and `run` after the block."""
        engine, workflow, result = self.engine, self.load(text, name), Background()

        def follow():
            result.run = engine.run(workflow, inputs, on_start=lambda id: setattr(result, "id", id))

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        until(lambda: result.id)
        yield result
        thread.join(60)
        assert result.run is not None

    @contextlib.contextmanager
    def worker(self, *plugins, **options):
        mine, engine = self.engine, self.open(*plugins, **options)
        self.engine, before = mine, mine.status()["workers"]
        thread = threading.Thread(target=engine.serve, args=(["worker"],), daemon=True)
        thread.start()
        until(lambda: mine.status()["workers"] > before)
        try:
            yield engine
        finally:
            engine.stop()
            thread.join(60)
            assert not thread.is_alive()

    def close(self):
        for engine in self.engines:
            engine.close()


@attrs.define
class Background:
    id: str | None = None
    run: whyflow.Run | None = None
