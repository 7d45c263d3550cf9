"""The installation, and the triggers that start its workflows."""

from __future__ import annotations

from whyflow_cli.display.lines import Part, Span, View, command, dim
from whyflow_cli.display.tables import facts
from whyflow_cli.views.words import Document, ago


def status(found: Document) -> View:
    names = dict.fromkeys(["worker", "scheduler", *(each["service"] for each in found["services"])])
    asking = found["needing_a_person"]
    yield facts(
        ("home", found["home"]),
        ("database", found["database"]),
        *(
            (name, _processes([each for each in found["services"] if each["service"] == name]))
            for name in names
        ),
        ("unfinished runs", f"{found['unfinished']:,}"),
        ("needing a person", [Span(f"{asking:,}  ", "yellow"), command("pending")] if asking else "0"),
    )


def _processes(services: list[Document]) -> Part:
    return [
        [
            "\n" * bool(number),
            Span("● ", "green"),
            f"process {each['pid']} on {each['machine']}",
            dim(f", started {ago(each['since'])}"),
        ]
        for number, each in enumerate(services)
    ] or [dim("○ not running  "), command("serve")]
