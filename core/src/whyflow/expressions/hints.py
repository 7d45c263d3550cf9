"""The messages of syntax errors, with hints for habits that come from other languages."""

from __future__ import annotations

from whyflow import lazy
from whyflow.expressions.tokens import ExpressionError, Token

_NO_NESTING = "Inside an expression, write the path alone, without ${{ }}."
_CHOICE = "To choose between two values, write if(test, then, else)."
_CALCULATE = "Calculate with add(a, b), sub(a, b), mul(a, b) and div(a, b)."
_HINTS = {
    "=": "Compare with ==, !=, <, <=, > or >=.",
    "and": "Write && for and.",
    "&": "Write && for and.",
    "or": "Write || for or.",
    "not": "Write ! for not.",
    "in": "Write contains(list, value).",
    "is": "Compare with == or !=, as in a == null.",
    "contains": "Write contains(list or text, value).",
    "if": _CHOICE,
    "?": f"{_CHOICE} For a default, write not_null(value, default).",
    "+": "Add numbers with add(a, b). Join texts with join('', [a, b]), or put two templates side by side.",
    "-": _CALCULATE,
    "*": _CALCULATE,
    "/": _CALCULATE,
    "%": _CALCULATE,
    "$": "A path starts with its root, as in inputs.name or steps.ID.output, without $.",
    **dict.fromkeys("‘’“”", "Text goes in straight single quotes: 'text'."),
}
_CLOSERS = {"lparen": ")", "lbracket": "]", "filter": "]", "lbrace": "}"}
_KEY = lazy.pattern(r"[\w-]+")


def syntax_error(source: str, tokens: list[Token], position: int) -> ExpressionError:
    """The error for a parser that could not go on at `position`."""
    index = next(i for i, token in enumerate(tokens) if token["start"] >= position)
    token = tokens[index]
    if token["type"] == "eof":
        return _ends_early(source, tokens[:index])
    found = source[token["start"] : token["end"]]
    shown = found if len(found) <= 40 else "value"
    shown = shown if shown.isprintable() else ascii(shown)
    hint = _hint(source, token, tokens[index - 1] if index else None)
    return ExpressionError(f"The expression can't have {shown} here.", hint, token["start"], token["end"])


def _ends_early(source: str, tokens: list[Token]) -> ExpressionError:
    if not tokens:
        return ExpressionError(
            "The expression is empty.", "Write a path such as inputs.name.", 0, len(source)
        )
    closers = []
    for token in tokens:
        if token["type"] in _CLOSERS:
            closers.append(_CLOSERS[token["type"]])
        elif token["type"] in ("rparen", "rbracket", "rbrace") and closers:
            closers.pop()
    last = tokens[-1]
    hint = f"A closing {closers[-1]} is missing." if closers else f"Something must follow {last['value']}."
    return ExpressionError("The expression ends too early.", hint, last["start"], last["end"])


def _hint(source: str, token: Token, before: Token | None) -> str:
    found = source[token["start"] : token["end"]]
    previous = source[before["start"] : before["end"]] if before else ""
    if source.startswith(("${{", "{{"), token["start"]) or (found, previous) == ("{", "{"):
        return _NO_NESTING
    if (found, previous) == ("}", "{"):
        return "Write an empty object as `{}`, in backticks."
    if previous == "not":
        return _HINTS["not"]
    if previous == "." and found[0].isdigit():
        return 'Read an element as list[0]. A key that starts with a digit goes in double quotes: a."2fa".'
    if previous == "[" and token["type"] in ("literal", "quoted_identifier", "unquoted_identifier"):
        return 'Brackets take a whole number. Read a key as a.key or a."some key", and filter with [?test].'
    if before and (key := _odd_key(source, token, before)):
        return f'A key with such characters goes in double quotes: "{key}". To subtract, write sub(a, b).'
    if token["type"] in ("number", "literal") and found.startswith("-"):
        return _CALCULATE
    return _HINTS.get(found.lower(), "")


def _odd_key(source: str, token: Token, before: Token) -> str:
    """The whole key, if the token continues one that can't be written bare, such as content-type."""
    if before["type"] == "unquoted_identifier" and before["end"] == token["start"]:
        match = _KEY.match(source, before["start"])
        if match and match.end() > before["end"]:
            return match[0]
    return ""
