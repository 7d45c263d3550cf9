"""The `tests` of a workflow."""

from __future__ import annotations

from whyflow.engine.running import Running
from whyflow.values import Json
from whyflow.workflow.definition import Workflow


class Testing(Running):
    def test(self, workflow: Workflow | str, *, by: str | None = None) -> list[dict[str, Json]]:
        """Run each case as a stored test run: `[{name, passed, run (null if refused), status, mismatches: [text]}]`."""
        raise NotImplementedError

    def case_from_run(self, workflow: Workflow | str, run: str) -> str:
        """YAML of a `tests` block with one case."""
        raise NotImplementedError
