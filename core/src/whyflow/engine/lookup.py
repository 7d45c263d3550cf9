"""Finding a run, and what is known of one at a glance."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs

from whyflow import explain, lazy, reports, structs
from whyflow.contracts.deeds import Deed
from whyflow.contracts.store import Change, RunQuery, RunRow
from whyflow.engine.users import current_user
from whyflow.explain.briefs import is_reopened, read_summary
from whyflow.failures import NotFound, Refused
from whyflow.runtime import records
from whyflow.runtime.host import Host
from whyflow.runtime.ids import could_be_id
from whyflow.runtime.workers import fitting
from whyflow.runtime.workers.stalls import Stall, is_driven, slot_holders
from whyflow.secrets import KeyUnavailable
from whyflow.values import HIDDEN, Json, to_text
from whyflow.words import listing

if TYPE_CHECKING:
    from whyflow.engine import audit
    from whyflow.engine.decisions import standing
    from whyflow.journal.state import RunState
    from whyflow.runtime.runs import replay
else:
    audit = lazy.module("whyflow.engine.audit")
    standing = lazy.module("whyflow.engine.decisions.standing")
    replay = lazy.module("whyflow.runtime.runs.replay")

_BY_HAND = ("manual", "api")
_ONE_LOOK = 10
_SHORT_JOURNAL = 200
# Runs that are started in a burst share one look for a worker.
_BURST_SECONDS = 0.025


@structs.frozen
class Run:
    """A run as it stood when a call returned. `summary` is its document without steps, effects and calls.

    `stall` says why following it ended before it did: `needs_person`, `held`, `no_worker`, `stopped`, or
    `behind` a run that nobody is driving. Its `run` is the one to look at.
    `output` is as people see it. `output_hidden` says that `***` stands for parts of it.
    """

    id: str
    status: str
    summary: reports.Summary = attrs.field(repr=False)
    stall: Stall | None = None
    output_hidden: bool = False

    @property
    def output(self) -> Json:
        return self.summary["output"]

    @property
    def failure(self) -> reports.FailureReport | None:
        return self.summary["failure"]

    @property
    def waiting(self) -> list[reports.WaitReport]:
        return list(self.summary["waiting"])

    @property
    def ended(self) -> bool:
        return self.summary["ended_at"] is not None


class Lookup:
    """Finds runs by what people call them, and gives their summaries."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._store = host.store
        self._last_reveal: tuple[tuple[str, str], float] | None = None
        self._last_fit: tuple[str | None, float] = None, 0.0  # The `needs` that a worker had, and when.

    def get(self, run: str, *, whole: bool = True, projects: Sequence[str] | None = None) -> Run:
        """Unless `whole`, it lacks large inputs and outputs, its retries and the facts of its version."""
        row = self.row(run, projects)
        summary = self.asked_summary(row, whole=whole)
        return self.run_of(row, summary) if whole else Run(row.id, summary["status"], summary)

    def run_of(self, row: RunRow, summary: reports.Summary, stall: Stall | None = None) -> Run:
        hidden = HIDDEN in to_text(summary["output"]) and self._hides_output(row)
        return Run(row.id, summary["status"], summary, stall, hidden)

    def new_run(self, row: RunRow) -> Run:
        """One that has just been stored as it is, with no place in a queue."""
        needs, seen_at = self._last_fit
        if row.driver == "workers" and needs == row.needs and time.monotonic() < seen_at + _BURST_SECONDS:
            now, status = self._host.clock.now(), row.progress.status
            facts = explain.Facts(now=now, status=status, driver=row.driver, worker_alive=True)
        elif (facts := self.facts(row)).worker_alive and row.driver == "workers":
            self._last_fit = row.needs, time.monotonic()
        return self.run_of(row, explain.amend(self._stored_summary(row, whole=True), facts))

    def _hides_output(self, row: RunRow) -> bool:
        """Stars may be data too, as in Markdown."""
        try:
            ended: Any = replay.last_outcome(self._host, row)
        except KeyUnavailable:
            return True
        return bool(ended.true.output != ended.shown.output)

    def row(self, run: str, projects: Sequence[str] | None = None) -> RunRow:
        if run == "last" or run.startswith("last:"):
            return self._last(run.partition(":")[2] or None, projects)
        prefix = run.strip().lower()
        rows = self._store.runs(RunQuery(prefix=prefix, projects=projects), 6) if could_be_id(prefix) else []
        if len(rows) > 1:
            ids = [row.id for row in rows[:5]] + ["more"] * (len(rows) > 5)
            message = f"{run} could be the run {listing(ids, 'or')}."
            raise Refused(message, "Type more of the id.", code="ambiguous")
        if not rows:
            head = self._host.versions.find_head(run)
            if head is not None and (projects is None or head.project in projects):
                raise NotFound(f"There is no run {run}.", f"For that workflow's last run, write last:{run}.")
            raise NotFound.advising(f"There is no run {run}.", "`{}` lists them.", {"kind": "runs"})
        return rows[0]

    def _last(self, name: str | None, projects: Sequence[str] | None) -> RunRow:
        if name is not None:
            self._host.versions.head(name)
        rows = self._store.runs(
            RunQuery(workflow=name, triggers=None if name else _BY_HAND, projects=projects), 1
        )
        if not rows:
            message = f"{name} has no runs." if name else "No run has been started by hand."
            raise NotFound(message, "Start one with `whyflow run FILE`.", actions=[{"kind": "run"}])
        return rows[0]

    def after(self, row: RunRow, stall: Stall | None) -> Run:
        row = self.row(row.id)
        summary = self.summary(row, whole=True)
        return self.run_of(row, summary, None if row.progress.ended_at is not None else stall)

    def summary(self, row: RunRow, *, whole: bool) -> reports.Summary:
        return explain.amend(self._stored_summary(row, whole=whole), self.facts(row))

    def asked_summary(self, row: RunRow, *, whole: bool) -> reports.Summary:
        """For somebody who asks about this run, and would set it beside the run's report."""
        facts = self.all_facts(row) if whole else self.facts(row)
        is_cut_off = (row.progress.status, facts.status) == ("running", "interrupted")
        if is_cut_off and (whole or row.length <= _SHORT_JOURNAL):
            # Its row isn't renewed after each step, and a kill left no time for that.
            state = replay.Reader(self._host, row, light=True).state
            return explain.amend(explain.summary(state, whole=whole), facts)
        return explain.amend(self._stored_summary(row, whole=whole), facts)

    def _stored_summary(self, row: RunRow, *, whole: bool) -> reports.StoredSummary:
        summary = read_summary(row.progress.summary)
        # One that 0.1 stored has no `actions`, and the upgrade adds them only where there are none to tell.
        if (whole and summary["partial"]) or "actions" not in summary:
            return explain.summary(replay.Reader(self._host, row, light=True).state, whole=whole)
        return summary

    def facts(self, row: RunRow) -> explain.Facts:
        """What a run's journal can't know, as far as a list needs it."""
        status = row.progress.status
        if row.progress.ended_at is not None:
            doubts = () if status == "succeeded" else self._doubts_below(row)
            return explain.Facts(self._host.clock.now(), status, driver=row.driver, child_doubts=doubts)
        lack = fitting.lack(self._host, row.needs if row.driver == "workers" else "")
        lost = status == "running" and not is_driven(self._host, row)
        lost = lost and not (lack is None and self._awaits_undo(row))
        asking = self.asking_below(row)
        held = [each.id for each in (row, *asking) if each.progress.status == "held"]
        return explain.Facts(
            now=self._host.clock.now(),
            status="interrupted" if lost else status,
            driver=row.driver,
            worker_alive=lack is None,
            overslept=self._has_overslept(row),
            lacks_labels=lack.wanted if lack else (),
            lacks_machine=lack.machine if lack else None,
            lacks_types=lack.node_types if lack else (),
            queue_position=self._queue_position(row) if row.slot == "queued" else None,
            child_waits=[wait for each in asking for wait in self._waits_for_people(each)],
            unread=standing.unread(self._store.signals(held)) if held else None,
        )

    def all_facts(self, row: RunRow) -> explain.Facts:
        """With its version, its retries and the runs ahead of it, which take further reads."""
        facts, versions = self.facts(row), self._host.versions
        head, version = versions.head(row.workflow), versions.version(row.workflow, row.version)
        return attrs.evolve(
            facts,
            ahead=[each.id for each in slot_holders(self._host, row)],
            note=version.note,
            author=version.author,
            published_at=version.at,
            live_version=head.live,
            workflow_deleted_at=head.deleted_at,
            retries=records.RETRIES.of(row.id).values(self._store),
        )

    def pending(self, projects: Sequence[str] | None = None) -> list[reports.PendingReport]:
        """Everything that needs a person, oldest run first."""
        rows = self._store.runs(RunQuery(needs_person=True, projects=projects)) + self._left(projects)
        in_order = sorted({row.id: row for row in rows}.values(), key=lambda row: row.number)
        return [each for row in in_order for each in explain.pending(self.summary(row, whole=True))]

    def count_needing_people(self) -> int:
        asking = sum(self._store.count_runs(RunQuery(needs_person=True), "status").values())
        return asking + sum(bool(explain.pending(self.summary(row, whole=False))) for row in self._left(None))

    def _left(self, projects: Sequence[str] | None) -> list[RunRow]:
        """Runs whose command is gone. No worker takes them, and a kill leaves no word of it in their rows."""
        query = RunQuery(driver="command", ended=False, needs_person=False, projects=projects)
        return [row for row in self._store.runs(query) if self._is_cut_off(row) or self._has_overslept(row)]

    def _is_cut_off(self, row: RunRow) -> bool:
        return row.progress.status in ("running", "interrupted") and not is_driven(self._host, row)

    def _has_overslept(self, row: RunRow) -> bool:
        is_due = 0 < (row.progress.wake_at or 0) <= self._host.clock.now()
        if not (is_due and row.driver == "command" and row.progress.status == "waiting"):
            return False
        relatives = self._store.runs(RunQuery(tree=row.tree, ended=False))
        return not any(is_driven(self._host, each) for each in relatives)

    def _doubts_below(self, row: RunRow) -> list[reports.DoubtReport]:
        """Its own journal only knows how its children ended, and not what has been settled since."""
        # A tree may be large, and seldom has a doubt.
        if not (_may_have_children(row) and self._store.runs(RunQuery(tree=row.tree, needs_person=True), 1)):
            return []
        asking = (each for each in self.below(row) if each.progress.needs_person)
        return [doubt for each in asking for doubt in self._stored_summary(each, whole=True)["in_doubt"]]

    def _awaits_undo(self, row: RunRow) -> bool:
        """Whether it has just been reopened for the workers, so that nothing was interrupted."""
        if row.holder is not None or row.driver != "workers":
            return False
        return is_reopened(read_summary(row.progress.summary))

    def _queue_position(self, row: RunRow) -> int:
        ahead = RunQuery(workflow=row.workflow, queue=row.queue, slot="queued", before=row.number)
        if row.parallel:
            ahead = attrs.evolve(ahead, queue=None, triggers=[row.trigger])
        return sum(self._store.count_runs(ahead, "workflow").values()) + 1

    def asking_below(self, row: RunRow) -> list[RunRow]:
        """Its unfinished descendants that need a person, oldest first."""
        return [each for each in self.below(row, ended=False) if each.progress.needs_person]

    def below(self, row: RunRow, *, ended: bool | None = None) -> list[RunRow]:
        """Its descendants, oldest first."""
        if not _may_have_children(row):
            return []
        reached = {row.id: row}
        for each in reversed(self._store.runs(RunQuery(tree=row.tree, ended=ended))):
            if each.parent in reached:
                reached[each.id] = each
        return list(reached.values())[1:]

    def _waits_for_people(self, row: RunRow) -> list[reports.WaitReport]:
        return [wait for wait in self._stored_summary(row, whole=True)["waiting"] if wait["needs_person"]]

    def state(self, row: RunRow, reveal: bool = False) -> RunState:
        if reveal:
            state = replay.load_view(self._host, row, "revealed")[0].state
            self._record_reveal(row)
            return state
        return replay.Reader(self._host, row).state

    def _record_reveal(self, row: RunRow) -> None:
        """Nothing is revealed unless this is stored. One command may look twice, which counts once."""
        look, now, last = (current_user(), row.id), self._host.clock.now(), self._last_reveal
        if last and last[0] == look and 0 <= now - last[1] < _ONE_LOOK:
            return
        text = f"Revealed the masked values of run {row.id} of {row.workflow}."
        deed = Deed("reveal", text, workflow=row.workflow, run=row.id, project=row.project)
        self._store.commit(Change(puts=[audit.entry(self._host, deed)]))
        self._last_reveal = look, now


def _may_have_children(row: RunRow) -> bool:
    summary = read_summary(row.progress.summary)
    return bool(summary["children"] or summary["partial"])
