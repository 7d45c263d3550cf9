"""Running small workflows, and watching the processes that they start."""

import json

import whyflow
from tests.waiting import until


class Bench:
    """An engine, and a folder for one workflow."""

    def __init__(self, engine, folder):
        self.engine = engine
        self.folder = folder

    def write(self, *steps, **top):
        path = self.folder / "flow.json"
        path.write_text(json.dumps({"name": "flow", "steps": steps, **top}, indent=1))
        return path

    def run(self, *steps, given=None, **top):
        return self.engine.run(self.engine.load(self.write(*steps, **top)), inputs=given or {})

    def bash(self, config, given=None, **keys):
        """Run one step named `it`, whose output is the run's."""
        inputs = {name: {} for name in given or {}}
        step = {"id": "it", "bash": config, **keys}
        return self.run(step, given=given, inputs=inputs, output="${{ steps.it.output }}")

    def output(self, config, given=None, **keys):
        run = self.bash(config, given, **keys)
        assert run.status == "succeeded", run.failure
        return run.output

    def failure(self, config, given=None, **keys):
        run = self.bash(config, given, **keys)
        assert run.status == "failed"
        return run.failure

    def problems(self, *steps, **top):
        try:
            self.engine.load(self.write(*steps, **top))
        except whyflow.Invalid as invalid:
            return invalid.problems
        return ()

    def step(self, run, name="it"):
        return next(step for step in self.engine.report(run.id)["steps"] if step["id"] == name)

    def ledger(self, run):
        return [entry["state"] for entry in self.engine.report(run.id)["effects"]]

    def pid(self, name):
        """The process id that a script writes to a file, once it is there."""
        path = self.folder / name
        until(lambda: path.exists() and path.read_text().endswith("\n"))
        return int(path.read_text())
