"""Failed runs, grouped by their cause."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import cast

import attrs

from whyflow import reports, structs
from whyflow.actions import next_steps, on
from whyflow.contracts.store import RunQuery, RunRow
from whyflow.engine.lookup import Lookup
from whyflow.explain.causes import cause_id
from whyflow.explain.wording import when
from whyflow.failures import NotFound
from whyflow.runtime import records
from whyflow.runtime.host import Host

_PAGE = 200


@structs.frozen
class Unmended:
    """The latest failure among a run and its retries.

    tries: the ids of them all, by which a later retry is noticed. retrying: one that has not ended.
    """

    run: str
    at: float
    version: int
    tries: frozenset[str]
    retrying: str | None


@structs.define
class Cause:
    """A group's runs, oldest first, with the summary of the last one."""

    id: str
    last: reports.Summary
    runs: list[Unmended] = attrs.Factory(list)


class Causes:
    """Finds the failed live runs that no retry has mended. A child counts as part of its topmost run."""

    def __init__(self, host: Host, lookup: Lookup) -> None:
        self._host = host
        self._store = host.store
        self._lookup = lookup

    def runs_by_cause(
        self,
        *,
        workflow: str | None = None,
        since: float | None = None,
        projects: Sequence[str] | None = None,
    ) -> list[reports.FailureGroup]:
        """The largest group first. With `since`, those that have grown since then, each still whole."""
        if workflow is not None:
            self._host.versions.head(workflow)
        causes = [each for each in self._causes(workflow, projects) if each.runs[-1].at >= (since or 0)]
        return [_group(each) for each in sorted(causes, key=lambda each: -len(each.runs))]

    def cause(self, id: str, projects: Sequence[str] | None = None) -> Cause:
        for each in self._causes(None, projects):
            if each.id == id:
                return each
        raise NotFound(f"No failed run is left with the cause {id}.", "`whyflow runs --by-cause` lists them.")

    def id_of(self, row: RunRow) -> str:
        chain = [self._lookup.summary(row, whole=False)]
        while (failure := chain[-1]["failure"]) and failure["child"]:
            children = self._store.runs(RunQuery(ids=[failure["child"]], statuses=["failed"]))
            if not children:
                break
            chain.append(self._lookup.summary(children[0], whole=False))
        return cause_id(chain)

    def tries(self, run: str) -> list[RunRow]:
        """A run's first try and all the retries that come of it, oldest first."""
        ids = [self._lookup.get(run, whole=False).summary["root_id"], run]
        for each in ids:
            ids += (retry for retry in records.RETRIES.of(each).values(self._store) if retry not in ids)
        return self._store.runs(RunQuery(ids=ids))[::-1]

    def _causes(self, workflow: str | None, projects: Sequence[str] | None) -> list[Cause]:
        causes: dict[str, Cause] = {}
        for row, unmended in self._all_unmended(RunQuery(workflow=workflow, projects=projects)):
            if (id := self.id_of(row)) not in causes:
                causes[id] = Cause(id, self._lookup.summary(row, whole=False))
            causes[id].runs.append(unmended)
        for each in causes.values():
            each.runs.sort(key=lambda run: run.at)
        return list(causes.values())

    def _failed(self, query: RunQuery) -> Iterator[RunRow]:
        query = attrs.evolve(query, statuses=["failed"], mode="live")
        while rows := self._store.runs(query, _PAGE):
            yield from (row for row in rows if row.parent is None)
            query = attrs.evolve(query, before=rows[-1].number)

    def _all_unmended(self, query: RunQuery) -> Iterator[tuple[RunRow, Unmended]]:
        seen: set[str] = set()
        for row in self._failed(query):
            if row.id in seen:
                continue
            try:
                tries = self.tries(row.id)
            except NotFound:  # It has just been pruned.
                continue
            seen.update(each.id for each in tries)
            if not any(each.progress.status == "succeeded" for each in tries):
                # Not simply the listed one, since a retry may have failed after the list was read.
                last = next((each for each in reversed(tries) if each.progress.status == "failed"), row)
                yield last, _unmended(last, tries)


def _unmended(last: RunRow, tries: list[RunRow]) -> Unmended:
    retrying = next((each.id for each in tries if each.progress.ended_at is None), None)
    ids = frozenset(each.id for each in tries)
    return Unmended(last.id, last.progress.ended_at or last.created_at, last.version, ids, retrying)


def _group(cause: Cause) -> reports.FailureGroup:
    first, last, failure = cause.runs[0], cause.runs[-1], cause.last["failure"]
    assert failure is not None
    brief = {name: value for name, value in failure.items() if name in reports.BriefFailure.__annotations__}
    retries: list[reports.Action] = [
        {"kind": "retry", "cause": cause.id, "from_step": each["from_step"], "version": each["version"]}
        for each in failure["actions"]
        if each["kind"] == "retry"
    ]
    return {
        "id": cause.id,
        "workflow": cause.last["workflow"],
        "project": cause.last["project"],
        "step": failure["step"],
        "count": len(cause.runs),
        "first_at": when(first.at),
        "last_at": when(last.at),
        "first_version": first.version,
        "last_version": last.version,
        # A card's fix ends in the command for its one run.
        "failure": cast("reports.BriefFailure", brief | {"fix": failure["advice"]}),
        "runs": [each.run for each in cause.runs],
        "retrying": [each.retrying for each in cause.runs if each.retrying],
        **next_steps([on("why", cause.last["id"]), *retries[:1]]),
    }
