"""Schedules and other triggers for whyflow."""

from __future__ import annotations

import threading

import whyflow

whyflow_api = 1

_SERVICE = "scheduler"


@whyflow.hookimpl
def whyflow_triggers() -> list[whyflow.Deferred[whyflow.Trigger]]:
    return [whyflow.Deferred(["cron", "every", "files", "on_run"], _triggers)]


def _triggers() -> list[whyflow.Trigger]:
    from whyflow_scheduler import checks, times
    from whyflow_scheduler.config import Cron, Every, Files, OnRun, several

    return [
        whyflow.Trigger(
            "cron",
            Cron,
            checks.check_cron,
            times.cron_times,
            service=_SERVICE,
            zone=lambda config: config.timezone,
        ),
        whyflow.Trigger("every", Every, checks.check_every, times.every_times, service=_SERVICE),
        whyflow.Trigger("files", Files, checks.check_files, service=_SERVICE),
        whyflow.Trigger(
            "on_run",
            OnRun,
            checks.check_on_run,
            service=_SERVICE,
            follows=lambda config: several(config.on_run.workflow),
        ),
    ]


@whyflow.hookimpl
def whyflow_services() -> list[whyflow.Service]:
    return [whyflow.Service(_SERVICE, _serve, schedules=True)]


@whyflow.hookimpl
def whyflow_hints() -> list[whyflow.Hint]:
    return [whyflow.Hint("workflow key", "cron", "What starts a workflow goes under triggers.")]


def _serve(engine: whyflow.ServiceEngine, stop: threading.Event) -> None:
    from whyflow_scheduler.service import Scheduler

    Scheduler(engine, stop).run()
