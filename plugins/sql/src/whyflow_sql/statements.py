"""SQL text, read just far enough to find where statements end and where values go."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence

import attrs

import whyflow

_PLAIN_QUOTES = r"""'[^']*'?|"[^"]*"?|`[^`]*`?"""
_ESCAPING = r"'(?:[^'\\]|\\.)*+'?"
_QUOTES = {
    "": rf"[eE]{_ESCAPING}|{_PLAIN_QUOTES}|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z)",
    "sqlite": rf"{_PLAIN_QUOTES}|\[[^\]]*\]?",
    "mysql": rf"""{_ESCAPING}|"(?:[^"\\]|\\.)*+"?|`[^`]*`?|/\*M?!.*?(?:\*/|\Z)""",
}
_LINE_COMMENTS = {"": r"--[^\n\r]*", "sqlite": r"--[^\n]*", "mysql": r"(?:--(?=\s)|\#)[^\n]*"}
_COMMENT_EDGE = re.compile(r"/\*|\*/")

_ROUTINES = {"trigger", "function", "procedure", "event"}
_ENDS_TRANSACTION = re.compile(
    r"(?:begin|commit|end|abort|(?:start|prepare) transaction|rollback(?!(?: \w+)? to\b))\b"
)


@attrs.define
class Statement:
    """One statement. `text` is as SQLAlchemy takes it, with every colon escaped but those of values.

    words: its keywords, names and signs, in lower case. names: each value's, with the word that precedes it.
    spots: for each word, which of the pieces it is.
    """

    pieces: list[str] = attrs.Factory(list)
    words: list[str] = attrs.Factory(list)
    names: dict[str, str] = attrs.Factory(dict)
    spots: list[int] = attrs.Factory(list)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    @property
    def verb(self) -> str:
        return next((word for word in self.words if word != "("), "")

    def name_at(self, at: int) -> str:
        """A word, without its quotes if it has any."""
        return self.pieces[self.spots[at]][1:-1].lower() if self.words[at] == "'" else self.words[at]

    def values(self) -> list[tuple[int, str]]:
        """Each :name, and which of the words it is."""
        pieces = (self.pieces[spot] for spot in self.spots)
        return [(at, piece.strip(" :")) for at, piece in enumerate(pieces) if piece.startswith(" :")]

    def renamed(self, names: dict[int, str]) -> Statement:
        """With another :name at each of these words."""
        changed = {self.spots[at]: f" :{name} " for at, name in names.items()}
        pieces = [changed.get(spot, piece) for spot, piece in enumerate(self.pieces)]
        return attrs.evolve(self, pieces=pieces, names=self.names | dict.fromkeys(names.values(), ""))


def parse(texts: Sequence[str], dialect: str = "", *, reads: bool = False) -> list[Statement]:
    statements = [each for text in texts for each in _statements(text, dialect) if each.words]
    if not statements:
        raise invalid("There is no statement.", "Write the SQL to run.")
    if reads and len(statements) > 1:
        raise invalid("A query is one statement, and this has several.", "Give each a step of its own.")
    for each in statements:
        if _ENDS_TRANSACTION.match(" ".join(each.words[:3])):
            message = f"{each.verb.upper()} is not allowed, since whyflow begins and ends the transaction."
            raise invalid(message, "Leave it out.")
    return statements


def check_params(statements: list[Statement], params: whyflow.Json, *, reads: bool = False) -> None:
    names = dict.fromkeys(name for each in statements for name in each.names)
    if isinstance(params, list) and (reads or (params and not names)):
        message = f"params is a list, and {'a query takes one set' if reads else 'no statement has a :name'}."
        raise params_invalid(message, "Write :name for each value, and give params an object of those.")
    after_in = [name for each in statements for name, after in each.names.items() if after == "in"]
    for index, given in enumerate(params if isinstance(params, list) else [params]):
        if missing := [name for name in names if name not in given]:
            where = f"params[{index}]" if isinstance(params, list) else "params"
            fix = whyflow.suggestion(missing[0], list(given)[:200]) or "Add it to params."
            raise params_invalid(f"The statement has :{missing[0]}, and {where} doesn't.", fix)
        if lists := [name for name in after_in if isinstance(given[name], list)]:
            fix = "Write = ANY(:{0}) on PostgreSQL, and IN (SELECT value FROM json_each(:{0})) on SQLite."
            message = f":{lists[0]} is a list, which IN would compare as one text."
            raise params_invalid(message, fix.format(lists[0]))


def params_invalid(message: str, fix: str) -> whyflow.Failure:
    return whyflow.Failure("params_invalid", message, sent=False, retry="never", fix=fix)


def invalid(message: str, fix: str) -> whyflow.Failure:
    return whyflow.Failure("statement_invalid", message, sent=False, retry="never", fix=fix)


def _statements(text: str, dialect: str) -> Iterator[Statement]:
    if "\0" in text:
        raise invalid("A statement can't hold a NUL character.", "Leave it out.")
    statement, depth = Statement(), 0
    for kind, token in _tokens(text, dialect):
        if token == ";" and depth <= 0:
            yield statement
            statement, depth = Statement(), 0
            continue
        if kind == "value":
            statement.names[token[1:]] = next((each for each in reversed(statement.words) if each != "("), "")
        statement.pieces.append(f" {token} " if kind == "value" else token.replace(":", "\\:"))
        if kind != "blank":
            depth += _nesting(statement.words, word := "'" if kind == "quoted" else token.lower())
            statement.words.append(word)
            statement.spots.append(len(statement.pieces) - 1)
    yield statement


def _nesting(before: list[str], word: str) -> int:
    """Semicolons in brackets, or in the body of a trigger or function, end no statement."""
    if word in ("(", ")"):
        return 1 if word == "(" else -1
    if before[:1] != ["create"] or _ROUTINES.isdisjoint(before[:9]) or before[-1] == ".":
        return 0
    if before[-1] == "end" and word in ("case", "if", "loop", "while", "repeat"):
        return 0 if word == "case" else 1
    return {"begin": 1, "case": 1, "end": -1}.get(word, 0)


def _tokens(text: str, dialect: str) -> Iterator[tuple[str, str]]:
    pattern, at = _pattern(dialect), 0
    while found := pattern.match(text, at):
        kind, end = str(found.lastgroup), found.end()
        if found[0] == "/*":
            end = _comment_end(text, end, nested=not dialect)
        yield kind, text[at:end]
        at = end


def _comment_end(text: str, at: int, *, nested: bool) -> int:
    if not nested:
        return len(text) if (end := text.find("*/", at)) < 0 else end + 2
    depth = 1
    for edge in _COMMENT_EDGE.finditer(text, at):
        if not (depth := depth + (1 if edge[0] == "/*" else -1)):
            return edge.end()
    return len(text)


@functools.cache
def _pattern(dialect: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<quoted>{_QUOTES[dialect]})|(?P<blank>\s+|{_LINE_COMMENTS[dialect]}|/\*)"
        r"|(?P<value>(?<!\w):[^\W\d]\w*)|(?P<other>\w[\w$]*|::|.)",
        re.S,
    )
