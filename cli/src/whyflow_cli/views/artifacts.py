"""The list of artifacts."""

from __future__ import annotations

from collections.abc import Sequence

import whyflow
from whyflow import reports
from whyflow_cli.display.lines import View, dim
from whyflow_cli.display.tables import table
from whyflow_cli.views.words import place


def listing(artifacts: Sequence[reports.ArtifactReport]) -> View:
    rows = [
        [
            place(each["step"], each["item_path"]),
            whyflow.size_text(each["size"]),
            dim(each["type"]),
            each["name"],
        ]
        for each in artifacts
    ]
    yield table(rows, ("step", "size", "type", "name"), numbers=[1])
