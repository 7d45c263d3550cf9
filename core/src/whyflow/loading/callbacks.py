"""Checks the steps that give out a callback address against the `receive` steps that they name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import attrs

from whyflow.expressions import expressions_in
from whyflow.loading.references import CallbackRead
from whyflow.loading.source import SourceNode
from whyflow.loading.state import LoadState
from whyflow.values import Json, Keys
from whyflow.words import suggestion
from whyflow.workflow.definition import Step, Workflow

_ONE_GROUP = "Put both steps in one group with that for_each or repeat."


def link_callbacks(
    context: LoadState, steps: Sequence[Step], nodes: Sequence[SourceNode]
) -> tuple[Step, ...]:
    """The steps of a file that has no problem so far, with what their addresses make them wait for."""
    reads = context.references.callbacks
    links = _Links(context, steps)
    for read in reads:
        links.add(read)
    named = {read.receiver for read in reads}
    for step, node in zip(steps, nodes, strict=True):
        if _has_own_key(step) and step.id not in named:
            message = f"{step.id} has no key, and no step gives out its address, so no event could reach it."
            hint = f"Give it a key, or pass ${{{{ run.callbacks.{step.id} }}}} on in a step above."
            context.source.report(node.value["receive"].label, "callback_unread", message, hint)
    return tuple(links.steps.values())


class _Links:
    def __init__(self, context: LoadState, steps: Sequence[Step]) -> None:
        self._source = context.source
        self._children = context.children
        self._positions = context.references.positions
        self.steps = {step.id: step for step in steps}

    def add(self, read: CallbackRead) -> None:
        giver, receiver = self.steps[read.giver], self.steps.get(read.receiver)
        if receiver is None or receiver.type != "receive":
            known = [each.id for each in self.steps.values() if each.type == "receive"]
            fault = f"There is no receive step {read.receiver}.", suggestion(read.receiver[:100], known)
            self._source.report(read.node, "callback_unavailable", *fault, read.span)
        elif found := next(self._faults(giver, receiver), None):
            self._source.report(read.node, "callback_unavailable", *found, read.span)
        elif _has_own_key(receiver) and (
            keyed := _keyed_write(self.steps.values(), self._children, [("run", "callbacks", receiver.id)])
        ):
            message = (
                f"{keyed.id} has a business key, so another run would skip it, and {receiver.id} would wait "
                "there at an address that nobody has."
            )
            hint = f"Give {receiver.id} a key that is made of the same data as that idempotency_key."
            self._source.report(read.node, "callback_skippable", message, hint, read.span)
        else:
            self._link(giver, receiver)

    def _faults(self, giver: Step, receiver: Step) -> Iterator[tuple[str, str]]:
        name, around = receiver.id, self._groups(giver)
        if self._positions[name] <= self._positions[giver.id]:
            yield f"{name} doesn't stand below this step.", "Only a step above it can give out its address."
        if receiver.repeat is not None:
            yield f"{name} repeats, so it isn't clear which round's address this is.", _ONE_GROUP
        beside = (giver.group, giver.for_each, giver.repeat) == (receiver.group, receiver.for_each, None)
        if receiver.for_each is not None and not beside:
            yield f"{name} has an address for each item, and this step has other items or none.", _ONE_GROUP
        for group in (self.steps[each] for each in self._groups(receiver) if each not in around):
            if group.for_each is not None or group.repeat is not None:
                yield (
                    f"{name} has an address for each pass of {group.id}.",
                    f"Move this step into {group.id}.",
                )
        for path in _key_reads(receiver):
            if path[:2] == ("run", "callbacks") or (
                path[0] == "steps" and not self._knows(giver, receiver, path[1])
            ):
                message = f"The key of {name} reads {path[0]}.{path[1]}, which isn't known yet at this step."
                yield message, "Make the key of what stands above, or leave it out."

    def _knows(self, giver: Step, receiver: Step, name: str | int) -> bool:
        """Whether a step that the receiver reads means the same to the giver."""
        step, around = self.steps[str(name)], self._groups(giver)
        if step.id in around:
            return step.id in self._groups(receiver)
        return self._positions[step.id] < self._positions[giver.id] and step.group in (None, *around)

    def _link(self, giver: Step, receiver: Step) -> None:
        """The giver waits for what the key reads. A receiver whose key changes with its giver reads that."""
        around, beside = self._groups(giver), (None, *self._groups(receiver))
        paths = _key_reads(receiver)
        needed = [str(path[1]) for path in paths if path[0] == "steps" and path[1] not in around]
        self.steps[giver.id] = attrs.evolve(
            giver, callbacks=_joined(giver.callbacks, receiver.id), reads=_joined(giver.reads, *needed)
        )
        if _has_own_key(receiver):
            seen = next(each for each in (giver.id, *around) if self.steps[each].group in beside)
            self.steps[receiver.id] = attrs.evolve(receiver, reads=_joined(receiver.reads, seen))

    def _groups(self, step: Step) -> list[str]:
        """Those around it, innermost first."""
        return [] if step.group is None else [step.group, *self._groups(self.steps[step.group])]


def _has_own_key(step: Step) -> bool:
    return step.type == "receive" and "key" not in step.config


def _keyed_write(steps: Iterable[Step], children: Mapping[str, Workflow], holders: list[Keys]) -> Step | None:
    """A step with a business key that gets the value at one of these paths, also through `set` or a child."""
    for step in steps:
        places = [
            place for place, path in _reads(step.config) if any(_overlap(path, each) for each in holders)
        ]
        if places and step.idempotency_key is not None:
            return step
        if step.type == "set":
            # The output of a loop or of rounds has another shape than the config.
            plain = step.for_each is None and step.repeat is None
            holders += (("steps", step.id, "output", *(place if plain else ())) for place in places)
        child = children.get(str(step.config.get("file"))) if places and step.type == "workflow" else None
        # A place in the config, `inputs.NAME`, is the path by which the child reads it.
        if child is not None and (found := _keyed_write(child.steps, child.children, places)):
            return found
    return None


def _overlap(one: Keys, other: Keys) -> bool:
    """Whether either value holds the other. A whole `run` has no addresses."""
    return one != ("run",) and one[: len(other)] == other[: len(one)]


def _reads(value: Json, place: Keys = ()) -> Iterator[tuple[Keys, Keys]]:
    """Each path that the templates in a value read, with the place of the template."""
    if isinstance(value, str):
        yield from ((place, each.keys) for _, found in expressions_in(value) for each in found.references)
    elif isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _reads(member, (*place, key))


def _key_reads(receiver: Step) -> list[Keys]:
    return [path for _, path in _reads(receiver.config.get("key"))]


def _joined(known: tuple[str, ...], *more: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*known, *more)))
