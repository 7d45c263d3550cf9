"""The `tests` of a workflow: running them, and writing one from a recorded run."""

from __future__ import annotations

import functools
import math
import re

import yaml

from whyflow import loading, reports
from whyflow.contracts.store import RunQuery
from whyflow.engine.lookup import Lookup
from whyflow.engine.starting import Starter
from whyflow.engine.users import current_user
from whyflow.engine.workflows import Workflows
from whyflow.explain.branches import untaken
from whyflow.explain.expectations import mismatches
from whyflow.explain.recorded_cases import recorded_case
from whyflow.failures import Invalid, Refused
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.loading.input_files import as_paths
from whyflow.numbers import Exact
from whyflow.runtime.host import Host
from whyflow.runtime.runs import replay
from whyflow.runtime.runs.create import RunSpec
from whyflow.undecodable import Undecodable
from whyflow.workflow.definition import Case, Workflow

_WORDS = re.compile(r"[A-Za-z_][A-Za-z0-9_ ./-]*")


class TestCases:
    """Runs the tests of workflows."""

    def __init__(self, host: Host, lookup: Lookup, workflows: Workflows, starter: Starter) -> None:
        self._host = host
        self._store = host.store
        self._lookup = lookup
        self._workflows = workflows
        self._starter = starter

    def test(self, workflow: Workflow | str, *, by: str | None = None) -> list[reports.CaseReport]:
        """Run each case as a stored test run."""
        definition, number = (
            self._workflows.stored(workflow) if isinstance(workflow, str) else (workflow, None)
        )
        if not definition.tests:
            return []
        self._workflows.check_installed(definition)
        by = by or current_user()
        number = number or self._host.versions.save(definition, self._host.clock.now(), by)
        return [self._try_case(definition, number, case, by) for case in definition.tests]

    def _try_case(self, workflow: Workflow, version: int, case: Case, by: str) -> reports.CaseReport:
        result: reports.CaseReport = {
            "name": case.name,
            "passed": False,
            "run": None,
            "status": None,
            "mismatches": [],
            "untaken": untaken(workflow, None),
        }
        # A run knows its case by name.
        if next(each for each in workflow.tests if each.name == case.name) is not case:
            return result | {"mismatches": ["An earlier test has the same name. Give each its own."]}
        try:
            given = as_paths(workflow, case.inputs, workflow.folder)
            inputs = loading.check_inputs(workflow, given, self._host.settings.limits)
        except Invalid as invalid:
            return result | {
                "mismatches": [f"Its inputs are refused. {each.message}" for each in invalid.problems]
            }
        spec = RunSpec(workflow=workflow, version=version, inputs=inputs, mode="test", by=by, case=case.name)
        run = self._starter.start(spec, follow=True)
        view = replay.load_view(self._host, self._lookup.row(run.id))[0]
        found = mismatches(view, case.expect, self._host.registry.traits)
        result["untaken"] = untaken(workflow, view.state)
        return result | {"passed": not found, "run": run.id, "status": run.status, "mismatches": found}

    def case_from_run(self, workflow: Workflow | str, run: str) -> str:
        """A `tests` block, as YAML, whose one case plays a recorded run again. Masked values stay masked."""
        definition = self._workflows.stored(workflow)[0] if isinstance(workflow, str) else workflow
        row = self._lookup.row(run)
        if row.workflow != definition.name:
            raise Refused(f"Run {row.id} is a run of {row.workflow}, not of {definition.name}.")
        if row.progress.status not in ("succeeded", "failed", "rejected"):
            message = f"Run {row.id} is {row.progress.status}, which a test can't play again."
            raise Refused(message, "Choose one that succeeded, failed or was rejected.")

        @functools.cache
        def read(id: str) -> RunState | None:
            rows = self._store.runs(RunQuery(ids=[id]))
            return replay.Reader(self._host, rows[0]).state if rows else None

        def maker(unit: Unit) -> Unit | None:
            if unit.carried is None or not unit.reused:
                return unit
            state = read(unit.carried.run)
            return None if state is None else state.find(unit.step.id, unit.item)

        case, remarks = recorded_case(replay.Reader(self._host, row).state, definition, maker)
        text = yaml.dump(
            {"tests": [case]}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf
        )
        return "".join(f"# {remark}\n" for remark in remarks) + str(text)


class _Dumper(yaml.SafeDumper):
    """Indents lists as workflow files do, and quotes all text that could be read as something else."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None if _WORDS.fullmatch(text) else "'" if text.isprintable() else '"'
        if text.startswith("${{ `[\n") and text.replace("\n", "").isprintable():
            # A table of mocks, with a row on each line.
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(Undecodable, lambda dumper, text: dumper.represent_text(str(text)))
_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(
    Exact, lambda dumper, number: dumper.represent_scalar("tag:yaml.org,2002:float", repr(number))
)
