"""Small pieces that views share: statuses, times, money, values and source lines."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator

from whyflow import Json, command_text, duration_text, parse_time, reports
from whyflow_cli.display.lines import (
    BLANK,
    COMMAND,
    Block,
    Line,
    Part,
    Span,
    View,
    bold,
    cut,
    dim,
    indented,
    line,
    spans,
    width_of,
)
from whyflow_cli.display.screen import json_text, without_colours

_STATUSES = {
    status: look
    for look, statuses in {
        ("✓", "green"): "succeeded done approved answered",
        ("✗", "red"): "failed expired rejected",
        ("●", "blue"): "running in_flight",
        ("◆", "yellow"): "waiting",
        ("↶", "blue"): "undone",
        ("!", "yellow"): "interrupted in_doubt withheld",
        ("!", "red"): "held",
        ("■", "yellow"): "cancelled stopped",
        ("○", "dim"): "skipped simulated deduplicated",
        ("·", "blue"): "queued",
    }.items()
    for status in statuses.split()
}
_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
_JSON_TOKENS = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*"?)(:?)|[^\s"\[\]{},]+')

TICK, CROSS = Span("✓ ", "green"), Span("✗ ", "red")


def colour(status: str | None) -> str:
    return _STATUSES.get(status or "", ("", "dim"))[1]


def mark(status: str | None) -> Span:
    return Span(f"{_STATUSES.get(status or '', ('·',))[0]} ", colour(status))


def status_of(status: str) -> list[Span]:
    return [mark(status), Span(status.replace("_", " "), colour(status))]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def item_text(path: list[int]) -> str:
    """What `--item` takes."""
    return ".".join(map(str, path))


def place(step: str | None, path: list[int] | None) -> str:
    return (step or "") + (f"[{item_text(path)}]" if path else "")


def workflow_of(run: reports.Summary | reports.ProgressReport | reports.CallReport) -> list[Span]:
    test = Span(" test" if run["mode"] == "test" else "", "magenta")
    return [Span(run["workflow"]), dim(f" v{run['version']}"), test]


def took(seconds: float | None) -> str:
    return "" if seconds is None else duration_text(max(0.0, seconds))


def ago(moment: str | None) -> str:
    """`5m ago`, or `in 2h`."""
    if moment is None:
        return ""
    seconds = time.time() - parse_time(moment)
    for unit, size in _UNITS:
        if abs(seconds) >= size:
            amount = f"{round(abs(seconds) / size)}{unit}"
            return f"{amount} ago" if seconds > 0 else f"in {amount}"
    return "just now"


def date(moment: str | None) -> str:
    return f"{moment[:10]} {time_of_day(moment)} UTC" if moment else ""


def time_of_day(moment: str | None) -> str:
    return moment[11:19] if moment else ""


def dated(moment: str | None) -> Part:
    return moment and [date(moment), dim(f" ({ago(moment)})")]


def money(usd: float | None) -> str:
    """Nothing for what was free."""
    if usd is None:
        return "cost unknown"
    return "" if usd == 0 else f"${usd:,.2f}" if usd >= 1 else f"${usd:.4f}" if usd >= 1e-4 else "<$0.0001"


def tokens(counts: dict[str, int] | None) -> str:
    kinds = ", ".join(
        f"{number:,} {kind.replace('_', ' ')}" for kind, number in (counts or {}).items() if number
    )
    return kinds and f"{kinds} tokens"


def brief(data: Json, most: int = 200) -> list[Span]:
    """A value on one line."""
    text = json_text(data, None)
    return _coloured(text) if len(text) <= most else [*_coloured(text[: most - 1]), dim("…")]


def value(data: Json, most_lines: int | None = None) -> list[Span]:
    """Text as it reads, and anything else as JSON, on several lines unless it is short."""
    is_text = isinstance(data, str) and data.strip() != ""
    text = without_colours(data).rstrip("\n") if is_text else json_text(data, None)
    rows = (text if is_text or len(text) <= 60 else json_text(data)).split("\n")
    kept = rows if most_lines is None else [row[:500] + "…" * (len(row) > 500) for row in rows[:most_lines]]
    more = dim(f"\n… {count(len(rows) - len(kept), 'more line')}" if len(rows) > len(kept) else "")
    return [*([Span("\n".join(kept))] if is_text else _coloured("\n".join(kept))), more]


def _coloured(text: str) -> list[Span]:
    found, at = [], 0
    for token in _JSON_TOKENS.finditer(text):
        style = "blue" if token[2] else "green" if token[1] else "magenta"
        found += [dim(text[at : token.start()]), Span(token[0], "yellow" if token[0] == '"***"' else style)]
        at = token.end()
    return [*found, dim(text[at:])]


def excerpt(text: str, column: int | None, width: int, indent: str = "      ") -> Block:
    """A source line, with carets from `column`. Of a long line, the part around them is shown."""
    start = len(text) - len(text.lstrip())
    at = max(start, (column or 1) - 1)
    before, marked, after = (
        spans(text[start:at]),
        spans(Span(text[at : at + width], "red")),
        text[at + width :],
    )

    def lay_out(columns: int | None) -> Iterator[Line]:
        if column is None or width == 0:
            yield line(text.strip(), lead=indent, fit="cut")
            return
        room = max(20, (columns or 200) - len(indent))
        lead = before
        if width_of(before) + min(width_of(marked), room // 2) >= room:
            lead = [dim("…"), Span("".join(span.text for span in before)[-(room // 4) :])]
        yield line(cut(spans([lead, marked, after]), room), lead=indent, fit="keep")
        carets = "^" * max(1, min(width_of(marked), room - width_of(lead)))
        yield line(Span(carets, "bold red"), lead=indent + " " * width_of(lead), fit="keep")

    return lay_out


def section(title: str, blocks: Iterable[Block]) -> View:
    """Nothing if there are no blocks."""
    if body := list(blocks):
        yield BLANK
        yield line(bold(title), lead="  ")
        yield from indented(body, 4)


def value_section(title: str, data: Json, most_lines: int | None = None) -> View:
    return section(title, [] if data is None else [line(value(data, most_lines), fit="keep")])


def done(text: str) -> View:
    yield line(text, lead=TICK)


def to_type(commands: Iterable[str], later: str = "    or: ") -> View:
    """The likeliest command, then the others, each led by `later`."""
    for number, each in enumerate(commands):
        yield line(Span(each, COMMAND), lead=dim(later if number else "  Next: "), fit="keep")


def next_steps(actions: Iterable[reports.Action], later: str = "    or: ") -> View:
    """Actions, worded as commands."""
    return to_type(map(command_text, actions), later)


def offers(run: reports.Summary, kind: reports.ActionKind) -> bool:
    """Whether the run's next steps include doing this to the run itself."""
    return any(each["kind"] == kind and each.get("run") == run["id"] for each in run["actions"])
