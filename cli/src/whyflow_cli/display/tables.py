"""Columns, and labelled values."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal

from whyflow_cli.display.lines import Block, Line, Part, Span, dim, one_row, spans, width_of

_GAP = 2
_NARROWEST = 28


def table(
    rows: Iterable[Sequence[Part]],
    heads: Sequence[str] = (),
    *,
    numbers: Collection[int] = (),
    fit: Literal["wrap", "cut"] = "wrap",
) -> Block:
    """The last column takes the room that is left, or moves below its row. Empty columns are left out.

    `numbers` are the columns to align on the right.
    """
    cells = [[*(one_row(spans(cell)) for cell in row[:-1]), spans(row[-1])] for row in rows]
    used = [index for index, column in enumerate(zip(*cells, strict=True)) if any(column)]
    if not used:
        return lambda _: ()
    if heads:
        cells.insert(0, [spans(dim(head.upper())) for head in heads])
    sizes = {index: max(width_of(row[index]) for row in cells) for index in used[:-1]}

    def lay_out(width: int | None) -> Iterator[Line]:
        room = None if width is None else width - sum(size + _GAP for size in sizes.values())
        below = (
            room is not None and room < _NARROWEST and any(width_of(row[used[-1]]) > room for row in cells)
        )
        for row in cells:
            lead = [span for at, size in sizes.items() for span in _padded(row[at], size, at in numbers)]
            last = row[used[-1]]
            if last and not below:
                yield Line(last, lead, fit=fit)
                continue
            yield Line(lead, fit="keep")
            if last and not (heads and row is cells[0]):
                yield Line(last, [dim("  ↳ ")], fit=fit)

    return lay_out


def _padded(cell: list[Span], size: int, on_right: bool) -> list[Span]:
    fill = Span(" " * (size - width_of(cell)))
    return [fill, *cell, Span(" " * _GAP)] if on_right else [*cell, fill, Span(" " * _GAP)]


def facts(*pairs: tuple[str, Part]) -> Block:
    """Labels beside their values. A pair with no value is left out."""
    return table((dim(label), value) for label, part in pairs if (value := spans(part)))
