"""What a backtest can't play: triggers, children by name, and what lies outside any version."""

from __future__ import annotations

from collections.abc import Iterator

from whyflow.contracts.store import RunQuery
from whyflow.engine.backtest.outcomes import COMPUTED
from whyflow.engine.triggers.bindings import by_identity
from whyflow.expressions import expressions_in
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.runtime.host import Host
from whyflow.values import Json, canonical, dig, texts_in, to_text
from whyflow.workflow.definition import Workflow

_PROGRAMS = "installed programs and packages, and files that a script finds by a computed path"


def unseen_in(host: Host, workflow: Workflow) -> list[str]:
    """What may have changed without a trace in any run's record."""
    head = host.versions.find_head(workflow.name)
    live = _triggers(host.versions.workflow(workflow.name, head.live)) if head and head.live else {}
    starts_others = any(live.get(id) != terms for id, terms in _triggers(workflow).items())
    found = ["the runs that its new or changed triggers would start"] * starts_others
    return found + list(dict.fromkeys(_outside(host, workflow)))


def _outside(host: Host, workflow: Workflow) -> Iterator[str]:
    shared = host.settings.connections.keys() - workflow.connections.keys()
    for step in workflow.steps:
        for kind, config in step.nodes:
            if (node := host.registry.node_types.get(kind)) and node.starts_processes:
                yield _PROGRAMS
            if kind == "workflow" and dig(config, ("name",)):
                yield f"the steps of the child that {step.id} calls by name"
            elif kind not in COMPUTED:
                named = {text.partition(".")[0] for _, text in texts_in(config)}
                yield from (f"the shared connection {name}" for name in sorted(named & shared))
                if shared and "${{" in to_text(dig(config, ("connection",))):
                    yield f"any shared connection that {step.id} chooses"
    for child in workflow.children.values():
        yield from _outside(host, child)


def lost_its_trigger(run: RunState, workflow: Workflow) -> bool:
    """Whether the trigger that started a run might now give it other inputs, or not start it."""
    id = run.created.trigger.get("id")
    return id is not None and _triggers(run.workflow).get(id) != _triggers(workflow).get(id)


def _triggers(workflow: Workflow) -> dict[str, str]:
    """By identity, all that decides what each starts."""
    found = {}
    for id, each in by_identity(workflow).items():
        terms = [each.config, each.key, each.inputs, each.condition and f"${{{{ {each.condition} }}}}"]
        expressions = (expression for _, text in texts_in(terms) for _, expression in expressions_in(text))
        paths = (reference.keys for expression in expressions for reference in expression.references)
        found[id] = canonical([terms, [dig(workflow.fixed_roots, path) for path in paths]])
    return found


def republished_child(host: Host, old: Unit, config: Json) -> str | None:
    """The name that a step calls, if its live version is not the one that the recorded child had."""
    name = dig(config, ("name",)) if old.step.type == "workflow" else None
    if not isinstance(name, str) or not old.children:
        return None
    rows = host.store.runs(RunQuery(ids=[each.started.run for each in old.children]))
    head = host.versions.find_head(rows[0].workflow) if rows else None
    return name if head and any(row.version != head.live for row in rows) else None
