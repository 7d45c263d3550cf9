"""The engine's workbench, with a scheduler that is either stepped by hand or really served."""

import contextlib
import threading
import time

import whyflow
from tests.core.engine.bench import Bench
from tests.waiting import until
from whyflow_scheduler.service import WATCHERS


class Rig(Bench):
    def publish(self, *triggers, name="flow", steps="[{id: a, act: a}]", inputs="{}"):
        text = f"inputs: {inputs}\ntriggers: [{', '.join(triggers)}]\nsteps: {steps}\n"
        self.engine.publish(self.load(text, name))

    def set_clock(self, moment):
        self.clock.ahead = whyflow.parse_time(moment) - time.time()

    def watchers(self, engine=None):
        engine = engine or self.engine
        return [WATCHERS[each.kind](engine, each, threading.Event()) for each in engine.bindings()]

    def look(self, engine=None):
        """As a daemon that has just been started."""
        for watcher in self.watchers(engine):
            watcher.look()

    def finish(self):
        """Drive every queued run as far as it goes. Returns how many there were."""
        return len([self.engine.resume(run["id"]) for run in self.engine.runs(statuses=["queued"])])

    def started(self, name="flow"):
        return list(reversed(self.engine.runs(workflow=name, limit=1000)))

    def slots(self):
        return [run["scheduled_for"][:16] for run in self.started()]

    def firings(self, name="flow"):
        return list(reversed(self.engine.why_not_started(name)["firings"]))

    def reasons(self):
        return [each["reason"] for each in self.firings()]

    @contextlib.contextmanager
    def daemon(self, *services, **options):
        mine, engine = self.engine, self.open(**options)
        self.engine = mine
        thread = threading.Thread(target=engine.serve, args=(services or ["scheduler"],), daemon=True)
        thread.start()
        try:
            until(lambda: mine.status()["scheduler"])
            yield engine
        finally:
            engine.stop()
            thread.join(60)
            assert not thread.is_alive()
