"""What becomes of runs and schedules, told once to each listener: an `on_run` trigger or an alert.

News is read from what is stored anyway, so none is lost while no daemon runs.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence

import attrs

from whyflow import explain, reports, structs
from whyflow.contracts.store import BACKFILL, Change, Conflict, Put, RunQuery, RunRow
from whyflow.engine.lookup import Lookup
from whyflow.explain.briefs import is_reopened, read_summary
from whyflow.runtime import records
from whyflow.runtime.effects.business_keys import digest
from whyflow.runtime.host import Host
from whyflow.runtime.records import Head
from whyflow.times import parse_time

NEEDS_PERSON = "needs_person"
HANDLED = "handled_failures"
NOT_RUN = "not_run"
LATE = "late"
SILENT = "silent"

# A change is stamped before its commit lands, so a later stamp may be seen first.
OVERLAP_SECONDS = 15.0
# A time that is further ahead than this was read from a wrong clock.
_JUMP_SECONDS = 60.0
# The start of 2026. A clock that shows less has been reset, and is not followed.
_EARLIEST = 1_767_225_600.0
_PAGE = 200
_ENDINGS = ("succeeded", "failed", "cancelled", "expired", "rejected")
# With these, a time starts nothing because someone meant it so, or it has started a run or still will.
_AS_MEANT = (
    "disabled",
    "account_inactive",
    "no_live_version",
    "removed",
    "condition_false",
    "duplicate",
    "clock_jumped",
    "queued",
)


@structs.frozen(kw_only=True)
class Listener:
    """Who wants which news.

    owner, id: name the marks of what it has been told. since: no earlier ending is its business.
    only: the one workflow that `workflows` accepts, if that is known.
    """

    owner: str
    id: str
    since: float
    workflows: Callable[[str], bool]
    statuses: Sequence[str]
    silent_after: float | None = None
    late_after: float | None = None
    only: str | None = None


@structs.frozen
class News:
    """One piece of news. Whoever commits its `mark` has been told, and for any other that is a `Conflict`.

    key: the same whenever it is seen again. row: its run, if it is about one.
    """

    status: str
    workflow: str
    key: str
    at: float
    mark: Put
    row: RunRow | None = None
    request: reports.PendingReport | None = None
    firing: reports.FiringReport | None = None
    last_success: float | None = None


class NewsDesk:
    """Finds the news that a listener has not been told."""

    def __init__(self, host: Host, lookup: Lookup) -> None:
        self._host = host
        self._store = host.store
        self._lookup = lookup

    def untold(self, listener: Listener, start: float) -> Iterator[News]:
        """`start` is the store's time of its last look. Commit each mark before taking the next."""
        if self.is_ahead(since := self._since(listener)):
            self._go_back(listener)
            since = self._since(listener)
        if since != listener.since:
            # Without a cursor, a look starts at the time of the publish, which has yet to come.
            start = min(start, self._store.now())
        yield from self._news(attrs.evolve(listener, since=since), start)

    def is_ahead(self, moment: float) -> bool:
        """Whether a stored time was read from a clock that has since been set back."""
        return _EARLIEST < self._host.clock.now() < moment - _JUMP_SECONDS

    def _since(self, listener: Listener) -> float:
        """Its own, unless the clock has gone back from that."""
        noted = records.HEARD.of(listener.owner).get(self._store, _key(listener, "since", ""))
        return float(noted["from"]) if noted and noted["was"] == listener.since else listener.since

    def _go_back(self, listener: Listener) -> None:
        """Listen from now. What the wrong clock dated before the listener began is still no news."""
        noted = records.HEARD.of(listener.owner).read(self._store, _key(listener, "since", ""))
        since = self._host.clock.now() - OVERLAP_SECONDS
        with contextlib.suppress(Conflict):
            for each in self._news(
                attrs.evolve(listener, since=since, silent_after=None, late_after=None), 0
            ):
                if self.is_ahead(each.at) and each.at < listener.since:
                    self._store.commit(Change(puts=[each.mark]))
            self._store.commit(Change(puts=[noted.replace({"was": listener.since, "from": since})]))

    def _news(self, listener: Listener, start: float) -> Iterator[News]:
        start -= OVERLAP_SECONDS
        for query in _queries(listener, start):
            for row in self._oldest_first(query, listener):
                yield from self._of_run(listener, row)
        if listener.late_after is not None:
            yield from self._late(listener, listener.late_after)
        if NOT_RUN in listener.statuses or listener.silent_after is not None:
            for head in self._live_heads(listener):
                if NOT_RUN in listener.statuses:
                    yield from self._not_run(listener, head.name, start)
                if listener.silent_after is not None and head.enabled:
                    yield from self._silent(listener, head.name, listener.silent_after)

    def unfinished(self, workflow: str | None, older_than: float) -> list[RunRow]:
        """Oldest first. A backfill's are left out, since they are meant to queue for long."""
        rows = self._store.runs(RunQuery(workflow=workflow, mode="live", ended=False, not_trigger=BACKFILL))
        old = (row for row in reversed(rows) if row.created_at <= self._host.clock.now() - older_than)
        return [row for row in old if not is_reopened(read_summary(row.progress.summary))]

    def last_success(self, workflow: str) -> float | None:
        """Runs are listed by their start, and the last to end is among the newest."""
        rows = self._store.runs(RunQuery(workflow=workflow, statuses=["succeeded"], mode="live"), 10)
        times = (row.progress.ended_at or 0.0 for row in rows)
        return max((each for each in times if not self.is_ahead(each)), default=None)

    def silence(self, listener: Listener, workflow: str) -> tuple[float, float | None]:
        """Since when it has been expected to succeed and has not, and its last success."""
        noted = records.HEARD.of(listener.owner).get(self._store, _key(listener, SILENT, workflow)) or {}
        successes = filter(None, [self.last_success(workflow), noted.get("success")])
        success = max((each for each in successes if not self.is_ahead(each)), default=None)
        published = records.PUBLICATIONS.of(workflow).values(self._store, limit=1)
        enabled_at = records.ENABLED_AT.get(self._store, workflow) or 0.0
        times = success or 0.0, enabled_at, *(parse_time(each["at"]) for each in published)
        return max([self._since(listener), *(each for each in times if not self.is_ahead(each))]), success

    def _live_heads(self, listener: Listener) -> list[Head]:
        versions = self._host.versions
        heads = versions.heads() if listener.only is None else [versions.find_head(listener.only)]
        return [head for head in heads if head and head.live is not None and listener.workflows(head.name)]

    def _oldest_first(self, query: RunQuery, listener: Listener) -> Iterator[RunRow]:
        """The store lists the newest first, so only the ids are held while it pages."""
        ids: list[str] = []
        while rows := self._store.runs(query, _PAGE):
            ids += (row.id for row in rows if listener.workflows(row.workflow))
            query = attrs.evolve(query, before=rows[-1].number)
        while ids:
            yield from reversed(self._store.runs(RunQuery(ids=ids[-_PAGE:])))
            del ids[-_PAGE:]

    def _of_run(self, listener: Listener, row: RunRow) -> Iterator[News]:
        progress, statuses = row.progress, listener.statuses
        if progress.ended_at is not None and progress.ended_at >= listener.since:
            status = HANDLED if HANDLED in statuses and has_handled_failures(row) else progress.status
            if status in statuses:
                yield from self._unless_told(listener, row, status, row.id, progress.ended_at)
        if progress.needs_person and NEEDS_PERSON in statuses:
            for each in explain.pending(self._lookup.summary(row, whole=True)):
                at = (
                    parse_time(each["since"])
                    if each["since"]
                    else progress.ended_at or self._host.clock.now()
                )
                if at + 0.001 >= listener.since:
                    yield from self._unless_told(
                        listener, row, NEEDS_PERSON, request_key(row.id, each), at, each
                    )

    def _late(self, listener: Listener, after: float) -> Iterator[News]:
        for row in self.unfinished(listener.only, after):
            if listener.workflows(row.workflow):
                yield from self._unless_told(listener, row, LATE, f"late:{row.id}", row.created_at + after)

    def _unless_told(
        self,
        listener: Listener,
        row: RunRow,
        status: str,
        key: str,
        at: float,
        request: reports.PendingReport | None = None,
    ) -> Iterator[News]:
        # The mark goes when the run does, so it lasts exactly as long as the news could be seen again.
        told, name = records.TOLD.of(listener.owner), digest(f"{listener.id}:{key}")
        if told.get(self._store, name) is None:
            yield News(
                status, row.workflow, key, at, told.put(name, "", if_absent=True, run=row.id), row, request
            )

    def _not_run(self, listener: Listener, workflow: str, start: float) -> Iterator[News]:
        """Its mark lists those that it was told of, among the firings that are still kept."""
        firings = records.FIRINGS.of(workflow)
        for key, firing in firings.items(self._store, past=f"{int(max(start, 0) * 1e9):020}"):
            if is_not_run(firing) and (at := parse_time(firing["at"])) + 0.001 >= listener.since:
                heard = records.HEARD.of(listener.owner).read(self._store, _key(listener, NOT_RUN, workflow))
                if key not in (told := heard.value or []):
                    kept = dict(self._store.records(firings.name))
                    mark = heard.replace([*(each for each in told if each in kept), key])
                    yield News(NOT_RUN, workflow, key, at, mark, firing=firing)

    def _silent(self, listener: Listener, workflow: str, after: float) -> Iterator[News]:
        """Once for each silence. Its mark keeps the last success too, since that run may be pruned."""
        heard = records.HEARD.of(listener.owner).read(self._store, _key(listener, SILENT, workflow))
        (since, success), noted = self.silence(listener, workflow), heard.value or {}
        if self._host.clock.now() >= since + after and noted.get("told") != since:
            mark = heard.replace({"success": success, "told": since})
            yield News(SILENT, workflow, f"silent:{since}", since + after, mark, last_success=success)
        elif success != noted.get("success"):
            try:
                self._store.commit(Change(puts=[heard.replace(noted | {"success": success})]))
            except Conflict:
                return


def is_not_run(firing: reports.FiringReport) -> bool:
    """Whether it is a time of a schedule that should have started a run, and never will."""
    return firing["scheduled_for"] is not None and not firing["started"] and firing["reason"] not in _AS_MEANT


def has_handled_failures(row: RunRow) -> bool:
    return row.progress.status == "succeeded" and bool(read_summary(row.progress.summary)["handled_failures"])


def request_key(run: str, request: reports.PendingReport) -> str:
    # A write that is sent again, or a run that is held again, asks anew under the same name.
    what = request["request"] or [request["entry"], request["since"]]
    return json.dumps([run, request["kind"], request["step"], request["item"], what])


def _key(listener: Listener, status: str, workflow: str) -> str:
    return f"{listener.id}:{status}:{workflow}"


def _queries(listener: Listener, since: float) -> Iterator[RunQuery]:
    wanted = {"succeeded" if status == HANDLED else status for status in listener.statuses}
    recent = RunQuery(changed_since=since, mode="live", workflow=listener.only)
    if endings := [status for status in _ENDINGS if status in wanted]:
        yield attrs.evolve(recent, statuses=endings)
    if NEEDS_PERSON in wanted:
        yield attrs.evolve(recent, needs_person=True)
