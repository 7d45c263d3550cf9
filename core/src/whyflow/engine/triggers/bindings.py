"""The triggers of live versions, as the services that watch for them see them."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NoReturn

import attrs

from whyflow import reports, structs
from whyflow.configs import structure
from whyflow.contracts.accounts import Account
from whyflow.contracts.deeds import Deed
from whyflow.contracts.engine import Binding
from whyflow.engine import audit
from whyflow.expressions import Scope, compile_template, render
from whyflow.failures import Failure, NotFound
from whyflow.runtime import accounts, records
from whyflow.runtime.effects.business_keys import digest
from whyflow.runtime.host import Host
from whyflow.runtime.records import Head
from whyflow.secrets import Redactor
from whyflow.times import parse_time
from whyflow.values import Json
from whyflow.workflow.definition import TriggerDefinition, Workflow

_PUBLICATIONS_READ = 100


class Bindings:
    """Knows the triggers of the live versions."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._store = host.store
        self._lives: dict[str, _Live] = {}

    def bindings(self, name: str | None = None, kinds: Sequence[str] | None = None) -> list[Binding]:
        """The triggers of every live version, or of one workflow's, disabled ones included.

        A name that is unknown or has no live version gives none. It is cheap enough to ask every second.
        """
        versions = self._host.versions
        heads = versions.heads() if name is None else [versions.find_head(name)]
        return [binding for head in heads if head for binding in self.of_head(head, kinds)]

    def enable(self, name: str, *, by: str | None = None) -> reports.SwitchReport:
        """Let its triggers start runs again. Nothing is caught up."""
        return self._switch(name, by, enabled=True)

    def disable(self, name: str, *, by: str | None = None) -> reports.SwitchReport:
        """Stop its triggers from starting runs, also after a publish.

        Runs under way go on, and it can still be started by hand.
        """
        return self._switch(name, by, enabled=False)

    def _switch(self, name: str, by: str | None, *, enabled: bool) -> reports.SwitchReport:
        head = self._host.versions.head(name)
        if head.deleted_at is not None:
            raise NotFound(f"The workflow {name} has been deleted.", "Publish its file to bring it back.")
        if changed := head.enabled != enabled:
            action = "enable" if enabled else "disable"
            text = f"{action.capitalize()}d the triggers of {name}."
            puts = [audit.entry(self._host, Deed(action, text, workflow=name, project=head.project, by=by))]
            puts += [records.ENABLED_AT.put(name, self._host.clock.now())] if enabled else []
            self._host.versions.update(name, lambda head: attrs.evolve(head, enabled=enabled), None, *puts)
        return {"workflow": name, "enabled": enabled, "changed": changed}

    def of_head(self, head: Head, kinds: Sequence[str] | None = None) -> list[Binding]:
        live = self.live(head)
        chosen = {id: each for id, each in live.triggers.items() if kinds is None or each.kind in kinds}
        if head.live is None or not chosen:
            return []
        enabled_at = records.ENABLED_AT.get(self._store, head.name) or 0.0
        record, versions = self._host.accounts.find(head.project), self._host.versions
        workflow = versions.workflow(head.name, head.live) if record else None
        account = self._host.accounts.bounds(record, workflow) if record and workflow else None
        return [
            Binding(
                head.name,
                head.live,
                head.project,
                id,
                trigger.kind,
                *self._config(trigger, live.secret_folders, live.roots, account),
                folder=live.folder,
                enabled=head.enabled,
                since=max(live.since[id], enabled_at),
                account=account,
            )
            for id, trigger in chosen.items()
        ]

    def live(self, head: Head) -> _Live:
        stamp = head.live, head.published_at
        if head.live is None:
            return _Live(stamp, self._host.home, (), {}, {}, {})
        if (live := self._lives.get(head.name)) is None or live.stamp != stamp:
            workflow = self._host.versions.workflow(head.name, head.live)
            triggers = by_identity(workflow)
            since = live_since(self._host, head, by_identity)
            live = _Live(
                stamp, workflow.data_folder, workflow.secret_folders, workflow.fixed_roots, triggers, since
            )
            self._lives[head.name] = live
        return live

    def _config(
        self,
        trigger: TriggerDefinition,
        folders: tuple[Path, ...],
        roots: dict[str, Json],
        account: Account | None,
    ) -> tuple[Any, str | None]:
        if (kind := self._host.registry.triggers.get(trigger.kind)) is None:
            return None, f"No installed plugin has the trigger {trigger.kind}."
        redactor = Redactor()

        def secret(name: str) -> str:
            accounts.check_secret(account, name, folders)
            if not (value := self._host.find_secret(name, *folders)):
                fix = f"Set it in the daemon's environment, or in {folders[-1] / '.env'}."
                raise Failure("secret_missing", f"The secret {name} is unset or empty.", fix=fix)
            redactor.add_secret(value)
            return value

        try:
            rendered = render(compile_template(trigger.config), Scope(roots, secret=secret))
            return structure(kind.config, rendered.value, _NoLinks()), None
        except Failure as failure:
            return None, redactor.text(f"{failure.message} {failure.fix}".strip())
        except Exception as error:
            # A plugin's fault must not take the triggers of other workflows with it.
            return None, f"A plugin raised {type(error).__name__} while the trigger's settings were read."


@structs.frozen
class _Live:
    """What is known of a live version's triggers until the next publish."""

    stamp: tuple[int | None, float | None]
    folder: Path
    secret_folders: tuple[Path, ...]
    roots: dict[str, Json]
    triggers: dict[str, TriggerDefinition]
    since: dict[str, float]


class _NoLinks:
    def connection(self, name: str) -> NoReturn:
        raise Failure("config_invalid", f"A trigger can't use a connection, and this one names {name}.")

    tool = connection


def by_identity(workflow: Workflow) -> dict[str, TriggerDefinition]:
    """`if`, `key` and `inputs` are left out of an identity, so that editing them loses no pending work."""
    found, alike = {}, Counter[str]()
    for trigger in workflow.triggers:
        identity = f"{trigger.kind}-{digest(json.dumps(trigger.config, sort_keys=True))[:8]}"
        alike[identity] += 1
        found[identity if alike[identity] == 1 else f"{identity}-{alike[identity]}"] = trigger
    return found


def live_since(host: Host, head: Head, parts: Callable[[Workflow], Collection[str]]) -> dict[str, float]:
    """Follow each part of the live version back through the publications, to the one that brought it."""
    unbroken = set(parts(host.versions.workflow(head.name, head.live))) if head.live else set()
    since = dict.fromkeys(unbroken, head.published_at or 0.0)
    published = records.PUBLICATIONS.of(head.name).values(
        host.store, descending=True, limit=_PUBLICATIONS_READ
    )
    for entry in published:
        # Dated after the last publish, and so by a clock that was ahead.
        if parse_time(entry["at"]) > (head.published_at or 0.0) + 1:
            continue
        since |= dict.fromkeys(unbroken, parse_time(entry["at"]))
        if not unbroken or entry["previous"] is None:
            break
        unbroken &= set(parts(host.versions.workflow(head.name, entry["previous"])))
    return since
