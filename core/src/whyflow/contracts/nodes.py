"""Node types: the kinds of step."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from whyflow import structs
from whyflow.contracts.checker import Checker
from whyflow.contracts.context import Context
from whyflow.contracts.context import Reconciled as Reconciled
from whyflow.contracts.processes import Program
from whyflow.failures import Failure
from whyflow.values import Json
from whyflow.workflow.definition import Effect, Retry


@structs.frozen
class Target:
    """Where a step's write goes: a name for the ledger, and the destination that business keys compare.

    sends_key: whether the write passes its idempotency key to the other side; None if that isn't known.
    """

    connector: str
    destination: str | None = None
    sends_key: bool | None = None


@structs.frozen
class NodeType:
    """A name, an attrs config class (or `Json` for any value) and `run(config, ctx)`.

    effect, retry, timeout: what holds unless the step says otherwise; each may be a function of the config.
    main_field: the field that a scalar under the node type fills.
    check: called at load time with the config as written.
    target: where its write goes; by default the connector is the node type's name.
    simulate: the output in a test run when the step has no mock; null by default.
    gate: steps below it don't run unless it succeeded.
    starts_processes: it uses `Context.start_process`. After a crash, the engine ends what those left running.
    early_program: `early_program(config, step, artifacts)` gives the gated `Program` that `run` will start,
        or None. It may be started while the attempt is stored. `artifacts` will be its `artifact_folder`.
    honours_account: it opens paths and addresses only through `Context.account`, and so may run under one.
    clean_up: given the `attempt_id` of an attempt whose worker died, ends whatever that left running.
    replay_version: raise it when the operations of `run` change; attempts begun before are then held.
    verify: `verify(config, ctx)` looks for the step's write when that is in doubt. It only reads.
    undo: `undo(config, output, ctx)` reverses the step's write, and is a write itself.
    doc: by default, the docstring of the config class.
    """

    name: str
    config: Any
    run: Callable[[Any, Context], Json]
    effect: Effect | Callable[[Any], Effect] = attrs.field(default="write", kw_only=True)
    retry: Retry | Callable[[Any], Retry | None] | None = attrs.field(default=None, kw_only=True)
    timeout: float | Callable[[Any], float | None] | None = attrs.field(default=None, kw_only=True)
    main_field: str | None = attrs.field(default=None, kw_only=True)
    check: Callable[[Json, Checker], None] | None = attrs.field(default=None, kw_only=True)
    target: Callable[[Any], Target] | None = attrs.field(default=None, kw_only=True)
    simulate: Callable[[Any], Json] | None = attrs.field(default=None, kw_only=True)
    gate: bool = attrs.field(default=False, kw_only=True)
    starts_processes: bool = attrs.field(default=False, kw_only=True)
    early_program: Callable[[Any, str, Path], Program | None] | None = attrs.field(default=None, kw_only=True)
    honours_account: bool = attrs.field(default=False, kw_only=True)
    clean_up: Callable[[str], None] | None = attrs.field(default=None, kw_only=True)
    replay_version: int = attrs.field(default=1, kw_only=True)
    verify: Callable[[Any, Context], Reconciled] | None = attrs.field(default=None, kw_only=True)
    undo: Callable[[Any, Json, Context], Json] | None = attrs.field(default=None, kw_only=True)
    doc: str = attrs.field(default="", kw_only=True)


@structs.frozen
class Outcome:
    """How an attempt ended: with an output, or with a failure."""

    output: Json = None
    failure: Failure | None = None


@structs.frozen
class Explanation:
    """Words for a failure. An empty part leaves what the failure itself said."""

    title: str
    fix: str = ""
    cause: str = ""


@structs.frozen
class LedgerEntry:
    """A write, as hooks see it. `input` never holds a secret; for `whyflow_log_effect` it is masked too.

    receipt: for a reconciler, what `Context.leave_receipt` was last given during this sending.
    verify: for a reconciler, the write's own `verify`, when a look is due. It gives None unless it finds it.
    """

    run: str
    workflow: str
    step: str
    item: int | None
    node_type: str
    connector: str
    key: str
    input: Json
    state: str
    receipt: Json = None
    verify: Callable[[], Reconciled | None] | None = None
    item_path: tuple[int, ...] = ()
