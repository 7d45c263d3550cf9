"""The parts that many reports share: actions, failures, waits, writes and calls."""

from __future__ import annotations

from operator import itemgetter
from typing import Annotated, Literal, NotRequired, TypedDict

from whyflow.reports import plain
from whyflow.reports.rules import (
    Admin,
    Commands,
    Concerns,
    Open,
    Owner,
    Rule,
    RunId,
    Time,
    Value,
    Words,
    words,
)
from whyflow.values import Json

ActionKind = Literal[
    "why", "show", "effects", "calls", "approve", "reject", "answer", "resolve", "resume", "cancel", "retry",
    "rerun", "delete", "run", "publish", "enable", "serve", "runs", "plugins", "amend", "emit", "undo",
    "enable_account",
]  # fmt: skip


class Action(TypedDict):
    """Something to do next. Besides `kind`, it has only the fields that its kind takes.

    `amend` is to repeat a refused request with one of `options`, each with the values that are known to fit.
    """

    kind: Open[ActionKind]
    run: NotRequired[Owner]
    step: NotRequired[Open[str | None]]
    item: NotRequired[Open[int | str | None]]
    doubt: NotRequired[Open[str | None]]
    cause: NotRequired[Open[str]]
    choice: NotRequired[Open[str]]
    from_step: NotRequired[Open[str | None]]
    version: NotRequired[Open[str | None]]
    stopped: NotRequired[Open[bool]]
    pending: NotRequired[Open[bool]]
    workflow: NotRequired[Open[str]]
    path: NotRequired[Value[str]]
    labels: NotRequired[Open[list[str]]]
    key: NotRequired[Value[str]]
    project: NotRequired[Open[str | None]]
    options: NotRequired[Open[dict[str, list[Json]]]]


class NextSteps(TypedDict):
    """What to do next, as data and as the same commands of the command line."""

    actions: Open[list[Action]]
    commands: Commands[list[str]]


class LineReport(TypedDict):
    """One of a report's `lines`, which is `label` and then `text`. Its `kind` says what it is there for."""

    kind: Open[Literal["title", "note", "reason", "failure", "met", "unmet", "untried"]]
    label: Open[str]
    text: Value[str]


class ConditionPart(TypedDict):
    source: Value[str]
    result: Open[bool | None]
    text: Value[str]


class ConditionReport(TypedDict):
    source: Value[str]
    result: Open[bool]
    parts: Value[list[ConditionPart]]


class Excerpt(TypedDict):
    """A line of the workflow. `start` and `width` are the characters of `text` at fault."""

    line: Open[int]
    column: Open[int]
    field: Open[str]
    text: Value[str]
    start: Open[int]
    width: Open[int]


class BriefFailure(TypedDict):
    code: Open[str]
    step: Open[str | None]
    item: Open[int | None]
    item_path: Open[list[int]]
    field: Open[str]
    line: Open[int | None]
    title: Open[str]
    cause: Words[str]
    gist: NotRequired[Words[str]]
    fix: Annotated[str, Rule("operator", about=("concerns", "actions"))]
    detail: Words[str]
    concerns: Concerns


class FailureReport(BriefFailure, NextSteps):
    """A failure's card. `fix` is `advice`, `lead` and `command`, which is the first of `commands`."""

    file: Value[str]
    path: Value[str]
    column: Open[int | None]
    excerpts: Value[list[Excerpt]]
    source: Words[str | None]
    advice: Words[str]
    lead: Open[str]
    command: Commands[str | None]
    child: RunId[str | None]


class VoteReport(TypedDict):
    """One person's approval."""

    by: Open[str | None]
    at: Open[Time]
    comment: Value[str | None]


class WaitReport(NextSteps):
    """What a step waits for. A request fills `request` to `expires_at`, and a write `entry` onwards."""

    kind: Open[str]
    reason: Open[str | None]
    run: Owner
    workflow: Open[str]
    step: Open[str | None]
    item: Open[int | None]
    item_path: Open[list[int]]
    needs_person: Open[bool]
    since: Open[Time | None]
    until: Open[Time | None]
    text: Annotated[str, words(plain.wait)]
    concerns: Concerns
    child: RunId[str | None]
    connection: NotRequired[Open[str | None]]
    other_run: RunId[str | None]
    request: Open[str | None]
    title: Value[str | None]
    details: Value[Json]
    schema: Value[Json]
    approvers: Value[list[str] | None]
    notified: Value[list[str] | None]
    starters: Value[list[str] | None]
    quorum: Open[int | None]
    votes: Open[list[VoteReport] | None]
    event: Value[str | None]  # Its key. Such a wait also fills `schema` and `expires_at`.
    expires_at: Open[Time | None]
    # A node type may build the name of a ledger entry from a value.
    entry: Annotated[str | None, Rule("operator", about=("other_run",))]
    connector: Open[str | None]
    key: Value[str | None]
    input: Value[Json]
    cause: Words[str | None]
    doubt: Open[str | None]
    resend_note: Words[str | None]


class PendingReport(WaitReport):
    """Something that needs a person: a wait, a write left in doubt, or a run of the kind `held`."""

    version: Open[int]
    project: Open[str | None]
    mode: Open[str]
    run_status: Open[str]
    business_key: Open[bool | None]


class WriteReport(NextSteps):
    """What a doubt and a ledger entry have in common."""

    run: Owner
    entry: Value[str]
    step: Open[str]
    item: Open[int | None]
    item_path: Open[list[int]]
    connector: Open[str]
    key: Value[str]
    business_key: Open[bool]
    input: Annotated[Json, Rule("operator", body=plain.is_inner_and_settled)]
    text: Annotated[str, words(body=plain.is_inner_and_failed, without_body=plain.failed_write)]
    doubt: Open[str | None]
    resend_note: Words[str | None]
    concerns: Concerns


class DoubtReport(WriteReport):
    since: Open[Time]


class Settlement(TypedDict):
    choice: Open[str]
    by: Open[str | None]
    at: Open[Time]


class EffectReport(WriteReport):
    """An entry of the ledger of writes."""

    workflow: Open[str]
    operation: Value[str]
    repeatable: Open[bool]
    state: Open[str]
    output: Annotated[Json, Rule("operator", body=plain.is_inner)]
    at: Open[Time]
    ended_at: Open[Time | None]
    sends: Open[int]
    made_by: RunId[str | None]
    reconciled: Open[bool]
    resolution: Open[Settlement | None]
    failure: Annotated[BriefFailure | None, Rule("viewer", body=plain.is_inner)]
    partial: Open[bool]


class ChildReport(TypedDict):
    run: Owner
    workflow: Open[str]
    step: Open[str]
    item: Open[int | None]
    item_path: Open[list[int]]
    status: Open[str | None]
    reused: Open[bool]
    cost_usd: Open[float | None]


class ArgumentFault(TypedDict):
    parameter: Admin[str]
    expected: Admin[str]
    given: Admin[Json]


class CallReport(TypedDict):
    """A call. Lists of many leave out `arguments` onwards, and only one call alone has `attempts`."""

    id: Open[str]
    group: Value[str]
    attempt: Open[int]
    run: Owner
    workflow: Open[str]
    version: Open[int]
    project: Open[str | None]
    mode: Open[str]
    by: Open[str | None]
    on_behalf_of: Open[str | None]
    trigger: Open[str]
    parent: RunId[str | None]
    step: Open[str]
    item: Open[int | None]
    item_path: Open[list[int]]
    step_type: Open[str]
    connection: Open[str | None]
    # A model may make up a tool's name, from anything that it has read.
    tool: Annotated[str | None, Rule("operator", harmless=itemgetter("sent"))]
    method: Open[str | None]
    # A tool's address holds arguments, which an agent may have taken from any body.
    url: Annotated[str | None, Rule("operator", body=itemgetter("tool"))]
    sent: Open[bool]
    status: Open[int | None]
    failure: Open[str | None]
    reason: Annotated[str | None, Rule("operator", body=plain.was_answered)]
    at: Open[Time]
    seconds: Open[float]
    text: Annotated[str, Rule("operator", body=plain.was_answered, without_body=plain.call)]
    cursor: NotRequired[Open[str]]
    arguments: NotRequired[Admin[Json]]
    request: NotRequired[Admin[Json]]
    media_type: NotRequired[Admin[str | None]]
    response: NotRequired[Admin[Json]]
    faults: NotRequired[Admin[list[ArgumentFault]]]
    why_not_sent: NotRequired[Annotated[str | None, Rule("operator", body=plain.was_answered)]]
    curl: NotRequired[Admin[str | None]]
    attempts: NotRequired[Open[list[CallReport]]]
