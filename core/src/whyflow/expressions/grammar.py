"""JMESPath's parser, with bare numbers and keywords, a looser `!`, and the place of every node.

The parser and its tree are private to the jmespath package. Only this module and tree.py know them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from jmespath import exceptions

from whyflow import lazy
from whyflow.expressions.tokens import ExpressionError, Token, tokenize

if TYPE_CHECKING:
    from whyflow.expressions import hints

    Parser = Any  # The stubs leave out the methods that are overridden here.
else:
    from jmespath.parser import Parser

    hints = lazy.module("whyflow.expressions.hints")

Ast: TypeAlias = dict[str, Any]

MAX_NESTING = 64

_KEYWORDS = {"true": True, "false": False, "null": None}
# Tighter than a comparison and looser than any part of a path, so that `!a.b` is `!(a.b)`.
_NOT_POWER = 8


def parse_ast(source: str) -> Ast:
    tokens = tokenize(source)
    try:
        return _Grammar(tokens).whole()
    except exceptions.ParseError as error:
        raise hints.syntax_error(source, tokens, error.lex_position) from None


def too_deep(start: int, end: int) -> ExpressionError:
    message = f"The expression is nested more than {MAX_NESTING} levels deep."
    return ExpressionError(message, "Split it over several steps.", start, end)


class _Grammar(Parser):  # type: ignore[misc]
    BINDING_POWER = Parser.BINDING_POWER | {"stray": 0}

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._index = 0
        self._depth = 0

    def whole(self) -> Ast:
        tree = self._expression()
        self._match("eof")
        return tree

    def _expression(self, binding_power: int = 0) -> Ast:
        first = self._tokens[self._index]
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise too_deep(first["start"], first["end"])
        self._advance()
        nud: Any = getattr(self, f"_token_nud_{first['type']}", self._error_nud_token)
        left: Ast = nud(first)
        left.setdefault("span", self._span_from(first))
        while binding_power < self.BINDING_POWER[self._current_token()]:
            led = f"_token_led_{self._current_token()}"
            if not hasattr(self, led):
                self._refuse()
            self._advance()
            left = getattr(self, led)(left)
            left["span"] = self._span_from(first)
        self._depth -= 1
        return left

    def _span_from(self, first: Token) -> tuple[int, int]:
        return first["start"], self._tokens[self._index - 1]["end"]

    def _refuse(self, offset: int = 0) -> None:
        self._error_led_token(self._lookahead_token(offset))

    def _token_nud_number(self, token: Token) -> Ast:
        return {"type": "literal", "value": token["value"], "children": []}

    def _token_nud_unquoted_identifier(self, token: Token) -> Ast:
        field = self._field(token, "bare")
        if field["head"] and token["value"] in _KEYWORDS:
            return {"type": "literal", "value": _KEYWORDS[token["value"]], "children": []}
        return field

    def _token_nud_quoted_identifier(self, token: Token) -> Ast:
        if self._current_token() == "lparen":
            self._refuse()
        return self._field(token, "quoted")

    def _field(self, token: Token, spelling: str) -> Ast:
        head = "" if self._lookahead(-2) == "dot" else spelling
        return {"type": "field", "value": token["value"], "children": [], "head": head}

    def _token_nud_not(self, token: Token) -> Ast:
        return {"type": "not_expression", "children": [self._expression(_NOT_POWER)]}

    def _token_nud_lbracket(self, token: Token) -> Ast:
        if self._current_token() == "number" and self._lookahead(1) not in ("rbracket", "colon"):
            return dict(self._parse_multi_select_list())
        return dict(super()._token_nud_lbracket(token))

    def _token_led_lbracket(self, left: Ast) -> Ast:
        # Given an index on its left, the stock parser forgets that a slice starts a projection.
        if left["type"] == "index_expression":
            left["type"] = "subexpression"
        return dict(super()._token_led_lbracket(left))

    def _parse_index_expression(self) -> Ast:
        bracket = self._lookahead_token(-1)
        return {**super()._parse_index_expression(), "span": self._span_from(bracket)}

    def _parse_multi_select_list(self) -> Ast:
        dotted = self._lookahead(-2) == "dot"
        children = []
        while True:
            # In `a.[0]` the number is a misspelt index.
            if dotted and self._current_token() == "number":
                self._refuse()
            children.append(self._expression())
            if self._closes("rbracket"):
                return {"type": "multi_select_list", "children": children}

    def _parse_multi_select_hash(self) -> Ast:
        pairs = {}
        while True:
            key = self._lookahead_token(0)
            self._match_multiple_tokens(["quoted_identifier", "unquoted_identifier"])
            if key["value"] in pairs:
                raise ExpressionError("The object has this key twice.", "Remove one.", *self._span_from(key))
            self._match("colon")
            pairs[key["value"]] = self._expression()
            if self._closes("rbrace"):
                return {"type": "multi_select_dict", "value": tuple(pairs), "children": list(pairs.values())}

    def _token_led_lparen(self, left: Ast) -> Ast:
        if left["type"] != "field" or self._lookahead(-2) != "unquoted_identifier":
            self._refuse(-1)
        call = {"type": "function_expression", "value": left["value"], "children": []}
        if self._current_token() == "rparen":
            self._advance()
            return call
        while True:
            call["children"].append(self._expression())
            if self._closes("rparen"):
                return call

    def _closes(self, closer: str) -> bool:
        """Take a comma or the closer. The stock parser lets a missing comma pass."""
        closed: bool = self._current_token() == closer
        self._match(closer if closed else "comma")
        return closed
