"""Creating, listing and switching execution accounts."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Sequence

import attrs

from whyflow import reports
from whyflow.addresses import parse_pattern
from whyflow.contracts.deeds import Deed
from whyflow.contracts.store import Change, Conflict, RunQuery, RunRow, Signal
from whyflow.engine import audit
from whyflow.engine.following import Following
from whyflow.engine.stopping import Stops
from whyflow.engine.users import current_user
from whyflow.explain.briefs import read_summary
from whyflow.failures import NotFound, Refused
from whyflow.loading.file_schema import KEY_NAME, WORKFLOW_NAME
from whyflow.runtime import accounts, records
from whyflow.runtime.errors import CannotContinue
from whyflow.runtime.host import Host
from whyflow.runtime.ids import new_id
from whyflow.runtime.records import AccountRecord, Snapshot
from whyflow.runtime.redaction.event_split import to_batch
from whyflow.runtime.workers.stalls import is_driven
from whyflow.times import time_text
from whyflow.words import suggestion

_SECRET_PATTERN = r"[A-Za-z0-9_*?./:-]{1,200}"
_HOST_FORMS = "Write a name, *.DOMAIN, an address or a network such as 10.0.0.0/8, perhaps with :PORT."
_MOST_GRANTS = 1000


class AccountAdmin:
    """Changes accounts, and tells their unfinished runs."""

    def __init__(self, host: Host, following: Following, stops: Stops) -> None:
        self._host, self._store = host, host.store
        self._following, self._stops = following, stops

    def create_account(
        self,
        project: str,
        *,
        secrets: Sequence[str] = (),
        connections: Sequence[str] = (),
        hosts: Sequence[str] = (),
        replace: bool = False,
        by: str | None = None,
    ) -> reports.AccountReport:
        """Confine a project's runs, and those under way from their next step.

        secrets: patterns of names. connections: names of those in the settings.
        hosts: the local and private addresses that it may reach.
        replace: give an account that exists these grants in place of its own.
        """
        _check([project], WORKFLOW_NAME.pattern, "the name of a project", f"Use {WORKFLOW_NAME.rule}.")
        grants = {
            "secrets": _check(secrets, _SECRET_PATTERN, "a pattern of secrets", "Write NAME, or SHOP_*."),
            "connections": _check_connections(connections, self._host.settings.connections),
            "hosts": _check_hosts(hosts),
        }
        while True:
            stored = records.ACCOUNTS.read(self._store, project)
            if stored.value and not replace:
                hint = "To give it these grants in place of its own, add --replace."
                raise Refused(f"{project} already has an account.", hint, code="account_exists")
            enabled = stored.value is None or stored.value.enabled
            record = AccountRecord(project, by or current_user(), self._host.clock.now(), enabled, **grants)
            text = f"{'Replaced' if stored.value else 'Created'} the account of {project}."
            if self._commit(stored, record, Deed("create_account", text, detail={**grants})):
                return _report(record)

    def accounts(self, projects: Sequence[str] | None = None) -> list[reports.AccountReport]:
        """By project. With `projects`, only theirs."""
        found = records.ACCOUNTS.values(self._store)
        return [_report(each) for each in found if projects is None or each.project in projects]

    def disable_account(self, project: str, *, by: str | None = None) -> reports.AccountReport:
        """Start nothing more for a project. Steps under way finish, and its unfinished runs are held."""
        record = self._switch(project, by, enabled=False)
        for row in self._unfinished(project):
            if row.progress.status != "held" and not is_driven(self._host, row):
                with contextlib.suppress(CannotContinue):
                    self._following.take_in(row)
        return _report(record)

    def enable_account(self, project: str, *, by: str | None = None) -> reports.AccountReport:
        """Let it start runs again, and release those that were held for it. No firing is caught up."""
        record, reason = self._switch(project, by, enabled=True), accounts.inactive(project).message
        for row in self._unfinished(project):
            if (held := read_summary(row.progress.summary)["held"]) and held["reason"] == reason:
                self._stops.release_hold(row, by or current_user(), by_hand=False)
        return _report(record)

    def _switch(self, project: str, by: str | None, *, enabled: bool) -> AccountRecord:
        verb = "enable" if enabled else "disable"
        while self._host.accounts.find(project):
            stored = records.ACCOUNTS.read(self._store, project)
            assert stored.value is not None
            if stored.value.enabled == enabled:
                return stored.value
            now = self._host.clock.now()
            record = attrs.evolve(stored.value, enabled=enabled, by=by or current_user(), at=now)
            deed = Deed(f"{verb}_account", f"{verb.capitalize()}d the account of {project}.")
            if self._commit(stored, record, deed):
                return record
        known = [each.project for each in records.ACCOUNTS.values(self._store)]
        raise NotFound(f"{project} has no account.", suggestion(project, known))

    def _commit(self, stored: Snapshot[AccountRecord], record: AccountRecord, deed: Deed) -> bool:
        """Runs are told in the same commit, and one that was created meanwhile right after it."""
        entry = audit.entry(self._host, attrs.evolve(deed, project=record.project, by=record.by))
        told = {row.id for row in self._unfinished(record.project)}
        try:
            self._store.commit(Change(puts=[stored.replace(record), entry], signals=self._signals(told)))
        except Conflict:
            return False
        if newer := {row.id for row in self._unfinished(record.project)} - told:
            self._store.commit(Change(signals=self._signals(newer)))
        return True

    def _signals(self, runs: set[str]) -> list[Signal]:
        key, empty = accounts.SIGNAL + new_id(), to_batch([], self._host.vault)
        return [Signal(run, key, empty) for run in sorted(runs)]

    def _unfinished(self, project: str) -> list[RunRow]:
        return self._store.runs(RunQuery(projects=[project], ended=False))


def _check(given: Sequence[str], pattern: str, what: str, hint: str) -> list[str]:
    if isinstance(given, str) or len(given) > _MOST_GRANTS:
        raise Refused(f"Give a list of up to {_MOST_GRANTS:,}, each {what}.")
    for each in given:
        if not re.fullmatch(pattern, each):
            raise Refused(f"{each[:200]!r} is not {what}.", hint)
    return list(dict.fromkeys(given))


def _check_connections(given: Sequence[str], shared: Collection[str]) -> list[str]:
    for each in (names := _check(given, KEY_NAME.pattern, "a connection's name", f"Use {KEY_NAME.rule}.")):
        if each not in shared:
            hint = f"{suggestion(each, shared)} One that a workflow declares needs no grant.".strip()
            raise Refused(f"settings.yaml has no connection {each}.", hint)
    return names


def _check_hosts(given: Sequence[str]) -> list[str]:
    for each in (hosts := _check(given, r"\S{1,260}", "a pattern of hosts", _HOST_FORMS)):
        try:
            parse_pattern(each)
        except ValueError:
            raise Refused(f"{each!r} is not a pattern of hosts.", _HOST_FORMS) from None
    return hosts


def _report(record: AccountRecord) -> reports.AccountReport:
    return {
        "project": record.project,
        "enabled": record.enabled,
        "secrets": record.secrets,
        "connections": record.connections,
        "hosts": record.hosts,
        "by": record.by,
        "at": time_text(record.at),
    }
