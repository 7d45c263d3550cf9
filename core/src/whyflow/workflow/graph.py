"""Which step waits for which."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from weakref import WeakKeyDictionary

from whyflow.workflow.definition import Step, Workflow


class Graph:
    """The edges within the body, within `finally`, which starts when the body is over, and within each group.

    A plain step waits for every step above it, but only edges back to the previous plain step are
    kept, since that one waits for the rest. So a script of n steps has n edges.

    asking: the approvals, and the groups that have one within. gates: the approvals, and the groups that
    have one whose refusal nothing in them handles.
    """

    def __init__(self, steps: Sequence[Step]) -> None:
        self.asking = {step.id for step in steps if step.gate}
        self.gates = set(self.asking)
        sections: dict[tuple[str | None, bool], list[Step]] = {}
        named_within: dict[str, list[str | None]] = {}
        for step in reversed(steps):
            sections.setdefault((step.group, step.final), []).append(step)
            if step.is_group and step.handles_failure:
                self.gates.discard(step.id)
            if step.group is not None:
                named_within.setdefault(step.group, []).extend(_named(step, named_within))
                self._pass_up(step, step.group)
        self.waits_for: dict[str, tuple[str, ...]] = {}
        for section in reversed(sections.values()):
            self.waits_for.update(_edges(section[::-1], named_within, self.asking))
        self.followers: dict[str, list[str]] = {step.id: [] for step in steps}
        for follower, above in self.waits_for.items():
            for other in above:
                self.followers[other].append(follower)

    def _pass_up(self, step: Step, group: str) -> None:
        if step.id in self.asking:
            self.asking.add(group)
        if step.id in self.gates and not step.handles_failure:
            self.gates.add(group)

    def downstream(self, *steps: str) -> set[str]:
        """Every step that waits for one of these, directly or not."""
        return _reach(self.followers, steps)

    def upstream(self, step: str) -> set[str]:
        """Every step that this one waits for, directly or not."""
        return _reach(self.waits_for, [step])


def _reach(edges: Mapping[str, Sequence[str]], starts: Sequence[str]) -> set[str]:
    found: set[str] = set()
    pending = list(starts)
    while pending:
        new = [other for other in edges[pending.pop()] if other not in found]
        found.update(new)
        pending += new
    return found


def _named(step: Step, within: Mapping[str, list[str | None]]) -> list[str | None]:
    """The steps that it, or any step within it, needs or reads."""
    return [*(step.needs or ()), *step.reads, step.else_of, *within.get(step.id, ())]


def _edges(
    steps: Sequence[Step], within: Mapping[str, list[str | None]], asking: set[str]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    section = {step.id for step in steps}
    since_plain: list[str] = []
    gate: str | None = None
    for step in steps:
        if step.needs is None:
            yield step.id, tuple(since_plain)
            since_plain = []
            gate = step.id if step.id in asking else gate
        else:
            named = (*_named(step, within), gate)
            yield step.id, tuple(dict.fromkeys(other for other in named if other and other in section))
        since_plain.append(step.id)


_graphs: WeakKeyDictionary[Workflow, Graph] = WeakKeyDictionary()


def graph_of(workflow: Workflow) -> Graph:
    if (graph := _graphs.get(workflow)) is None:
        graph = _graphs[workflow] = Graph(workflow.steps)
    return graph
