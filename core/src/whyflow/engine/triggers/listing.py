"""What triggers there are, when they fire next, and why a workflow didn't start."""

from __future__ import annotations

import fnmatch
import itertools
from collections.abc import Iterator, Sequence

from whyflow import reports
from whyflow.actions import enabling_account, next_steps
from whyflow.contracts.engine import Binding
from whyflow.contracts.store import RunQuery
from whyflow.engine.alerts.troubles import Troubles
from whyflow.engine.triggers.bindings import Bindings
from whyflow.engine.triggers.firing import Firings
from whyflow.explain.amending import no_worker_fits
from whyflow.failures import Refused
from whyflow.runtime.accounts import INACTIVE, inactive
from whyflow.runtime.host import Host
from whyflow.runtime.records import Head
from whyflow.runtime.workers.fitting import unmet
from whyflow.runtime.workers.heartbeat import live_services
from whyflow.secrets import Redactor
from whyflow.times import time_text
from whyflow.values import HIDDEN, Json
from whyflow.words import count as counted
from whyflow.words import listing

_MOST_TIMES = 1000
_FIRINGS_SHOWN = 20
_LAST_MOMENT = 253402300799.0  # The end of the year 9999, past which no time can be written.


class TriggerReports:
    """Describes triggers, and why a workflow doesn't start."""

    def __init__(self, host: Host, bindings: Bindings, firings: Firings, troubles: Troubles) -> None:
        self._troubles = troubles
        self._host = host
        self._store = host.store
        self._bindings = bindings
        self._firings = firings

    def triggers(
        self,
        name: str | None = None,
        start: float | None = None,
        count: int = 3,
        projects: Sequence[str] | None = None,
    ) -> list[reports.TriggerReport]:
        """The triggers of all live versions, or of one workflow's.

        A schedule lists `count` times after `start` (by default now), enabled or not.
        """
        if not 0 <= count <= _MOST_TIMES:
            raise Refused(f"The count must be between 0 and {_MOST_TIMES:,}.")
        versions, after = self._host.versions, self._host.clock.now() if start is None else start
        heads = versions.heads() if name is None else [versions.head(name)]
        visible = (head for head in heads if projects is None or head.project in projects)
        return [each for head in visible for each in self._listed(head, after, count)]

    def _listed(self, head: Head, after: float, count: int) -> Iterator[reports.TriggerReport]:
        bindings = self._bindings.of_head(head)
        firings = self._firings.recorded(head.name) if bindings else []
        for binding in bindings:
            written = self._bindings.live(head).triggers[binding.id]
            yield {
                "workflow": binding.workflow,
                "version": binding.version,
                "project": binding.project,
                "id": binding.id,
                "kind": binding.kind,
                "config": Redactor().value(written.config),
                "if": written.condition,
                "key": written.key,
                "inputs": self._shown_inputs(binding, written.inputs),
                "enabled": binding.enabled,
                "since": time_text(binding.since),
                "problem": binding.problem or _kept_from(binding, self._followed(binding)),
                "next": [time_text(each) for each in itertools.islice(self._times(binding, after), count)],
                "firings": [each for each in firings if each["trigger"] == binding.id][:_FIRINGS_SHOWN],
            }

    def _followed(self, binding: Binding) -> dict[str, bool]:
        """Under an account, the patterns that it follows, and whether each fits only others' workflows."""
        kinds = self._host.registry.triggers
        if binding.account is None or binding.problem or not (follows := kinds[binding.kind].follows):
            return {}
        own = {head.name: head.project == binding.project for head in self._host.versions.heads()}
        fitting = {each: fnmatch.filter(own, each) for each in follows(binding.config)}
        return {each: bool(names) and not any(map(own.get, names)) for each, names in fitting.items()}

    def _shown_inputs(self, binding: Binding, written: Json) -> Json:
        if not isinstance(written, dict):
            return written
        declared = self._host.versions.workflow(binding.workflow, binding.version).inputs
        secret = {name: HIDDEN for name, each in declared.items() if each.secret and name in written}
        return Redactor().value(written | secret)

    def _times(self, binding: Binding, after: float) -> Iterator[float]:
        if binding.problem is None and (times := self._host.registry.triggers[binding.kind].times):
            yield from itertools.takewhile(lambda each: each < _LAST_MOMENT, times(binding.config, after))

    def why_not_started(self, name: str) -> reports.WhyNotStarted:
        """Why a workflow isn't starting by itself, or what it did last and does next."""
        head = self._host.versions.head(name)
        triggers, firings = self.triggers(name), self._firings.recorded(name)[:_FIRINGS_SHOWN]
        alive = {each["service"] for each in live_services(self._host)}
        partly = {each.id for each in self._bindings.of_head(head) if not all(self._followed(each).values())}
        obstacles = list(self._obstacles(head, triggers, partly, alive))
        may_fire = head.enabled and not self._host.accounts.is_disabled(head.project)
        working = [each for each in triggers if may_fire and self._works(each, partly, alive)]
        upcoming = min((each["next"][0] for each in triggers if each["next"] and may_fire), default=None)
        lines = [*([_ready(head, working)] if working else []), *(each["text"] for each in obstacles)]
        if firings or triggers:
            lines.append(_last(firings[0]) if firings else "It has not fired yet.")
        return {
            "workflow": name,
            "live": head.live,
            "enabled": head.enabled,
            "reason": None if working else obstacles[0]["reason"],
            "why": " ".join(lines),
            "concerns": _concerns(firings[0], head) if firings else [],
            "troubles": self._troubles.troubles(name),
            "undelivered": self._troubles.undelivered(name),
            "obstacles": obstacles,
            **next_steps(action for each in obstacles for action in each["actions"]),
            "next": upcoming,
            "triggers": triggers,
            "firings": firings,
        }

    def _works(self, trigger: reports.TriggerReport, partly: set[str], alive: set[str]) -> bool:
        """partly: the triggers that fire for something, whatever their problem."""
        if (trigger["problem"] and trigger["id"] not in partly) or "worker" not in alive:
            return False
        return (self._host.registry.triggers[trigger["kind"]].service or "worker") in alive

    def _obstacles(
        self, head: Head, triggers: list[reports.TriggerReport], partly: set[str], alive: set[str]
    ) -> Iterator[reports.ObstacleReport]:
        name, latest = head.name, self._host.versions.workflow(head.name, head.latest)
        publish: reports.Action = {"kind": "publish", "path": latest.path}
        if head.deleted_at is not None:
            yield _obstacle("deleted", f"{name} was deleted at {time_text(head.deleted_at)}.", publish)
        elif head.live is None:
            text = f"{name} has no live version: triggers work once it is published."
            yield _obstacle("no_live_version", text, publish)
        elif not triggers and latest.triggers:
            text = f"The live version, v{head.live}, has no triggers, and v{head.latest} isn't published."
            yield _obstacle("no_triggers", text, publish)
        elif not triggers:
            text = f"{name} has no triggers, so it starts only when asked."
            yield _obstacle("no_triggers", text, {"kind": "run", "workflow": name})
        else:
            if not head.enabled:
                yield _obstacle("disabled", f"{name} is disabled.", {"kind": "enable", "workflow": name})
            if self._host.accounts.is_disabled(head.project):
                project = head.project or ""
                yield _obstacle(INACTIVE, inactive(project).message, enabling_account(project))
            for each in triggers:
                if each["problem"]:
                    fate = "fires only in part" if each["id"] in partly else "can't fire"
                    yield _obstacle(
                        "trigger_unusable", f"Its {each['kind']} trigger {fate}. {each['problem']}"
                    )
            yield from self._missing_services(name, [each["kind"] for each in triggers], alive)
            lack = "worker" in alive and unmet(self._host, self._host.versions.workflow(name, head.live))
            if lack:
                yield _obstacle("no_worker", *no_worker_fits(lack.wanted, lack.node_types))

    def _missing_services(
        self, name: str, kinds: list[str], alive: set[str]
    ) -> Iterator[reports.ObstacleReport]:
        known = self._host.registry.triggers
        for service in sorted({known[kind].service or "" for kind in kinds if kind in known} - alive):
            if service:
                declared = self._host.registry.services.get(service)
                reason = "no_scheduler" if declared and declared.schedules else "no_daemon"
                yield _obstacle(reason, f"No {service} service is running to fire it.", {"kind": "serve"})
            elif not alive:
                yield _obstacle("no_daemon", "No daemon is running to fire it.", {"kind": "serve"})
        if "worker" not in alive:
            query = RunQuery(workflow=name, statuses=["queued"], driver="workers")
            queued = self._store.count_runs(query, "workflow").get(name)
            waiting = f", and it has {counted(queued, 'run')} queued" if queued else " to drive its runs"
            yield _obstacle("no_worker", f"No worker is running{waiting}.", {"kind": "serve"})


def _obstacle(reason: str, text: str, *actions: reports.Action) -> reports.ObstacleReport:
    return {"reason": reason, "text": text, **next_steps(actions)}


def _kept_from(binding: Binding, followed: dict[str, bool]) -> str | None:
    if not (foreign := [pattern for pattern, is_foreign in followed.items() if is_foreign]):
        return None
    rule = f"The account of {binding.project} lets it follow only that project's workflows"
    return f"{rule}, so not {listing(foreign, 'or')}."


def _concerns(firing: reports.FiringReport, head: Head) -> list[str] | None:
    """A firing from before the workflow moved is another project's, though it may have no run."""
    return firing["concerns"] if firing["project"] == head.project else None


def _ready(head: Head, triggers: list[reports.TriggerReport]) -> str:
    upcoming = min((each["next"][0] for each in triggers if each["next"]), default=None)
    kinds = listing(list(dict.fromkeys(each["kind"] for each in triggers)), "or")
    then = f"It is next due at {upcoming}." if upcoming else f"It waits for its {kinds} trigger."
    return f"{head.name} v{head.live} is live and enabled. {then}"


def _last(firing: reports.FiringReport) -> str:
    outcome = "" if firing["started"] else ", and started nothing"
    return f"Its {firing['kind']} trigger last fired at {firing['at']}{outcome}. {firing['text']}"
