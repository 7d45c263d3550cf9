"""A workflow that has passed every check, as plain data.

A version stores this form beside its text, so a run can be read and continued without checking the
file again, even after the checks have grown stricter or a plugin has gone.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeAlias

import attrs

from whyflow import structs
from whyflow.items import Item, of_path, path_of, prefixes
from whyflow.masking import MaskRules
from whyflow.values import Json
from whyflow.workflow.within import Site, Within

Effect: TypeAlias = Literal["none", "read", "idempotent", "write", "managed"]

# From a field's `path_text` to the line and column of its value, counted from 1. "" is the whole.
Places: TypeAlias = dict[str, tuple[int, int]]


@structs.frozen
class Retry:
    """`attempts` includes the first. An attempt that worked for `renew_after` seconds restores them all."""

    attempts: int
    delay: float = 1.0
    backoff: float = 2.0
    max_delay: float = 300.0
    renew_after: float | None = None


@structs.frozen
class Repeat:
    until: str
    every: float
    max: int
    collect: str | None = None
    on_max: Literal["fail", "continue"] = "fail"


@structs.frozen
class Mock:
    """Wraps the value, so that a mock of null differs from no mock."""

    value: Json


@structs.frozen
class Verify:
    """How to look for a write in doubt. Without `type`, its node type or tool does the looking.

    output: wraps the template of the write's result, if that isn't the read's own output.
    """

    type: str | None = None
    config: Json = None
    happened: str | None = None
    output: Mock | None = None
    look_for: float = 30.0
    resend_after: float | None = None
    timeout: float | None = None


def _paths(given: Iterable[str | Path]) -> tuple[str, ...]:
    return tuple(map(str, given))


@structs.frozen
class Sandbox:
    """What a sandboxed process may use beyond the least. Paths lead from the workflow's folder."""

    read: tuple[str, ...] = attrs.field(default=(), converter=_paths)
    write: tuple[str, ...] = attrs.field(default=(), converter=_paths)
    network: bool = False


@structs.frozen
class Step:
    """Expressions are kept as written, and `config` with its defaults and main field filled in.

    reads: the steps that any of its expressions name.
    per_item: the condition reads `item` or `index`. final: it stands under `finally`.
    group: the id of the group that it stands in. output: a group's own, if it has one.
    places: where its fields stand, leading from the step: `NODE_TYPE.env.NAME`, `if`.
    """

    id: str
    type: str
    config: Json = None
    name: str | None = None
    needs: tuple[str, ...] | None = None
    condition: str | None = None
    per_item: bool = False
    else_of: str | None = None
    for_each: str | None = None
    parallel: int = 1
    on_item_error: Literal["stop", "finish", "continue"] = "stop"
    repeat: Repeat | None = None
    retry: Retry | None = None
    timeout: float | None = None
    on_error: Literal["fail", "continue"] = "fail"
    effect: Effect | None = None
    idempotency_key: str | None = None
    on_key_conflict: Literal["fail", "skip"] = "fail"
    mask: MaskRules | None = None
    mock: Mock | None = None
    sandbox: Sandbox | None = None
    verify: Verify | None = None
    undo: Step | None = None
    undo_on_failure: bool = False
    gate: bool = False
    final: bool = False
    reads: tuple[str, ...] = ()
    callbacks: tuple[str, ...] = ()  # The `receive` steps whose addresses it gives out.
    is_group: bool = False
    group: str | None = None
    output: Json = None
    places: Places = attrs.field(factory=dict, eq=False)

    @property
    def nodes(self) -> list[tuple[str, Json]]:
        """The type and config of its own node, and of those under its `verify` and `undo`."""
        own = [] if self.is_group else [(self.type, self.config)]
        if self.verify is not None and self.verify.type is not None:
            own.append((self.verify.type, self.verify.config))
        return own + (self.undo.nodes if self.undo else [])

    @property
    def handles_failure(self) -> bool:
        """Whether what follows it goes on when it, or one of its items, has failed."""
        return "continue" in (self.on_error, self.on_item_error)


@structs.frozen
class Input:
    """`schema` is JSON Schema, with `default` if there is one."""

    schema: Json
    secret: bool = False


@structs.frozen
class Rate:
    """At most so many calls within any span of so many seconds."""

    calls: int
    seconds: float


@structs.frozen
class ConnectionDefinition:
    """`config` is every key but `type`, `mask`, `rate`, `at_once` and a notifier's `person`."""

    type: str
    config: Json
    mask: MaskRules | None = None
    person: str | None = None
    rate: Rate | None = None
    at_once: int | None = None


@structs.frozen
class AlertDefinition:
    """Whom to tell of what. `workflow` has the patterns of names that one in the settings covers."""

    connection: str
    status: tuple[str, ...] = ("failed",)
    silent_after: float | None = None
    late_after: float | None = None
    details: bool = False
    workflow: tuple[str, ...] = ("*",)


@structs.frozen
class TriggerDefinition:
    """`config` is every key but `if`, `key` and `inputs`, the one that names the kind included."""

    kind: str
    config: Json
    condition: str | None = None
    key: Json = None
    inputs: Json = None


@structs.frozen
class Case:
    """One entry of `tests`. Mocks may hold templates; `expect` has only the keys that were written."""

    name: str
    inputs: dict[str, Json] = attrs.Factory(dict)
    mocks: dict[str, Json] = attrs.Factory(dict)
    failures: dict[str, str] = attrs.Factory(dict)
    expect: dict[str, Json] = attrs.Factory(dict)

    def failure_at(self, step: str, item: Item) -> str | None:
        """The code that a unit is to fail with. `pay[3]` covers all that lies within item 3."""
        path = path_of(item)
        places = [*prefixes(item), *(of_path(path[:end]) for end in range(1, len(path) + 1))]
        keys = (step if each is None else f"{step}[{each}]" for each in reversed(places))
        return next((self.failures[key] for key in keys if key in self.failures), None)


@attrs.frozen(slots=False, eq=False)
class Workflow:
    """A checked workflow, with everything that defines it.

    path: the absolute path of its file, or if it holds its project's files the path among them.
    within: what it has from its project's file, if there is one.
    steps: the body, then `finally`; a group's follow it.
    files, children: held documents and child workflows, by the path as it was written.
    secrets: every name that follows `secrets.` in the file.
    places: where fields outside steps stand: `output.total`, `timeout`, `inputs.limit`.
    """

    name: str
    path: str
    text: str
    steps: tuple[Step, ...]
    description: str = ""
    project: str | None = None
    inputs: dict[str, Input] = attrs.Factory(dict)
    connections: dict[str, ConnectionDefinition] = attrs.Factory(dict)
    output: Json = None
    timeout: float | None = None
    undo_on_failure: bool = False
    concurrency: int | None = None
    concurrency_key: str | None = None
    runs_on: tuple[str, ...] = ()
    triggers: tuple[TriggerDefinition, ...] = ()
    alerts: tuple[AlertDefinition, ...] = ()
    tests: tuple[Case, ...] = ()
    secrets: tuple[str, ...] = ()
    files: dict[str, str] = attrs.Factory(dict)
    children: dict[str, Workflow] = attrs.Factory(dict)
    places: Places = attrs.Factory(dict)
    within: Within | None = None

    @property
    def holds_files(self) -> bool:
        """Whether it was published from a project, and so runs in a read-only copy."""
        return self.within is not None and self.within.tree is not None

    @property
    def folder(self) -> Path:
        """The folder of its file. Asking may unpack the copy."""
        return site.copy / self._parent if (site := self._site) else self._parent

    @property
    def root(self) -> Path:
        """The top folder of its project, or else that of its file. Asking may unpack the copy."""
        if site := self._site:
            return site.copy
        return Path(self.within.root) if self.within else self._parent

    @property
    def data_folder(self) -> Path:
        """The lasting folder from which the relative paths of inputs and triggers lead."""
        return site.data if (site := self._site) else self._parent

    @property
    def secret_folders(self) -> tuple[Path, ...]:
        """Where a `.env` is looked for, in order."""
        if site := self._site:
            return (site.own,)
        return tuple(dict.fromkeys([self._parent, self.root])) if self.within else (self._parent,)

    @property
    def vars(self) -> dict[str, Json]:
        return self.within.vars if self.within else {}

    @cached_property
    def fixed_roots(self) -> dict[str, Json]:
        """What any of its expressions may read."""
        return {"vars": self.vars} if self.within else {}

    @cached_property
    def compiled(self) -> dict[int, Any]:
        """Its templates that have been compiled, by the `id` of each as it is written."""
        return {}

    def place(self, site: Site) -> None:
        """Give this machine's folders to a version that holds files, and to its children."""
        if self.within and getattr(self.within, "site", None) is not site:
            self.within.place(site)
            for child in self.children.values():
                child.place(site)

    @property
    def _site(self) -> Site | None:
        return self.within.site if self.within and self.within.tree else None

    @cached_property
    def _parent(self) -> Path:
        return Path(self.path).parent

    @cached_property
    def by_id(self) -> dict[str, Step]:
        return {step.id: step for step in self.steps}

    @cached_property
    def masks(self) -> dict[str | None, MaskRules]:
        """By step, the rules of those that have their own."""
        return {step.id: step.mask for step in self.steps if step.mask is not None}

    @cached_property
    def node_types(self) -> tuple[str, ...]:
        """Those of its steps, and of the nodes under their `verify` and `undo`, sorted."""
        return tuple(sorted({name for step in self.steps for name, _ in step.nodes}))

    @cached_property
    def repeats(self) -> bool:
        return any(step.repeat for step in self.steps)

    @cached_property
    def inside(self) -> dict[str | None, list[Step]]:
        """By group, the steps that stand directly in it. None is the top of the file."""
        inside: dict[str | None, list[Step]] = {None: []}
        for step in self.steps:
            inside.setdefault(step.group, []).append(step)
        return inside

    def lineage(self, step: str) -> list[Step]:
        """The groups around a step, outermost first, and the step. An undo stands where its step does."""
        found = self.by_id[step.partition(".")[0]]
        return [found] if found.group is None else [*self.lineage(found.group), found]

    def family(self, step: str) -> list[Step]:
        """A step, and those within it at any depth."""
        return [
            self.by_id[step],
            *(each for inner in self.inside.get(step, ()) for each in self.family(inner.id)),
        ]
