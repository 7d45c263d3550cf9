"""The alerts that are in force: those of the live versions, and those of the settings."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from whyflow import structs
from whyflow.engine.triggers.bindings import live_since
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
        found = [each for head in heads for each in self._alerts(head, self._of(head))]
        # While the file has a fault, the settings that were last read hold.
        with contextlib.suppress(Invalid):
            self._host.fresh_settings()
        return [*found, *self._alerts(None, self._host.settings.alerts)]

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

    def _alerts(self, head: Head | None, definitions: Sequence[AlertDefinition]) -> Iterator[Alert]:
        """Without a head, they are those of the settings."""
        owner = head.name if head else _SETTINGS
        for name, each in _by_identity(definitions).items():
            known = records.ALERTS.get(self._host.store, id := f"alert:{owner}:{name}")
            since = known["since"] if known else self._began_at(head, name) or self._host.clock.now()
            yield Alert(each, _listener(owner, id, each, since))

    def _began_at(self, head: Head | None, name: str) -> float | None:
        """For one that no daemon has seen yet. Later publishes may have kept it."""
        if head is None:
            return self._settings_changed_at()
        return live_since(self._host, head, lambda workflow: _by_identity(workflow.alerts))[name]


def _by_identity(definitions: Sequence[AlertDefinition]) -> dict[str, AlertDefinition]:
    found, alike = {}, Counter[str]()
    for each in definitions:
        alike[each.connection] += 1
        found[f"{each.connection}:{alike[each.connection]}"] = each
    return found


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
