"""Reports for a display that is written for whole ones."""

from __future__ import annotations

import functools
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, is_typeddict

from whyflow.reports.rules import fields_of
from whyflow.values import Json

WITHHELD = "(withheld)"


def legible(kind: Any, shown: Json) -> Json:
    """What a lens has shown, with a stand-in wherever it left null in place of a text or a mapping."""
    kind, may_be_null = _plain(kind)
    if shown is None and may_be_null:
        return None
    if is_typeddict(kind):
        fields = fields_of(kind)
        report = {name: None for name, each in fields.items() if each.required} if shown is None else shown
        return {name: legible(fields[name].type, v) if name in fields else v for name, v in report.items()}
    if get_origin(kind) is list:
        return [legible(get_args(kind)[0], each) for each in shown or ()]
    if get_origin(kind) is dict:
        return {name: legible(get_args(kind)[1], each) for name, each in (shown or {}).items()}
    return WITHHELD if shown is None and kind is str else shown


@functools.cache
def _plain(hint: Any) -> tuple[Any, bool]:
    """A type without its annotations and its None, and whether it had that."""
    if get_origin(hint) is Annotated:
        return _plain(get_args(hint)[0])
    if get_origin(hint) not in (Union, UnionType):
        return hint, False
    others = [each for each in get_args(hint) if each is not NoneType]
    return _plain(others[0])[0] if len(others) == 1 else Any, NoneType in get_args(hint)
