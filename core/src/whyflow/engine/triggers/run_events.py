"""The triggers that follow what becomes of other workflows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from whyflow import explain
from whyflow.contracts.engine import Binding
from whyflow.contracts.store import RunQuery, RunRow
from whyflow.engine.alerts import wording
from whyflow.engine.lookup import Lookup
from whyflow.engine.triggers.firing import Firings, Occasion, Unsealed
from whyflow.engine.triggers.news import OVERLAP_SECONDS, Listener, News, NewsDesk, request_key
from whyflow.explain.wording import when
from whyflow.journal.state import RunState
from whyflow.runtime.host import Host
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.runtime.runs import replay
from whyflow.values import HIDDEN, Json, to_text


class RunEvents:
    """Fires triggers for what becomes of other runs."""

    def __init__(self, host: Host, lookup: Lookup, firings: Firings, desk: NewsDesk) -> None:
        self._host = host
        self._store = host.store
        self._lookup = lookup
        self._firings = firings
        self._desk = desk

    def fire_for_runs(
        self,
        binding: Binding,
        workflows: Callable[[str], bool],
        statuses: Sequence[str],
        *,
        silent_after: float | None = None,
        late_after: float | None = None,
    ) -> None:
        """Fire once for each live run of those workflows that has reached one of the statuses.

        A status is a final one, `handled_failures`, `not_run`, or `needs_person`, which fires for each
        request. It also fires once for each run that is `late`, and each time that a workflow falls `silent`.
        The event is the run's summary, with `event` (that status) and `request` (what it needs, or null). It
        has true values, which the new run keeps hiding. Runs that the binding's workflow led to never fire
        it. Under an account, only its own project's do.
        Call it every second or so: it goes on from where any daemon left off.
        """
        cursor, began = self._firings.cursor(binding), self._store.now()
        # One that lies ahead was written while the clock was wrong.
        is_lost = cursor.value is None or cursor.value > began + OVERLAP_SECONDS
        # The cursor is the store's time, and `since` the engine's.
        start = began - (self._host.clock.now() - binding.since) if is_lost else cursor.value
        listener = Listener(
            owner=binding.workflow,
            id=binding.id,
            since=binding.since,
            workflows=lambda name: name != binding.workflow and workflows(name),
            statuses=statuses,
            silent_after=silent_after,
            late_after=late_after,
        )
        account = self._host.accounts.find(binding.project)
        for news in self._desk.untold(listener, start):
            if self._host.stops:
                return
            if account and self._project_of(news) != account.project:
                continue
            if news.row is None:
                self._firings.fire_for(Occasion(binding, guards=[news.mark]), _without_a_run(news, listener))
            else:
                self._fire_for(binding, news.row, news)
        if is_lost or began - start > OVERLAP_SECONDS / 3:
            self._firings.move_cursor(binding, cursor.to(began))

    def _project_of(self, news: News) -> str | None:
        found = news.row or self._host.versions.find_head(news.workflow)
        return found.project if found else None

    def _fire_for(self, binding: Binding, row: RunRow, news: News) -> None:
        if binding.workflow in (chain := self._chain(row)):
            return
        event = self._lookup.summary(row, whole=True) | {"event": news.status, "request": news.request}
        unseal = partial(self._unsealed, row, news) if HIDDEN in to_text(event) else None
        occasion = Occasion(binding, guards=[news.mark], after_run=row.id, chain=chain, unseal=unseal)
        self._firings.fire_for(occasion, event)

    def _unsealed(self, row: RunRow, news: News, run_tree: RunTree) -> Unsealed:
        """Raises `KeyUnavailable`. Both forms come from one reading, since the run may have moved on."""
        view, facts = replay.load_view(self._host, row)[0], self._lookup.facts(row)
        true, shown = (_event(state, facts, news) for state in (view.state, view.shown))
        return Unsealed(true, shown, run_tree.inherit(row.tree))

    def _chain(self, row: RunRow) -> list[str]:
        """The workflows of a run, of its ancestors, and of the runs whose news started those."""
        tree = {each.id: each for each in self._store.runs(RunQuery(tree=row.tree))} if row.parent else {}
        names = [row.workflow]
        while row.parent in tree:
            row = tree[row.parent]
            names.append(row.workflow)
        return list(dict.fromkeys([*self._firings.cause(row.id).get("chain", ()), *names]))


def _event(state: RunState, facts: explain.Facts, news: News) -> Json:
    summary = explain.amend(explain.summary(state, whole=True), facts)
    asked = (each for each in explain.pending(summary) if request_key(state.id, each) == news.key)
    event: Json = summary | {"event": news.status, "request": next(asked, news.request)}
    if state.failure is not None and state.failure.unmasked:
        event["failure"] |= {
            name: text for name, text in state.failure.words().items() if name in state.failure.unmasked
        }
    return event


def _without_a_run(news: News, listener: Listener) -> Json:
    if news.firing is not None:
        words = wording.not_run(news.firing)
    else:
        words = wording.silent(news.workflow, listener.silent_after or 0, news.last_success)
    return {
        "event": news.status,
        "workflow": news.workflow,
        "headline": words.title,
        "why": " ".join(words.lines),
        "firing": news.firing,
        "last_success": when(news.last_success),
        **dict.fromkeys(("id", "parent", "failure", "request")),
    }
