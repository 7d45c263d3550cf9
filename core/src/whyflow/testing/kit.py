"""The kit, which runs a node type or a workflow in a few lines."""

from __future__ import annotations

import tempfile
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from whyflow.contracts.workspaces import Workspace
from whyflow.engine import Engine, Run
from whyflow.items import ItemChoice
from whyflow.jsontext import json_text
from whyflow.processes.ending import MARKER, having
from whyflow.runtime.artifacts import scratch
from whyflow.runtime.records import WORKSPACE_USES
from whyflow.runtime.workspaces import holds
from whyflow.testing.clock import FakeClock
from whyflow.testing.people import Person
from whyflow.testing.replaying import Replaying
from whyflow.testing.sweep import Trial, crash_sweep
from whyflow.values import Json


class Kit:
    """An engine for one test, kept in `folder` on SQLite. `engine` answers questions about the runs."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.clock = FakeClock()
        self._plugins: list[object] = []
        self._engine: Engine | None = None
        self._project: str | None = None

    @property
    def engine(self) -> Engine:
        if self._engine is None:
            self._engine = Engine(self.folder / "home", database="", plugins=self._plugins, clock=self.clock)
        return self._engine

    def use(self, *plugins: object) -> None:
        """Add plugins, whether or not they are installed. A broken one fails the test."""
        self._plugins += plugins
        self.restart()
        for each in self.engine.plugins():
            if each["error"] and each["distribution"] is None:
                raise AssertionError(f"The plugin {each['name']} is broken. {each['error']}")

    def confine(
        self, *, secrets: Sequence[str] = (), connections: Sequence[str] = (), hosts: Sequence[str] = ()
    ) -> None:
        """From now on, `run_node` runs under an account with these grants, that of the project `kit`."""
        self._project = "kit"
        self.engine.create_account("kit", secrets=secrets, connections=connections, hosts=hosts, replace=True)

    def replay_every_operation(self) -> None:
        """From now on, call each node again from the top after every one of its context operations."""
        self.use(Replaying())

    def restart(self) -> None:
        """Go on with a new engine, which knows only what was stored."""
        if self._engine is not None:
            self._engine.close()
        self._engine = None

    close = restart

    def write(self, text: str, name: str = "workflow.yaml") -> Path:
        """Save a file in the kit's folder, less its indentation."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def run(
        self,
        workflow: str | Path,
        inputs: Mapping[str, Json] | None = None,
        *,
        person: Person | None = None,
        test: bool = False,
    ) -> Run:
        """Run a workflow's text or file until it ends, or without a `person` until it needs one."""
        path = self.write(workflow) if isinstance(workflow, str) else workflow
        run = self.engine.run(self.engine.load(path), inputs, test=test)
        return person.see_through(self.engine, run) if person else run

    def run_node(
        self,
        node_type: str,
        config: Json,
        *,
        connections: Mapping[str, Json] | None = None,
        files: Mapping[str, Path] | None = None,
        person: Person | None = None,
        test: bool = False,
        **step: Json,
    ) -> Run:
        """Run one step with the id `node`, whose output is the run's. `step` takes keys such as `retry`.

        files: by name, inputs that the config can read as artifacts, with `${{ inputs.NAME }}`.
        """
        workflow = {
            "name": "node",
            **({"project": self._project} if self._project else {}),
            "inputs": {name: {"format": "file"} for name in files or {}},
            "connections": dict(connections or {}),
            "steps": [{"id": "node", node_type: config, **step}],
            "output": "${{ steps.node.output }}",
        }
        return self.run(
            self.write(json_text(workflow, indent=2, ascii=True), "node.json"),
            files,
            person=person,
            test=test,
        )

    def undo(self, run: Run) -> Run:
        """Undo a run that has ended. An undo that is left to a person fails the test."""
        undone = self.engine.undo(run.id)
        if (report := undone.summary["undo"]) is None or report["status"] != "done":
            raise AssertionError(f"The run was not undone: {undone.summary['why']}")
        return undone

    def artifacts(self, run: Run, step: str = "node", item: ItemChoice = None) -> dict[str, bytes]:
        """The content of the files that a step kept, by name."""
        names = [each["name"] for each in self.engine.artifacts(run.id, step, item, reveal=True)]
        return {
            name: self.engine.open_artifact(run.id, step, name, item, reveal=True).open().read()
            for name in names
        }

    def workspace(self, run: Run, step: str = "node", item_path: Sequence[int] = ()) -> Workspace:
        """The workspace that a step last had."""
        host = self.engine._host
        if (use := WORKSPACE_USES.of(run.id).get(host.store, holds.place_of(step, item_path))) is None:
            raise AssertionError(f"The step {step} has no workspace.")
        return holds.workspace_at(holds.top_of(host) / use.name)

    def lose_workspaces(self) -> None:
        """Delete them all, as if the runs had moved to another machine."""
        scratch.remove(holds.top_of(self.engine._host))

    def left_running(self, run: Run) -> list[int]:
        """The ids of the living processes that a run's steps started. `restart` dismisses kept ones."""
        return [pid for pid, attempt in having(MARKER) if attempt.startswith(f"{run.id}.")]

    def crash_sweep(self) -> Iterator[Trial]:
        """`whyflow.testing.crash_sweep` with the kit's plugins, in homes that no earlier sweep has used."""
        return crash_sweep(Path(tempfile.mkdtemp(prefix="sweep-", dir=self.folder)), plugins=self._plugins)
