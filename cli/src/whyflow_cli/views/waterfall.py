"""A run's steps as bars on one time axis, and the same rows while it is under way."""

from __future__ import annotations

import bisect
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple, TypeAlias, TypeVar

from whyflow import parse_time, reports
from whyflow_cli.display.lines import (
    BLANK,
    Block,
    Line,
    Part,
    Span,
    View,
    bold,
    cut,
    dim,
    joined,
    line,
    spans,
    width_of,
)
from whyflow_cli.views.words import colour, count, date, mark, money, took, workflow_of

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_LONGEST_NAME = 32

_AnyStep: TypeAlias = "reports.StepReport | reports.StepProgress"
_Step = TypeVar("_Step", bound=_AnyStep)


class _Stretch(NamedTuple):
    start: float
    end: float
    work: bool
    style: str


def waterfall(run: reports.RunReport, most: int | None = None) -> Block:
    """Past `most` steps, only those that need attention and the last ones are listed."""
    steps = run["steps"]
    now = parse_time(run["updated_at"]) if run["status"] not in ("running", "waiting") else time.time()
    stretches = {step["id"]: _stretches(step, now) for step in steps}
    axis = _axis([each for found in stretches.values() for each in found])
    name, remarks = _Names(steps), {step["id"]: _remarks(step) for step in steps}
    beside = name.width + len(" 999ms    ") + max(map(width_of, remarks.values()), default=0)

    def lay_out(width: int | None) -> Iterator[Line]:
        cells = max(12, min(60, (width or 80) - beside))
        for step in _window(steps, most):
            if isinstance(step, int):
                yield _left_out(step)
            elif not stretches[step["id"]]:
                yield line(dim(_reason(step)), lead=name(step, mark(step["status"])))
            else:
                bar = _bar(stretches[step["id"]], axis, cells)
                lead = [name(step, mark(step["status"])), f"{took(step['wall_seconds']):>6}  ", bar, "  "]
                yield line(remarks[step["id"]], lead=lead)

    return lay_out


class _Names:
    """The columns that begin a step's row."""

    def __init__(self, steps: Sequence[_AnyStep]) -> None:
        self._indents: dict[str | None, str] = {}
        for step in steps:
            around = self._indents.get(step["group"])
            self._indents[step["id"]] = "" if around is None else f"{around}  "
        self._ids = min(_LONGEST_NAME, max((len(self._name(step)) for step in steps), default=0))
        self._types = max((len(step["type"]) for step in steps), default=0)
        self.width = self._ids + self._types + 8

    def _name(self, step: _AnyStep) -> str:
        """The steps of a group are indented under it."""
        return self._indents[step["id"]] + step["id"]

    def __call__(self, step: _AnyStep, sign: Span) -> Part:
        quiet = step["status"] in ("pending", "not_run", "skipped")
        label = Span(self._name(step).ljust(self._ids), "dim" if quiet else "")
        return ["  ", sign, cut([label], self._ids), "  ", dim(step["type"].ljust(self._types)), "  "]


def _window(steps: list[_Step], most: int | None) -> Iterator[_Step | int]:
    """The steps to list, with the number of those left out between them."""
    if most is None or len(steps) <= most:
        yield from steps
        return
    urgent = [at for at, step in enumerate(steps) if step["status"] in ("running", "waiting", "failed")]
    begun = [at for at, step in enumerate(steps) if step["status"] not in ("pending", "not_run")]
    focus = (urgent or begun or [0])[0 if urgent else -1]
    start = max(0, min(focus - most // 2, len(steps) - most + 2))
    end = start + most - 2
    yield from [start] if start else []
    yield from steps[start:end]
    yield from [len(steps) - end] if end < len(steps) else []


def _left_out(number: int) -> Line:
    return line(dim(f"⋮ {count(number, 'more step')}"), lead="  ")


def _stretches(step: reports.StepReport, now: float) -> list[_Stretch]:
    if step["started_at"] is None or step["status"] == "skipped" or step["reused"]:
        return []
    if not step["spans"]:
        return [_stretch(step["started_at"], step["ended_at"], now, True, step["status"])]
    return [
        _stretch(each["started_at"], each["ended_at"], now, each["kind"] == "work", each["status"])
        for each in step["spans"]
    ]


def _stretch(start: str, end: str | None, now: float, work: bool, status: str) -> _Stretch:
    return _Stretch(parse_time(start), parse_time(end) if end else now, work, colour(status))


def _axis(stretches: list[_Stretch]) -> Callable[[float], float]:
    """From a moment to 0..1. Time in which nothing worked is shortened, or one wait would fill the axis."""
    moments = sorted({moment for each in stretches for moment in (each.start, each.end)})
    changes = dict.fromkeys(moments, 0)
    for each in stretches:
        changes[each.start] += each.work
        changes[each.end] -= each.work
    working, pieces = 0, []
    for start, end in pairwise(moments):
        working += changes[start]
        pieces.append((end - start, working > 0))
    longest_pause = max(0.001, sum(length for length, worked in pieces if worked) / 2)
    offsets = [0.0]
    for length, worked in pieces:
        offsets.append(offsets[-1] + (length if worked else min(length, longest_pause)))
    return lambda moment: offsets[bisect.bisect_left(moments, moment)] / (offsets[-1] or 1)


def _bar(stretches: list[_Stretch], axis: Callable[[float], float], cells: int) -> list[Span]:
    drawn = [Span(" ")] * cells
    for each in sorted(stretches, key=lambda each: each.work):
        first = min(cells - 1, round(axis(each.start) * cells))
        last = max(first + 1, round(axis(each.end) * cells))
        drawn[first:last] = [Span("━" if each.work else "┄", each.style)] * (last - first)
    return [Span(cell.text * len(list(same)), cell.style) for cell, same in groupby(drawn)]


def _reason(step: reports.StepReport) -> str:
    if step["reused"]:
        return f"reused from run {step['reused_from']}"
    if step["status"] in ("pending", "not_run"):
        return step["status"].replace("_", " ")
    return _without_name(step, step["why"])


def _without_name(step: _AnyStep, text: str | None) -> str:
    return (text or "").removeprefix(f"{step['id']} ").removeprefix("was ").removesuffix(".")


def _remarks(step: reports.StepReport) -> list[Span]:
    loop, polls, attempts = step["loop"], len(step["polls"]), len(step["attempts"])
    waits = {wait["kind"].replace("_", " ") for wait in step["waiting"]}
    return joined(
        [
            Span(step["failure"]["code"], "red") if step["failure"] and step["status"] == "failed" else None,
            Span(", ".join(sorted(waits)), "yellow"),
            _items(loop) if loop else None,
            dim(count(polls, "round") if polls else count(attempts, "attempt") if attempts > 1 else ""),
            Span("handled" if step["handled"] and not loop else "", "yellow"),
            Span("simulated" if step["simulated"] else "", "magenta"),
            dim(money(step["cost_usd"])),
        ]
    )


def _items(loop: reports.LoopProgress) -> Part:
    done = "" if loop["done"] == loop["total"] else f"{loop['done']:,} of "
    failed = Span(f"{loop['failed']:,} failed" if loop["failed"] else "", "red")
    return joined([dim(done + count(loop["total"], "item")), failed])


def live(progress: reports.ProgressReport, height: int) -> View:
    """One frame, of at most `height` rows."""
    steps = progress["steps"]
    spinner = Span(f"{_SPINNER[int(time.monotonic() * 10) % len(_SPINNER)]} ", "blue")
    tally = [f"{progress['done']:,} of {count(progress['total'], 'step')}", took(progress["wall_seconds"])]
    title = [bold(progress["workflow"]), *workflow_of(progress)[1:]]
    yield line(
        joined([title, *map(dim, [*tally, money(progress["cost_usd"])])]),
        lead=spinner,
        right=dim(f"run {progress['id']}"),
        fit="cut",
    )
    yield BLANK
    yield from live_rows(steps, max(3, height - 3), spinner)


def live_rows(steps: list[reports.StepProgress], most: int, spinner: Span | None = None) -> View:
    name = _Names(steps)
    for step in _window(steps, most):
        if isinstance(step, int):
            yield _left_out(step)
        else:
            sign = spinner if spinner and step["status"] == "running" else mark(step["status"])
            yield line(_doing(step), lead=name(step, sign), fit="cut")


def _doing(step: reports.StepProgress) -> list[Span]:
    loop, at_work = step["loop"], step["status"] in ("running", "waiting")
    if step["reused"] or step["status"] == "skipped":
        return spans(dim("reused" if step["reused"] else _without_name(step, step["why"])))
    again = (
        f"round {step['round']}" if step["round"] else f"attempt {step['attempt']}" * (step["attempt"] > 1)
    )
    parts = [
        None if step["seconds"] is None else f"{took(step['seconds']):>6}",
        [_meter(loop) if at_work else None, _items(loop)] if loop else None,
        dim(again),
        Span(_wait(step), "yellow"),
        Span(_without_name(step, step["why"]), colour(step["status"])),
        dim(step["activity"] or ""),
    ]
    return joined(parts, "  ")


def _wait(step: reports.StepProgress) -> str:
    """What it waits for, with a countdown in place of the time."""
    text = _without_name(step, step["wait"])
    if step["until"] is None:
        return text
    left = took(max(1, round(parse_time(step["until"]) - time.time())))
    return text.replace(f"until {date(step['until'])}", left, 1)


def _meter(loop: reports.LoopProgress) -> list[Span]:
    cells = 24
    done = cells * loop["done"] // max(1, loop["total"])
    failed = min(done, -(-cells * loop["failed"] // max(1, loop["total"])))
    return [Span("━" * (done - failed), "green"), Span("━" * failed, "red"), dim("─" * (cells - done) + " ")]
