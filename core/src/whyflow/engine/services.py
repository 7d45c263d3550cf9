"""The services of an engine. Each is imported and built when it is first needed."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from whyflow import lazy
from whyflow.contracts.store import Put
from whyflow.runtime import records
from whyflow.runtime.host import Host

if TYPE_CHECKING:
    from whyflow.engine.accounts import AccountAdmin as AccountAdmin
    from whyflow.engine.alerts.listeners import Listeners as Listeners
    from whyflow.engine.alerts.raising import Alerts as Alerts
    from whyflow.engine.alerts.troubles import Troubles as Troubles
    from whyflow.engine.artifacts import Artifacts as Artifacts
    from whyflow.engine.audit import Audit as Audit
    from whyflow.engine.backfill.service import Backfills as Backfills
    from whyflow.engine.backtest.service import Backtests as Backtests
    from whyflow.engine.catalog import Catalog as Catalog
    from whyflow.engine.daemon import Daemon as Daemon
    from whyflow.engine.decisions.recipients import Recipients as Recipients
    from whyflow.engine.decisions.service import Decisions as Decisions
    from whyflow.engine.edits.service import Edits as Edits
    from whyflow.engine.emitting import Emitter as Emitter
    from whyflow.engine.following import Following as Following
    from whyflow.engine.housekeeping import Housekeeping as Housekeeping
    from whyflow.engine.lookup import Lookup as Lookup
    from whyflow.engine.once import Once as Once
    from whyflow.engine.projects.service import Projects as Projects
    from whyflow.engine.pruning import Pruner as Pruner
    from whyflow.engine.publishing import Publisher as Publisher
    from whyflow.engine.reading import Reports as Reports
    from whyflow.engine.restoring import Restoring as Restoring
    from whyflow.engine.retry.cause_retries import CauseRetries as CauseRetries
    from whyflow.engine.retry.causes import Causes as Causes
    from whyflow.engine.retry.service import Retries as Retries
    from whyflow.engine.starting import Starter as Starter
    from whyflow.engine.stopping import Stops as Stops
    from whyflow.engine.test_cases import TestCases as TestCases
    from whyflow.engine.triggers.bindings import Bindings as Bindings
    from whyflow.engine.triggers.firing import Firings as Firings
    from whyflow.engine.triggers.listing import TriggerReports as TriggerReports
    from whyflow.engine.triggers.news import NewsDesk as NewsDesk
    from whyflow.engine.triggers.run_events import RunEvents as RunEvents
    from whyflow.engine.undo.service import Undos as Undos
    from whyflow.engine.workflows import Workflows as Workflows
    from whyflow.runtime.outbox.courier import Courier as Courier
else:
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {
            "engine.accounts": "AccountAdmin",
            "engine.alerts.listeners": "Listeners",
            "engine.alerts.raising": "Alerts",
            "engine.alerts.troubles": "Troubles",
            "engine.artifacts": "Artifacts",
            "engine.audit": "Audit",
            "engine.backfill.service": "Backfills",
            "engine.backtest.service": "Backtests",
            "engine.catalog": "Catalog",
            "engine.daemon": "Daemon",
            "engine.decisions.recipients": "Recipients",
            "engine.decisions.service": "Decisions",
            "engine.edits.service": "Edits",
            "engine.emitting": "Emitter",
            "engine.following": "Following",
            "engine.housekeeping": "Housekeeping",
            "engine.lookup": "Lookup",
            "engine.once": "Once",
            "engine.projects.service": "Projects",
            "engine.pruning": "Pruner",
            "engine.publishing": "Publisher",
            "engine.reading": "Reports",
            "engine.restoring": "Restoring",
            "engine.retry.cause_retries": "CauseRetries",
            "engine.retry.causes": "Causes",
            "engine.retry.service": "Retries",
            "engine.starting": "Starter",
            "engine.stopping": "Stops",
            "engine.test_cases": "TestCases",
            "engine.triggers.bindings": "Bindings",
            "engine.triggers.firing": "Firings",
            "engine.triggers.listing": "TriggerReports",
            "engine.triggers.news": "NewsDesk",
            "engine.triggers.run_events": "RunEvents",
            "engine.undo.service": "Undos",
            "engine.workflows": "Workflows",
            "runtime.outbox.courier": "Courier",
        },
        "whyflow",
    )


class Services(dict[str, Any]):
    """By the name of its class. A service is given those that the types of its parameters name.

    Building one must have no effect, since two threads may do it at once. Both then use the first.
    """

    def __init__(self, host: Host) -> None:
        super().__init__(Host=host)
        host.after_puts.append(self._tell_courier)

    def __missing__(self, name: str) -> Any:
        kind = getattr(sys.modules[__name__], name)
        needs = [self[each] for key, each in kind.__init__.__annotations__.items() if key != "return"]
        return self.setdefault(name, kind(*needs))

    def _tell_courier(self, puts: Sequence[Put]) -> None:
        if letters := [put for put in puts if put.kind == records.LETTERS.name]:
            self["Courier"].posted(letters)
