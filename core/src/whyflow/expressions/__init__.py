"""Expressions: JMESPath that fails on a mistake, records what it read, and keeps hidden values hidden."""

from typing import TYPE_CHECKING

from whyflow import lazy

if TYPE_CHECKING:
    from whyflow.expressions.binding import Reference
    from whyflow.expressions.checked import Condition
    from whyflow.expressions.conditions import check_condition
    from whyflow.expressions.decoding import first_undecodable, require_decoded
    from whyflow.expressions.expression import Expression, expressions_in, locate_bare, parse, parse_bare
    from whyflow.expressions.keys import render_key
    from whyflow.expressions.phrases import path_name, value_text
    from whyflow.expressions.scope import CALLBACK, GROUP_KEYS, ROOTS, STEP_KEYS, Scope, Unavailable
    from whyflow.expressions.templates import (
        Rendered,
        Template,
        Text,
        compile_template,
        evaluate,
        render,
        render_plainly,
    )
    from whyflow.expressions.tokens import ExpressionError
else:
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {
            "binding": "Reference",
            "checked": "Condition",
            "conditions": "check_condition",
            "decoding": "first_undecodable require_decoded",
            "expression": "Expression expressions_in locate_bare parse parse_bare",
            "keys": "render_key",
            "phrases": "path_name value_text",
            "scope": "CALLBACK GROUP_KEYS ROOTS STEP_KEYS Scope Unavailable",
            "templates": "Rendered Template Text compile_template evaluate render render_plainly",
            "tokens": "ExpressionError",
        },
    )

__all__ = [
    "CALLBACK",
    "GROUP_KEYS",
    "ROOTS",
    "STEP_KEYS",
    "Condition",
    "Expression",
    "ExpressionError",
    "Reference",
    "Rendered",
    "Scope",
    "Template",
    "Text",
    "Unavailable",
    "check_condition",
    "compile_template",
    "evaluate",
    "expressions_in",
    "first_undecodable",
    "locate_bare",
    "parse",
    "parse_bare",
    "path_name",
    "render",
    "render_key",
    "render_plainly",
    "require_decoded",
    "value_text",
]
