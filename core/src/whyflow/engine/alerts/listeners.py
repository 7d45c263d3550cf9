"""The alerts that are in force: those of the live versions, and those of the settings."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from whyflow import structs
from whyflow.engine.triggers.news import Listener
from whyflow.failures import Invalid
from whyflow.runtime import records
from whyflow.runtime.host import Host
from whyflow.runtime.records import Head
from whyflow.workflow.definition import AlertDefinition

_SETTINGS = "(settings)"


@structs.frozen
class Alert:
    """An alert in force. Its listener's id holds through edits, as long as its connection stays."""

    definition: AlertDefinition
    listener: Listener

    @property
    def shared(self) -> bool:
        return self.listener.owner == _SETTINGS


class Listeners:
    """Knows the alerts in force."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._live: dict[str, tuple[int, Sequence[AlertDefinition]]] = {}

    def in_force(self, heads: Sequence[Head]) -> list[Alert]:
        """Those of these workflows, and all of the settings'."""
        found = [
            each for head in heads for each in self._alerts(head.name, self._of(head), head.published_at)
        ]
        # While the file has a fault, the settings that were last read hold.
        with contextlib.suppress(Invalid):
            self._host.fresh_settings()
        return [*found, *self._alerts(_SETTINGS, self._host.settings.alerts, self._settings_changed_at())]

    def _of(self, head: Head) -> Sequence[AlertDefinition]:
        if head.live is None:
            return ()
        if self._live.get(head.name, (None,))[0] != head.live:
            self._live[head.name] = head.live, self._host.versions.workflow(head.name, head.live).alerts
        return self._live[head.name][1]

    def _settings_changed_at(self) -> float | None:
        try:
            return min((self._host.home / "settings.yaml").stat().st_mtime, self._host.clock.now())
        except OSError:
            return None

    def _alerts(
        self, owner: str, definitions: Sequence[AlertDefinition], at: float | None
    ) -> Iterator[Alert]:
        alike = Counter[str]()
        for each in definitions:
            alike[each.connection] += 1
            id = f"alert:{owner}:{each.connection}:{alike[each.connection]}"
            known = records.ALERTS.get(self._host.store, id)
            since = known["since"] if known else at or self._host.clock.now()
            yield Alert(each, _listener(owner, id, each, since))


def _listener(owner: str, id: str, alert: AlertDefinition, since: float) -> Listener:
    patterns = alert.workflow if owner == _SETTINGS else [owner]
    return Listener(
        owner=owner,
        id=id,
        since=since,
        workflows=lambda name: any(fnmatchcase(name, each) for each in patterns),
        # Whoever asks about failures means a run that passed its deadline too.
        statuses=[*alert.status, *["expired"] * ("failed" in alert.status)],
        silent_after=alert.silent_after,
        late_after=alert.late_after,
        only=None if owner == _SETTINGS else owner,
    )
