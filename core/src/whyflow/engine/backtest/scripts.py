"""Whether the script files behind a request are those that the recorded attempt ran."""

from __future__ import annotations

from whyflow.engine.backtest.stage import Stage
from whyflow.journal.units import Unit
from whyflow.registry import Registry
from whyflow.runtime import scripts
from whyflow.values import Json
from whyflow.workflow.definition import Workflow


def stops_at_script(stage: Stage, unit: Unit, old: Unit, config: Json) -> bool:
    """If they aren't, or nobody can tell, that is the unit's finding. A reused result ran no script."""
    attempts = stage.recording.attempts(old, len(unit.rounds) + 1)
    if not attempts or old.supplied_by or not stage.host.registry.node_types[unit.step.type].starts_processes:
        return False
    recorded, workflow = attempts[-1].started.scripts or {}, stage.state.workflow
    if path := scripts.changed(workflow, recorded):
        stage.stick(unit, "changed", f"would use the changed file {path}")
    elif path := min(scripts.scripts_of(workflow, config).keys() - recorded.keys(), default=None):
        stage.cannot_tell(unit, f"the record doesn't say what {path} held then")
    return path is not None


def may_run_scripts(registry: Registry, workflow: Workflow | None) -> bool:
    """Then a child is played even if its own files are as they were."""
    if workflow is None:
        return False
    nodes = (registry.node_types.get(step.type) for step in workflow.steps)
    return any(node and node.starts_processes for node in nodes) or any(
        may_run_scripts(registry, child) for child in workflow.children.values()
    )
