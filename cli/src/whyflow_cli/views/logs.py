"""What scripts wrote, as it arrives."""

from __future__ import annotations

import zlib

from whyflow import reports
from whyflow_cli.display.lines import Span, dim, line
from whyflow_cli.display.screen import Screen, without_colours
from whyflow_cli.views.words import place

_COLOURS = ("cyan", "magenta", "blue", "green", "yellow")


class LogPrinter:
    """A printer of logs. That of the step or item that was asked for is printed as it is.

    Lines from anywhere else are labelled, and held back until they are whole, so that they don't mix.
    """

    def __init__(self, screen: Screen, step: str | None, item: int | str | None) -> None:
        self._screen = screen
        path = str(item).partition("#")[0] if item is not None else ""
        self._asked = (step or "") + (f"[{path}]" if path else "")
        self._unended: dict[tuple[str, str], str] = {}
        self._width = 0
        self._last = ""

    def add(self, chunks: list[reports.LogReport]) -> None:
        labels = [place(chunk["step"], chunk["item_path"]) for chunk in chunks]
        self._width = max([self._width, *map(len, labels)])
        for label, chunk in zip(labels, chunks, strict=True):
            self._last = chunk["text"] or self._last
            if label == self._asked:
                self._screen.text(chunk["text"])
                continue
            source = (label, chunk["stream"])
            whole, ended, self._unended[source] = (self._unended.get(source, "") + chunk["text"]).rpartition(
                "\n"
            )
            if ended:
                self._print(label, whole)

    def finish(self) -> bool:
        """False if there was nothing to print."""
        for (label, _), text in self._unended.items():
            if text:
                self._print(label, text)
        if self._screen.terminal and not self._unended and self._last[-1:] not in ("", "\n"):
            self._screen.write("\n")
        return bool(self._last)

    def _print(self, label: str, text: str) -> None:
        style = _COLOURS[zlib.crc32(label.encode()) % len(_COLOURS)]
        lead = [Span(label.ljust(self._width), style), dim(" │ ")]
        rows = without_colours(text).split("\n")
        self._screen.show(line(row.removesuffix("\r"), lead=lead, fit="keep") for row in rows)
