"""The way back from a value to where it came from."""

from __future__ import annotations

from whyflow import reports
from whyflow_cli.display.lines import Span, View, bold, dim, line
from whyflow_cli.views.words import brief, place


def source(found: reports.SourceReport) -> View:
    title = f"Where {found['path'] or 'the config'} of {place(found['step'], found['item_path'])} came from"
    yield line(bold(title), right=dim(f"run {found['run']}"))
    for hop in found["hops"]:
        indent, leads_on = "  " * (hop["depth"] + 1), hop["kind"] in ("passed", "computed")
        where = f"{hop['file']}:{hop['line']}" if hop["line"] else ""
        where += f" run {hop['run']}" if hop["run"] != found["run"] else ""
        yield line(
            hop["text"],
            lead=[indent, dim("↑ ") if leads_on else Span("● ", "green")],
            right=dim(where.strip()),
        )
        yield line(brief(hop["value"]) if hop["present"] else dim("not there"), lead=f"{indent}  ")
    if found["partial"]:
        yield line(dim(f"It goes on beyond these {len(found['hops'])} places."), lead="  ")
