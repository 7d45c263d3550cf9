"""The reports on a step or an item."""

from __future__ import annotations

from typing import Annotated, NotRequired, TypedDict

from whyflow.reports import parts, plain
from whyflow.reports.rules import Admin, Concerns, Open, Owner, RunId, Time, Value, Words, words
from whyflow.values import Json


class CauseReport(TypedDict):
    """One step of a chain of skips, with its direct cause."""

    step: Open[str]
    status: Open[str]
    reason: Open[str | None]
    text: Words[str]
    condition: Open[parts.ConditionReport | None]
    concerns: Concerns


class SkipReport(TypedDict):
    reason: Open[str]
    step: Open[str | None]
    cause: Open[CauseReport]


class ReadReport(TypedDict):
    path: Value[str]
    name: Value[str]
    step: Open[str | None]
    value: Value[Json]


class ValueAt(TypedDict):
    path: Value[str]
    value: Value[Json]


class ValueChange(TypedDict):
    path: Value[str]
    before: Value[Json]
    after: Value[Json]


class DataChanges(TypedDict):
    """How a step's output differs from what it received."""

    added: Value[list[ValueAt]]
    removed: Value[list[ValueAt]]
    changed: Value[list[ValueChange]]
    more: Open[bool]


class Timing(TypedDict):
    started_at: Open[Time | None]
    ended_at: Open[Time | None]
    active_seconds: Open[float]
    cost_usd: Open[float | None]


class AttemptReport(Timing):
    number: Open[int]
    round: Open[int]
    status: Open[str]
    wall_seconds: Open[float]
    tokens: Open[dict[str, int]]
    failure: Open[parts.BriefFailure | None]


class PollReport(TypedDict):
    """A round of `repeat`."""

    number: Open[int]
    started_at: Open[Time]
    ended_at: Open[Time]
    seconds: Open[float]
    output: Value[Json]
    failure: Open[parts.BriefFailure | None]
    condition: Open[parts.ConditionReport | None]
    collected: Open[int | None]
    next_at: Open[Time | None]


class ItemReport(Timing):
    """An item of a loop. For a step in a group with `for_each`, the step in one item of that."""

    index: Open[int]
    item_path: Open[list[int]]
    item_with_rounds: NotRequired[Open[str]]
    label: Value[str]
    status: Open[str]
    reused: Open[bool]
    simulated: Open[bool]
    output: Value[Json]
    failure: Open[parts.BriefFailure | None]
    attempts: Open[int]


class InnerStepReport(ItemReport):
    """A step of a group, in one item and round of that. `index` is its place among the group's steps."""

    id: Open[str]
    type: Open[str]
    round: Open[int | None]


class LoopProgress(TypedDict):
    total: Open[int]
    done: Open[int]
    failed: Open[int]
    running: Open[int]
    waiting: Open[int]


class LoopReport(LoopProgress):
    succeeded: Open[int]
    skipped: Open[int]
    stopped: Open[int]
    reused: Open[int]


class SpanReport(TypedDict):
    """A stretch of `work`, or of a kind of wait. It is drawn in the colour of its `status`."""

    kind: Open[str]
    reason: Open[str | None]
    attempt: Open[int]
    status: Open[str]
    started_at: Open[Time]
    ended_at: Open[Time | None]


class DecisionReport(TypedDict):
    kind: Open[str]
    request: Open[str | None]
    item: Open[int | None]
    item_path: Open[list[int]]
    title: Value[str]
    details: Value[Json]
    verdict: Open[str]
    by: Open[str | None]
    at: Open[Time]
    comment: Value[str | None]
    value: Value[Json]


class NoteReport(TypedDict):
    at: Open[Time]
    item: Open[int | None]
    item_path: Open[list[int]]
    attempt: Open[int]
    kind: Value[str]
    data: Value[Json]


class ArtifactReport(TypedDict):
    """A kept file. That of an input has `inputs.NAME` as its `step`."""

    step: Open[str]
    item: Open[int | None]
    item_path: Open[list[int]]
    name: Value[str]
    size: Value[int]
    type: Value[str]
    hash: Value[str]


class StepIdentity(TypedDict):
    id: Open[str]
    name: Open[str | None]
    type: Open[str]
    group: Open[str | None]
    line: Open[int | None]
    final: Open[bool]
    gate: Open[bool]
    waits_for: Open[list[str]]


class StepReport(StepIdentity, Timing):
    """A step, or one of its items. The HTTP API's brief run has counts in place of the bulk.

    loop_depth: how many indexes name one of its items: its own loop's, and those of the groups around it.
    """

    item: Open[int | None]
    item_path: Open[list[int]]
    effect: Open[str | None]
    status: Open[str]
    reused: Open[bool]
    reused_from: RunId[str | None]
    supplied_by: Open[str | None]
    simulated: Open[bool]
    handled: Open[bool]
    why: Annotated[str, words(plain.step_why)]
    concerns: Concerns
    ran_because: Value[str | None]
    skip: Open[SkipReport | None]
    condition: Open[parts.ConditionReport | None]
    near_misses: Value[list[str]]
    failure: Open[parts.FailureReport | None]
    value: Value[Json]
    reads: Open[list[ReadReport]]
    received: Value[Json]
    output: Value[Json]
    artifacts: Value[list[ArtifactReport]]
    changes: Value[DataChanges | None]
    attempts: Open[list[AttemptReport]]
    attempt_count: NotRequired[Open[int]]
    round_count: NotRequired[Open[int]]
    loop_depth: Open[int]
    polls: Open[list[PollReport]]
    loop: Open[LoopReport | None]
    items: Open[list[ItemReport]]
    steps: Open[list[InnerStepReport]]
    wall_seconds: Open[float | None]
    spans: Open[list[SpanReport]]
    waiting: Open[list[parts.WaitReport]]
    decisions: Open[list[DecisionReport]]
    children: Open[list[parts.ChildReport]]
    effects: Open[list[parts.EffectReport]]
    calls: Open[list[parts.CallReport]]
    notes: Value[list[NoteReport]]
    has_logs: Open[bool]
    has_conversation: Open[bool]
    tokens: Open[dict[str, int]]
    partial: Open[bool]


class StepProgress(TypedDict):
    id: Open[str]
    name: Open[str | None]
    type: Open[str]
    group: Open[str | None]
    status: Open[str]
    reused: Open[bool]
    simulated: Open[bool]
    started_at: Open[Time | None]
    seconds: Open[float | None]
    attempt: Open[int]
    round: Open[int | None]
    loop: Open[LoopProgress | None]
    wait: Words[str | None]
    until: Open[Time | None]
    why: Words[str | None]
    activity: Value[str | None]


class LogReport(TypedDict):
    """A chunk of output. The stream `cut` stands for so many bytes that were left out."""

    index: Value[int]
    at: Value[Time]
    step: Value[str]
    item: Value[int | None]
    item_path: Value[list[int]]
    attempt: Value[int]
    stream: Value[str]
    text: Value[str]
    cut: Value[int]


class ConversationReport(TypedDict):
    """A step's messages. Each has `role`, `text`, `at`, `item`, `attempt` and what its node type adds."""

    run: Owner
    step: Admin[str]
    item: Admin[int | None]
    item_path: Admin[list[int]]
    cost_usd: Admin[float | None]
    tokens: Admin[dict[str, int]]
    messages: Admin[list[dict[str, Json]]]


class Evaluation(TypedDict):
    expression: Value[str]
    value: Value[Json]
    reads: Value[list[ValueAt]]
    condition: Open[parts.ConditionReport | None]
