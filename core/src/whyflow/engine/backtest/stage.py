"""The run that a backtest imagines, held in memory beside the recorded one."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable

import attrs

from whyflow import reports
from whyflow.engine.backtest import masked
from whyflow.engine.backtest.changes import Changes
from whyflow.engine.backtest.findings import Finding
from whyflow.engine.backtest.recording import Recording
from whyflow.expressions import Scope
from whyflow.failures import FailureRecord
from whyflow.items import in_round, within
from whyflow.journal import events as ev
from whyflow.journal.units import Unit
from whyflow.masking import MaskRules
from whyflow.runtime.host import Host
from whyflow.runtime.redaction.event_split import Split, split, without_everything
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.runtime.runs import replay
from whyflow.runtime.runs.create import reads_last_success
from whyflow.runtime.runs.explainers import worded
from whyflow.secrets import Redactor
from whyflow.values import Json, canonical, same
from whyflow.workflow.definition import Workflow

MASKED = "a changed expression reads a masked value"
REPLACES_MASKED = "it takes the place of a masked result"


def stand_in(name: str) -> str:
    """No secret is looked up. Both versions get the same text for a name, so they can be compared."""
    return f"stand-in-for-{name}"


class Stage:
    """The imagined run, how its units pair with the recorded ones, and what has been found.

    inputs: the names of those whose values differ. changed: the steps that have ended otherwise than then.
    stuck: the units that can't go on, each with the finding that says why.
    repeated: for each recorded unit, in how many rounds its request has been made again.
    """

    def __init__(
        self, host: Host, recording: Recording, workflow: Workflow, inputs: Json, reveal: bool
    ) -> None:
        self.host = host
        self.recording = recording
        self.reveal = reveal
        old = recording.state
        true, shown = (inputs.true, inputs.shown) if type(inputs) is ev.Veiled else (inputs, inputs)
        created = attrs.evolve(old.created, inputs=true, queued=False)
        twin = attrs.evolve(recording.view.shown.created, inputs=shown, queued=False)
        self.view = replay.new_view(host, workflow, Split(created, created if twin == created else twin))
        self.state, self.view.undoes = self.view.state, False
        self.changes = Changes(old.workflow, workflow)
        given = old.created.inputs
        self.inputs = {name for name in given | true if not same(given.get(name), true.get(name))}
        self.changed: set[str] = set()
        self.findings: list[Finding] = []
        self.stuck: dict[Unit | None, Finding | None] = {}
        self.repeated: dict[Unit, int] = {}
        self._items: dict[Unit, list[int | None]] = {}
        self._lacks_last_success = reads_last_success(workflow) and not reads_last_success(old.workflow)

    def old_index(self, loop: Unit, index: int) -> int | None:
        return self._items[loop][index] if loop in self._items else index

    def old(self, unit: Unit) -> Unit | None:
        """The recorded unit that stands for one of the imagined run."""
        if unit.index is not None:
            return self.old_item(unit.whole, unit.index)
        recorded, frame = self.recording.state, unit.frame
        if frame.owner is None:
            return recorded.steps.get(unit.step.id)
        if (group := self.old(frame.owner)) is None or group.inner is None:
            return None
        if group.step.repeat is None:
            return group.inner.steps.get(unit.step.id) if frame.round == 1 else None
        then = recorded.frames[group.step.id].get(in_round(group.item, frame.round))
        return then.steps.get(unit.step.id) if then else None

    def old_item(self, loop: Unit, index: int) -> Unit | None:
        old, at = self.old(loop), self.old_index(loop, index)
        return (
            old.loop.units[at] if old and old.loop and at is not None and at < len(old.loop.units) else None
        )

    def old_at(self, failure: FailureRecord) -> Unit | None:
        unit = self.state.find(failure.step, failure.item)
        return unit and self.old(unit)

    def pair_items(self, unit: Unit) -> None:
        """Pair a changed list's items with their equals, so that dropping one doesn't shift all the rest."""
        old = self.old(unit)
        assert unit.loop is not None
        before = old.loop.items if old and old.loop else []
        if same(before, unit.loop.items):
            return
        free: dict[str, deque[int]] = {}
        for index, item in enumerate(before):
            free.setdefault(canonical(item), deque()).append(index)
        pairs = [
            equals.popleft() if (equals := free.get(canonical(item))) else None for item in unit.loop.items
        ]
        left = {index for equals in free.values() for index in equals}
        self._items[unit] = [
            index if paired is None and index in left else paired for index, paired in enumerate(pairs)
        ]

    def record(self, event: ev.Event, shown: ev.Event | None = None) -> None:
        """Fold in an event whose values need no hiding, or have been hidden before."""
        replay.advance(self.view, Split(event, shown or event))

    def record_new(self, event: ev.Event, rules: MaskRules | None = None) -> None:
        """Fold in an event with a value or a failure that was computed here."""
        if getattr(event, "failure", None) is not None:
            event = worded(event, self.host.registry)
        replay.advance(self.view, split(event, self._hider(), rules))

    @functools.cached_property
    def _tree(self) -> RunTree:
        """A copy of its own, so that what it learns here is never stored."""
        tree = RunTree(self.state.created.tree, self.host.store, self.host.vault)
        if self.reveal:
            tree.refresh()
        return tree

    def _hider(self) -> RunTree:
        """Without `reveal`, one that knows no text, since hiding a guess would tell that it is right.

        What comes from the record is hidden all the same: expressions pass on its shown form.
        """
        if not self.reveal:
            self._tree.redactor = Redactor()
        return self._tree

    def hide(self, value: Json, step: str | None = None) -> Json:
        """What may be quoted of a value, by the rules of both versions."""
        rules = MaskRules()
        for workflow in (self.recording.state.workflow, self.state.workflow):
            own = [workflow.by_id[step]] if step in workflow.by_id else []
            connections = [*workflow.connections.values(), *self.host.settings.connections.values()]
            for mask in [each.mask for each in own] + [each.mask for each in connections]:
                rules = rules.merged(mask)
        # What either version exempts, the other may not.
        rules = attrs.evolve(without_everything(rules) or rules, exempt=())
        return self._hider().redactor.value(value, rules)

    def find(self, kind: reports.DifferenceKind, unit: Unit | None, does: str, detail: str = "") -> Finding:
        step = unit.step.id if unit else None
        self.findings.append(found := Finding(kind, step, does, detail and self.hide(detail, step)))
        return found

    def stick(self, unit: Unit | None, kind: reports.DifferenceKind, does: str, detail: str = "") -> Finding:
        self.stuck[unit] = found = self.find(kind, unit, does, detail)
        return found

    def cannot_tell(self, unit: Unit | None, why: str) -> None:
        self.stick(unit, "unknown", "unknown" if unit else "unknown how it would end", why)

    def scopes(
        self, unit: Unit | None, index: int | None, secret: Callable[[str], str] = stand_in
    ) -> tuple[Scope | None, Scope]:
        """What the expressions of a step or item saw then, and see now. No unit stands for `output`.

        `index` is for an item of the unit that hasn't begun.
        """
        step, round = (unit.step.id, len(unit.rounds) + 1) if unit else (None, 1)
        item = None if unit is None else unit.item if index is None else within(unit.item, index)
        at_end = unit is not None and unit.phase in ("settling", "grouping")
        now = self.view.scope(step, item, with_output=at_end, secret=secret)
        old = unit and (self.old(unit) if index is None else self.old_item(unit, index))
        if step and old is None:
            return None, now
        then = self.recording.view.scope(step, old.item if old else None, secret=secret)
        return self.recording.as_then(then, old, round, at_end=at_end), now

    def may_evaluate(self, unit: Unit | None, part: str, index: int | None = None) -> bool:
        """Whether a part of a step, or else the workflow's output, can be computed. If not, it is stuck."""
        hides = self.view.shown is not self.state or self.recording.view.shown is not self.recording.state
        if not (self._lacks_last_success or (hides and not self.reveal)):
            return True
        before = self.recording.state.workflow
        if unit is None:
            old, new = masked.templates(before.output), masked.templates(self.state.workflow.output)
        else:
            old, new = masked.written(before.by_id.get(unit.step.id), part), masked.written(unit.step, part)
        then, now = self.scopes(unit, index)
        if (
            then is None
            and unit is not None
            and (unit.item, index) != (None, None)
            and self._is_untouched(unit)
        ):
            # The item's turn never came then, and there is nothing new about it.
            then = now
        for expression, scope in masked.changed_expressions(old, then, new, now):
            paths = [each.keys[:2] for each in expression.references]
            if self._lacks_last_success and {("run",), ("run", "last_success")}.intersection(paths):
                self.cannot_tell(unit, "the run didn't record run.last_success")
            elif not self.reveal and masked.looks_at_masked(expression, scope):
                self.cannot_tell(unit, MASKED)
        if unit and part == "repeat" and unit not in self.stuck and self._collects_over_masked(unit):
            self.cannot_tell(unit, REPLACES_MASKED)
        return unit not in self.stuck

    def gave_masked(self, unit: Unit) -> bool:
        """Whether the recorded step's output has a part that the caller may not see."""
        recorded, step = self.recording, unit.step.id
        olds = (
            recorded.state.units_of(step) if step in recorded.state.workflow.by_id and not self.reveal else ()
        )
        return not all(same(old.output, recorded.shown(old).output) for old in olds)

    def _collects_over_masked(self, unit: Unit) -> bool:
        old = self.old(unit.whole)
        then, now = (each and each.step.repeat and each.step.repeat.collect for each in (old, unit))
        return then != now and self.gave_masked(unit)

    def _is_untouched(self, unit: Unit) -> bool:
        around = [each.whole for each in (unit, *unit.enclosing())]
        known = unit.step.id in self.recording.state.workflow.by_id and self._items.keys().isdisjoint(around)
        return known and self.reads_alike(unit)

    def reads_alike(self, unit: Unit) -> bool:
        """Whether nothing has changed that it reads, itself or as the item or last round of a group."""
        workflow = self.state.workflow
        lineage = workflow.lineage(unit.step.id)
        read = [other for step in lineage for other in step.reads]
        read += [inner.id for group in lineage[:-1] if group.repeat for inner in workflow.family(group.id)]
        return not self.inputs and self.changed.isdisjoint(read)
