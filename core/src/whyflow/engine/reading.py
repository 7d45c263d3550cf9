"""Questions about runs. Every answer is a plain JSON value, made by `explain`."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Literal, cast

import attrs

from whyflow import explain, lazy, reports
from whyflow.contracts.connectors import Call
from whyflow.contracts.store import RunQuery, RunRow
from whyflow.engine.lookup import Lookup
from whyflow.failures import NotFound, Refused
from whyflow.items import ItemChoice, path_of
from whyflow.journal.events import CallLogged
from whyflow.runtime import records
from whyflow.runtime.host import Host
from whyflow.runtime.ids import could_be_id
from whyflow.runtime.workers.stalls import is_driven
from whyflow.values import Json
from whyflow.words import suggestion

if TYPE_CHECKING:
    from whyflow.engine import run_filters, watch
    from whyflow.engine.watch import Watch
    from whyflow.journal.state import RunState
    from whyflow.runtime.runs import replay
else:
    run_filters = lazy.module("whyflow.engine.run_filters")
    replay = lazy.module("whyflow.runtime.runs.replay")
    watch = lazy.module("whyflow.engine.watch")

STATUSES = (
    *("queued", "running", "waiting", "interrupted", "held"),
    *("succeeded", "failed", "cancelled", "expired", "rejected"),
)
_PAGE = 200


class Reports:
    """Answers questions about runs.

    `reveal` decrypts masked values, and needs the key. Secrets stay hidden even then.
    """

    def __init__(self, host: Host, lookup: Lookup) -> None:
        self._host = host
        self._store = host.store
        self._lookup = lookup

    def runs(
        self,
        *,
        workflow: str | None = None,
        statuses: Sequence[str] = (),
        mode: str | None = None,
        since: float | None = None,
        before: str | None = None,
        projects: Sequence[str] | None = None,
        with_inputs: Mapping[str, Json] | None = None,
        key: str | None = None,
        limit: int = 50,
        whole: bool = True,
    ) -> list[reports.Summary]:
        """Summaries, newest first. Unless `whole`, large inputs and outputs are left out, which is faster.

        with_inputs: values that a run must have, or their text. key: the one that it was started with.
        """
        query = self._query(workflow, statuses, mode, since, projects)
        query = attrs.evolve(query, before=self._lookup.row(before).number if before else None)
        query = query if key is None else run_filters.with_key(self._store, query, key)
        rows = self._rows(query, _PAGE if with_inputs else min(limit, _PAGE))
        chosen = (
            row for row in rows if not with_inputs or run_filters.has_inputs(self._lookup, row, with_inputs)
        )
        summaries = (self._lookup.asked_summary(row, whole=whole) for row in chosen)
        return list(islice((each for each in summaries if not statuses or each["status"] in statuses), limit))

    def count_runs(
        self,
        by: Literal["status", "workflow", "mode"] = "status",
        *,
        workflow: str | None = None,
        statuses: Sequence[str] = (),
        mode: str | None = None,
        since: float | None = None,
        projects: Sequence[str] | None = None,
    ) -> dict[str, int]:
        query = self._query(workflow, statuses, mode, since, projects)
        counts = Counter(self._store.count_runs(query, by))
        # The store can't tell that a running run has lost its worker, so those are counted again here.
        if "running" in (query.statuses or ["running"]):
            for row in self._store.runs(attrs.evolve(query, statuses=["running"])):
                status = "running" if is_driven(self._host, row) else "interrupted"
                counts["running" if by == "status" else getattr(row, by)] -= 1
                counts[status if by == "status" else getattr(row, by)] += not statuses or status in statuses
        return {name: number for name, number in counts.items() if number > 0}

    def _query(
        self,
        workflow: str | None,
        statuses: Sequence[str],
        mode: str | None,
        since: float | None,
        projects: Sequence[str] | None,
    ) -> RunQuery:
        for status in set(statuses) - set(STATUSES):
            raise Refused(f"{status} is not a status.", suggestion(status, STATUSES))
        if mode not in (None, "live", "test"):
            raise Refused(f"{mode} is not a mode.", "Choose from live or test.")
        if workflow is not None:
            self._host.versions.head(workflow)
        # The store can't tell that a running run has lost its worker.
        stored = {*statuses, *(["running"] if "interrupted" in statuses else [])}
        return RunQuery(
            workflow=workflow,
            statuses=sorted(stored) or None,
            mode=mode,
            changed_since=since,
            projects=projects,
        )

    def _rows(self, query: RunQuery, page: int) -> Iterator[RunRow]:
        while rows := self._store.runs(query, max(1, page)):
            yield from rows
            query = attrs.evolve(query, before=rows[-1].number)

    def pending(self, projects: Sequence[str] | None = None) -> list[reports.PendingReport]:
        """Everything that needs a person, oldest run first."""
        return self._lookup.pending(projects)

    def report(self, run: str, *, reveal: bool = False) -> reports.RunReport:
        """The run document."""
        return explain.report(*self._look(run, reveal))

    def step_report(
        self, run: str, step: str, item: ItemChoice = None, *, reveal: bool = False
    ) -> reports.StepReport:
        state, facts = self._look(run, reveal)
        return explain.step_report(state, step, item, facts=facts)

    def why(self, run: str, step: str | None = None, item: ItemChoice = None) -> reports.WhyReport:
        row = self._lookup.row(run)
        facts = self._lookup.all_facts(row)
        names_a_round = "#" in str(item)
        return explain.why(replay.Reader(self._host, row, light=not names_a_round).state, facts, step, item)

    def source(
        self,
        run: str,
        step: str,
        path: str,
        item: ItemChoice = None,
        *,
        projects: Sequence[str] | None = None,
    ) -> reports.SourceReport:
        """Follow a value that a step received back to where it came from, through runs of these projects."""

        from whyflow.explain.source_reports import source

        @functools.cache
        def state(id: str) -> RunState | None:
            rows = self._store.runs(RunQuery(ids=[id], projects=projects))
            return self._lookup.state(rows[0]) if rows else None

        return source(self._lookup.state(self._lookup.row(run)), state, step, path, item)

    def timeline(self, run: str) -> list[reports.EventReport]:
        return explain.timeline(self._lookup.state(self._lookup.row(run)))

    def logs(self, run: str, step: str | None = None, item: ItemChoice = None) -> list[reports.LogReport]:
        return explain.logs(self._lookup.state(self._lookup.row(run)), step, item)

    def effects(self, run: str) -> list[reports.EffectReport]:
        return explain.effects(self._lookup.state(self._lookup.row(run)))

    def effect_with_key(self, key: str) -> reports.KeyReport | None:
        """The ledger entry that has a business key. If its run has been pruned, only its outline is left."""
        from whyflow.runtime.effects import business_keys

        key_hash = business_keys.hash_of_typed(self._store, key)
        if (record := business_keys.find_used(self._store, key_hash)) is None:
            return None
        rows = self._store.runs(RunQuery(ids=[record.run]))
        entries = explain.effects(self._lookup.state(rows[0])) if rows else []
        entry: Json = next((each for each in entries if each["entry"] == record.slot), {})
        return cast("reports.KeyReport", business_keys.report(record) | entry)

    def conversation(
        self, run: str, step: str, item: ItemChoice = None, *, reveal: bool = False
    ) -> reports.ConversationReport:
        return explain.conversation(self._lookup.state(self._lookup.row(run), reveal), step, item)

    def calls(
        self,
        run: str | None = None,
        *,
        tool: str | None = None,
        failed: bool = False,
        before: str | None = None,
        projects: Sequence[str] | None = None,
        limit: int | None = None,
    ) -> list[reports.CallReport]:
        """A run's calls in order, or else everyone's, newest first and without bodies.

        `tool` is a tool, `CONNECTION.TOOL` or a connection. `before` is the `cursor` of a call in that list.
        """

        def wanted(call: reports.CallReport) -> bool:
            names = (None, call["tool"], call["connection"], f"{call['connection']}.{call['tool']}")
            return (
                tool in names
                and (call["failure"] is not None or not failed)
                and (projects is None or call["project"] in projects)
            )

        calls = (
            explain.calls(self._lookup.state(self._lookup.row(run))) if run else self._indexed_calls(before)
        )
        return list(islice(filter(wanted, calls), limit))

    def _indexed_calls(self, past: str | None) -> Iterator[reports.CallReport]:
        while page := records.CALLS.items(self._store, past=past, descending=True, limit=_PAGE):
            for key, value in page:
                path = value.get("item_path", path_of(value["item"]))  # 0.1 stored neither.
                yield value | {"cursor": key, "item_path": path, "on_behalf_of": value.get("on_behalf_of")}
            past = page[-1][0]

    def call(self, id: str, *, reveal: bool = False) -> reports.CallReport:
        """One call, with its sibling attempts."""
        run, _, number = id.rpartition("-")
        if not number.isdigit() or not (could_be_id(run) or run.startswith("last")):
            raise NotFound.advising(f"There is no call {id}.", "`{}` lists them.", {"kind": "calls"})
        row = self._lookup.row(run)
        return explain.call_report(self._lookup.state(row, reveal), f"{row.id}-{number}", self._command)

    def _command(self, logged: CallLogged) -> str | None:
        call = Call(None, 0, "write", logged.media_type, logged.method, logged.url, logged.request)
        command: str | None = self._host.registry.first("whyflow_call_command", call=call)
        return command

    def compare(self, a: str, b: str | None = None) -> reports.ComparisonReport:
        """`b` is by default the origin of `a`, or else the run of the same workflow before it."""
        first = self._lookup.row(a)
        state = self._lookup.state(first)
        other = self._lookup.row(b) if b else self._predecessor(first, state)
        return explain.compare(state, self._lookup.state(other))

    def _predecessor(self, row: RunRow, state: RunState) -> RunRow:
        origin = state.created.origin
        rows = self._store.runs(RunQuery(ids=[origin.run])) if origin else []
        rows = rows or self._store.runs(RunQuery(workflow=row.workflow, before=row.number), 1)
        if not rows:
            raise NotFound(
                f"{row.id} is the first run of {row.workflow}.", "Name a second run to compare it with."
            )
        return rows[0]

    def evaluate(
        self, run: str, expression: str, step: str | None = None, item: ItemChoice = None
    ) -> reports.Evaluation:
        """Try an expression on what people see of a run, in the scope of a step or item if one is named."""
        from whyflow.engine.evaluate import try_expression

        return try_expression(
            self._lookup.state(self._lookup.row(run)), self._host.settings.limits, expression, step, item
        )

    def watch(self, run: str) -> Watch:
        row = self._lookup.row(run)
        return watch.Watch(self._host, row, lambda: self._lookup.all_facts(self._lookup.row(row.id)))

    def _look(self, run: str, reveal: bool = False) -> tuple[RunState, explain.Facts]:
        row = self._lookup.row(run)
        facts = self._lookup.all_facts(row)
        return self._lookup.state(row, reveal), facts
