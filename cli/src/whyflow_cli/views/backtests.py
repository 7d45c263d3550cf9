"""The summary of a backtest."""

from __future__ import annotations

from whyflow import reports
from whyflow_cli.display.lines import Part, Span, View, bold, dim, line
from whyflow_cli.display.tables import table
from whyflow_cli.views.words import count

_MOST_UNKNOWN = 4
_STYLES = {"fails": "red", "refused": "red", "unknown": "dim"}


def summary(found: reports.BacktestReport, target: str) -> View:
    if not found["played"]:
        yield line(bold(found["workflow"]), f" has no live runs to play against {target}.")
        return
    yield line(bold(found["workflow"]), f": {count(found['played'], 'run')} played against {target}")
    same = "the same, in all that was compared" if found["unseen"] else "the same"
    rows: list[list[Part]] = [[f"  {found['same']:,}", Span(same, "green"), None]] * bool(found["same"])
    yield table([*rows, *map(_row, found["differences"])], numbers=[0])
    others = found["played"] - found["same"]
    if sum(len(each["runs"]) for each in found["differences"]) > others:
        have = f"{count(others, 'run')} {'has' if others == 1 else 'have'}"
        yield line(dim(f"{have} findings. A run with several counts in each of their lines."), lead="  ")
    if found["unseen"]:
        yield line(dim(f"Not compared: {'; '.join(found['unseen'])}."), lead="  ")


def _row(difference: reports.BacktestDifference) -> list[Part]:
    runs, unknown = difference["runs"], difference["unknown"]
    where = f"{'as in' if len(runs) > 1 else 'in'} run {runs[0]}"
    steps = ", ".join(unknown[:_MOST_UNKNOWN]) + ", …" * (len(unknown) > _MOST_UNKNOWN)
    detail = " ".join(difference["detail"].split()).removesuffix(".")
    return [
        f"  {len(runs):,}",
        Span(difference["text"], _STYLES.get(difference["kind"], "yellow")),
        [detail and f"{detail}, ", dim(where), dim(steps and f"; unknown after it: {steps}")],
    ]
