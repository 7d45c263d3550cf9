"""Keeps a file's publish from undoing an edit that the file's author may never have seen."""

from __future__ import annotations

from whyflow.actions import amending
from whyflow.engine.edits.lines import has_edit
from whyflow.failures import Refused
from whyflow.runtime.host import Host
from whyflow.runtime.records import Version
from whyflow.workflow.definition import Workflow


def origin_of(host: Host, version: Version) -> Version:
    """The last version that a file had, among this one and those that it was edited from."""
    while version.edit_of is not None and not version.in_file:
        version = host.versions.version(version.name, version.edit_of)
    return version


def dropped_edit(host: Host, file: Workflow) -> Refused | None:
    """The refusal, if the live version has edits that this file lacks."""
    versions, name = host.versions, file.name
    head = versions.find_head(name)
    if head is None or head.live is None:
        return None
    live = versions.version(name, head.live)
    origin = origin_of(host, live).number
    if origin == live.number:
        return None
    if has_edit(file.text, *(versions.workflow(name, each).text for each in (origin, live.number))):
        return None
    note = f" ({live.note})" if live.note else ""
    return Refused(
        f"{name} v{live.number} is live with an edit by {live.author}{note}, which this file would drop.",
        f"Copy it into the file: `whyflow diff {name} {origin} {live.number}` shows it. Or add --drop-edits.",
        code="edits_dropped",
        actions=[amending(drop_edits=[True])],
    )


def keep_edits(host: Host, file: Workflow) -> None:
    if refusal := dropped_edit(host, file):
        raise refusal
