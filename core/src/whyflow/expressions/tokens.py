"""The tokens of an expression, as the JMESPath parser takes them.

The stock lexer knows no fractions, misplaces the ends of tokens, and can't stop at a closing `}}`.
"""

from __future__ import annotations

import json
import re
from typing import Any, TypeAlias

from whyflow import lazy
from whyflow.jsontext import parse_json
from whyflow.numbers import OutOfRange, read_fraction, read_number
from whyflow.values import Json, as_json

Token: TypeAlias = dict[str, Any]

OPEN = "${{"
CLOSE = "}}"
MAX_TOKENS = 10_000

_SYMBOLS = {
    "[]": "flatten", "[?": "filter", "||": "or", "&&": "and", "==": "eq", "!=": "ne", "<=": "lte",
    ">=": "gte", "<": "lt", ">": "gt", "!": "not", "|": "pipe", "&": "expref", ".": "dot", "*": "star",
    ",": "comma", ":": "colon", "@": "current", "[": "lbracket", "]": "rbracket", "(": "lparen",
    ")": "rparen", "{": "lbrace", "}": "rbrace",
}  # fmt: skip
_QUOTED = "|".join(rf"{quote}(?:[^{quote}\\]++|\\.)*+{quote}" for quote in "'\"`")
_TOKEN = lazy.pattern(
    # Unlike other keys, a step's id needs no quotes to start with a digit.
    r"(?P<name>(?:[A-Za-z_]|(?<=steps\.)(?<![\w.]steps\.)[0-9])[A-Za-z0-9_]*)"
    r"|(?P<number>-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)"
    rf"|(?P<quoted>{_QUOTED})"
    rf"|(?P<symbol>{'|'.join(map(re.escape, _SYMBOLS))})"
    r"|(?P<stray>[^ \t\r\n])",
    re.DOTALL,
)
_BRACE_OR_QUOTE = lazy.pattern(rf"{_QUOTED}|[{{}}'\"`]", re.DOTALL)


class ExpressionError(ValueError):
    """A syntax error at the characters `start:end` of the text that was passed in."""

    def __init__(self, message: str, hint: str = "", start: int = 0, end: int = 0) -> None:
        super().__init__(f"{message} {hint}".strip())
        self.message = message
        self.hint = hint
        self.start = start
        self.end = end

    def moved(self, offset: int) -> ExpressionError:
        return ExpressionError(self.message, self.hint, self.start + offset, self.end + offset)


def find_close(text: str, opening: int) -> int:
    """Where the `}}` stands that closes the `${{` at `opening`. Quoted and paired braces don't count."""
    depth = 0
    for match in _BRACE_OR_QUOTE.finditer(text, opening + len(OPEN)):
        found = match[0]
        if found == "{":
            depth += 1
        elif found == "}" and depth:
            depth -= 1
        elif found == "}" and text.startswith(CLOSE, match.start()):
            return match.start()
        elif found in ("'", '"', "`"):
            raise _unclosed_quote(found, match.start())
    hint = "End the expression with }}. To write the characters themselves, use ${{ '${{' }}."
    raise ExpressionError("This ${{ is never closed.", hint, opening, opening + len(OPEN))


def tokenize(source: str) -> list[Token]:
    tokens: list[Token] = []
    for match in _TOKEN.finditer(source):
        if len(tokens) == MAX_TOKENS:
            message = f"The expression has more than {MAX_TOKENS:,} names, values and signs."
            raise ExpressionError(message, "Split it over several steps.", *match.span())
        kind, value = _read(match)
        tokens.append({"type": kind, "value": value, "start": match.start(), "end": match.end()})
    # The parser looks one token past the one that it stands on.
    return tokens + 2 * [{"type": "eof", "value": "", "start": len(source), "end": len(source)}]


def _read(match: re.Match[str]) -> tuple[str, Json]:
    text = match[0]
    if match.lastgroup == "name":
        return "unquoted_identifier", text
    if match.lastgroup == "symbol":
        return _SYMBOLS[text], text
    if match.lastgroup == "number":
        return _number(text, match.span())
    if match.lastgroup == "quoted":
        return _quoted(text, match.span())
    if text in "'\"`":
        raise _unclosed_quote(text, match.start())
    return "stray", text


def _number(text: str, span: tuple[int, int]) -> tuple[str, Json]:
    try:
        read_fraction(text)
        number = read_number(text)
    except OutOfRange:
        raise ExpressionError("This number is too large, or too near to zero.", "", *span) from None
    return "number" if isinstance(number, int) else "literal", number


def _quoted(text: str, span: tuple[int, int]) -> tuple[str, Json]:
    quote = text[0]
    inside = text[1:-1].replace("\\" + quote, quote)
    if quote == "'":
        return "literal", inside
    try:
        return ("quoted_identifier", json.loads(text)) if quote == '"' else ("literal", _backticks(inside))
    except (ValueError, RecursionError):
        what = "key in double quotes" if quote == '"' else "value in backticks"
        hint = "Text goes in single quotes, where a backslash needs no escape."
        raise ExpressionError(f"This {what} is not valid JSON.", hint, *span) from None


def _backticks(inside: str) -> Json:
    try:
        return as_json(parse_json(inside))
    except json.JSONDecodeError:
        # JMESPath reads `word` as text. A broken list or object must not pass for text, though.
        if inside.lstrip().startswith(("[", "{", "'")):
            raise
        return json.loads(f'"{inside.lstrip()}"')


def _unclosed_quote(quote: str, start: int) -> ExpressionError:
    hint = f"Add the closing {quote}. Inside the quotes, write \\{quote} for the character itself."
    return ExpressionError(f"This {quote} is never closed.", hint, start, start + 1)
