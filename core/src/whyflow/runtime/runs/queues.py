"""The queue that a new run joins under `concurrency`."""

from __future__ import annotations

import attrs

from whyflow.explain.wording import one_line
from whyflow.expressions import compile_template, evaluate, parse_bare, render
from whyflow.failures import Failure, FailureRecord
from whyflow.journal import events as ev
from whyflow.runtime.effects.business_keys import digest
from whyflow.runtime.host import Host
from whyflow.runtime.redaction.event_split import split
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.runtime.runs import replay
from whyflow.values import to_text
from whyflow.workflow.definition import Workflow

_SHOWN = 200


def keyed(host: Host, workflow: Workflow, created: ev.RunCreated, run_tree: RunTree) -> ev.RunCreated:
    """With the queue of its key. A key that can't be worked out fails the run, whatever started it."""
    source = workflow.concurrency_key
    assert source is not None
    scope = replay.new_view(host, workflow, split(created, run_tree)).scope(None)
    try:
        key = (
            render(compile_template(source), scope)
            if "${{" in source
            else evaluate(parse_bare(source), scope)
        )
    except Failure as failure:
        record = FailureRecord.of(failure, None, None, ("concurrency", "key"))
        return attrs.evolve(created, queued=False, failure=record)
    shown = one_line(to_text(run_tree.redactor.value(key.shown)), _SHOWN)
    created = attrs.evolve(created, queue=digest(to_text(key.value))[:32], queue_key=shown)
    return attrs.evolve(created, queued=created.slot not in created.slots)
