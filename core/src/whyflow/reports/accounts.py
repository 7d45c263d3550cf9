"""The report on an execution account."""

from __future__ import annotations

from typing import TypedDict

from whyflow.reports.rules import Admin, Open, Project, Time


class AccountReport(TypedDict):
    """What a project's runs may use. `by` and `at` tell of the last change."""

    project: Project
    enabled: Open[bool]
    secrets: Admin[list[str]]
    connections: Admin[list[str]]
    hosts: Admin[list[str]]
    by: Open[str]
    at: Open[Time]
