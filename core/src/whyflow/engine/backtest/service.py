"""Backtests: which runs are played, and against what."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import attrs

from whyflow import reports
from whyflow.contracts.deeds import Deed
from whyflow.contracts.store import Change, RunQuery, RunRow
from whyflow.engine import audit
from whyflow.engine.workflows import Workflows
from whyflow.failures import Refused
from whyflow.runtime.host import Host
from whyflow.workflow.definition import Workflow

_PAGE = 50


class Backtests:
    """Plays recorded runs through a workflow."""

    def __init__(self, host: Host, workflows: Workflows) -> None:
        self._host = host
        self._workflows = workflows

    def backtest(
        self,
        workflow: Workflow | str,
        last: int = 100,
        *,
        reveal: bool = False,
        projects: Sequence[str] | None = None,
    ) -> reports.BacktestReport:
        """What would have been different in the last live runs of its name. Nothing is sent or stored.

        reveal: let changed expressions compute with masked values, which still aren't shown.
        projects: play only the runs of these.
        """
        # Imported late, so that other commands don't pay for it as they start.
        from whyflow.engine.backtest.findings import Tally
        from whyflow.engine.backtest.playing import findings_in
        from whyflow.engine.backtest.unseen import unseen_in

        if last < 1:
            raise Refused(f"A backtest plays at least 1 run, not {last}.")
        definition = self._workflows.stored(workflow)[0] if isinstance(workflow, str) else workflow
        self._workflows.check_installed(definition)
        if reveal:
            text = f"Backtested {definition.name} with the masked values of up to {last:,} runs."
            deed = audit.placed(self._host, Deed("reveal", text, workflow=definition.name))
            self._host.store.commit(Change(puts=[audit.entry(self._host, deed)]))
        tally = Tally(definition.name)
        for row in self._rows(RunQuery(workflow=definition.name, mode="live", projects=projects), last):
            tally.add(row.id, findings_in(self._host, row, definition, reveal))
        return tally.report(unseen_in(self._host, definition))

    def _rows(self, query: RunQuery, most: int) -> Iterator[RunRow]:
        while most and (rows := self._host.store.runs(query, min(most, _PAGE))):
            yield from rows
            most -= len(rows)
            query = attrs.evolve(query, before=rows[-1].number)
