"""Lines of styled text. Whatever goes into one is made harmless, so that no text can act on a terminal."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple, TypeAlias

# Controls other than tab and newline, line and paragraph separators, bidi controls and lone surrogates.
_ACTIVE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
# ASCII and the marks that views draw, which all take one cell.
_NARROW = re.compile("[ -~✓✗●◆■○·›…━┄─│⋮↻↳]*")
_WORDS = re.compile(r" +|[^ ]+")
_COMMANDS = re.compile(r"`([^`\n]+)`|(?:(?<=: )|^)(whyflow [a-z][^\n]*)", re.MULTILINE)

_RIGHT_EDGE = 100

COMMAND = "bold cyan"


class Span(NamedTuple):
    text: str
    style: str = ""


# A bare string has no style, and None is left out.
Part: TypeAlias = "str | Span | Iterable[Part] | None"


class Line:
    """A line of styled text.

    What doesn't fit is wrapped under the end of `lead`, cut, or kept for the terminal to fold.
    `right` stands at the right edge.
    """

    def __init__(
        self,
        body: list[Span],
        lead: Iterable[Span] = (),
        right: Iterable[Span] = (),
        fit: Literal["wrap", "cut", "keep"] = "wrap",
    ) -> None:
        self.body, self.lead, self.right, self.fit = body, list(lead), list(right), fit


# A function is laid out late: it is given the width of the terminal, or None for a pipe.
Block: TypeAlias = "Line | Callable[[int | None], Iterable[Line]]"
View: TypeAlias = Iterator[Block]

BLANK = Line([])


def line(
    *parts: Part, lead: Part = None, right: Part = None, fit: Literal["wrap", "cut", "keep"] = "wrap"
) -> Line:
    return Line(spans(parts), spans(lead), spans(right), fit)


def spans(part: Part) -> list[Span]:
    if isinstance(part, str):
        part = Span(part)
    if isinstance(part, Span):
        return [Span(harmless(part.text).expandtabs(4), part.style)] if part.text else []
    return [span for each in part or () for span in spans(each)]


def harmless(text: str) -> str:
    """Spell out, as JSON would, each character that a terminal would act on."""
    if text.isprintable():
        return text
    return re.sub(_ACTIVE, lambda match: f"\\u{ord(match[0]):04x}", text.replace("\r\n", "\n"))


def dim(text: str) -> Span:
    return Span(text, "dim")


def bold(text: str) -> Span:
    return Span(text, "bold")


def command(*words: object) -> Span:
    """Something to type, which is never wrapped."""
    return Span(" ".join(["whyflow", *(str(word) for word in words if word not in (None, ""))]), COMMAND)


def prose(text: str, style: str = "") -> list[Span]:
    """A message, with what stands in backticks and a closing command marked as things to type."""
    found, at = [], 0
    for match in _COMMANDS.finditer(text):
        found += [Span(text[at : match.start()], style), Span(match[0], COMMAND)]
        at = match.end()
    return [*found, Span(text[at:], style)]


def joined(parts: Iterable[Part], separator: str = " · ") -> list[Span]:
    kept = [found for part in parts if (found := spans(part))]
    return [span for part in kept for span in (dim(separator), *part)][1:]


def indented(blocks: Iterable[Block], by: int = 2) -> View:
    def shift(each: Line) -> Line:
        lead = [Span(" " * by), *each.lead]
        return Line(each.body, lead, each.right, each.fit) if each.body or each.lead else each

    def later(block: Block) -> Block:
        return lambda width: map(shift, lines_of([block], width and width - by))

    return (shift(block) if isinstance(block, Line) else later(block) for block in blocks)


def lines_of(blocks: Iterable[Block], width: int | None) -> Iterator[Line]:
    for block in blocks:
        yield from [block] if isinstance(block, Line) else block(width)


def width_of(row: Iterable[Span]) -> int:
    text = "".join(span.text for span in row)
    if _NARROW.fullmatch(text):
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def rows_of(blocks: Iterable[Block], width: int | None) -> Iterator[list[Span]]:
    """The rows to print. Without a width, only line breaks in the text make new rows."""
    for each in lines_of(blocks, width):
        yield from _fitted(each, width)


def _fitted(each: Line, width: int | None) -> Iterator[list[Span]]:
    paragraphs = _paragraphs(each.body)
    hang = width_of(each.lead)
    if width is not None and each.fit == "cut":
        paragraphs = [cut(one_row(each.body), width - hang)]
    elif width is not None and each.fit == "wrap":
        paragraphs = [row for paragraph in paragraphs for row in _wrapped(paragraph, max(20, width - hang))]
    first, *rest = paragraphs
    rows = [[*each.lead, *first], *([Span(" " * hang), *row] if row else [] for row in rest)]
    yield from _with_right(rows, each.right, width) if each.right else rows


def _with_right(rows: list[list[Span]], right: list[Span], width: int | None) -> list[list[Span]]:
    """On the first row that has room, or else on one of its own."""
    if width is None:
        return [[*rows[0], Span("  "), *right], *rows[1:]]
    start = width - width_of(right)
    row = next((row for row in rows if width_of(row) + 2 <= start), None)
    if row is None:
        rows.append(row := [])
    row += [Span(" " * max(2, min(start, _RIGHT_EDGE - width_of(right)) - width_of(row))), *right]
    return rows


def _paragraphs(body: list[Span]) -> list[list[Span]]:
    found: list[list[Span]] = [[]]
    for span in body:
        first, *rest = span.text.split("\n")
        found[-1].append(Span(first, span.style))
        found += ([Span(text, span.style)] for text in rest)
    return [[span for span in row if span.text] for row in found]


def _wrapped(row: list[Span], width: int) -> Iterator[list[Span]]:
    """Breaks only between words, so that a path, an address or a command can be copied."""
    if width_of(row) <= width:
        yield row
        return
    current: list[Span] = []
    used = 0
    for space, word in _words(row):
        size = width_of(word)
        if current and used + len(space.text) + size > width:
            yield current
            current, used, space = [], 0, Span("")
        current += [space, *word]
        used += len(space.text) + size
    yield current


def _words(row: list[Span]) -> Iterator[tuple[Span, list[Span]]]:
    """Each word with the space before it."""
    space, word = Span(""), list[Span]()
    for span in row:
        for text in [span.text] if span.style == COMMAND else _WORDS.findall(span.text):
            if text.strip(" "):
                word.append(Span(text, span.style))
            elif word:
                yield space, word
                space, word = Span(text, span.style), []
            else:
                space = Span(space.text + text, span.style)
    if word:
        yield space, word


def one_row(row: list[Span]) -> list[Span]:
    return [Span(re.sub(r"\n *", " ", span.text), span.style) for span in row]


def cut(row: list[Span], width: int) -> list[Span]:
    if width_of(row) <= width:
        return row
    from rich.cells import set_cell_size

    kept, room = [], width - 1
    for span in row:
        size = min(width_of([span]), max(0, room))
        kept.append(Span(set_cell_size(span.text, size), span.style))
        room -= size
    return [*kept, dim("…")]
