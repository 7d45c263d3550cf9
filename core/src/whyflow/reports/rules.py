"""The rules that say who may see a field of a report. `whyflow.access` applies them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Annotated, Any, Literal, NotRequired, TypeAlias, TypeVar, get_origin, get_type_hints

from whyflow import structs
from whyflow.values import Json

T = TypeVar("T")
Role: TypeAlias = Literal["approver", "viewer", "operator", "publisher", "admin"]


@structs.frozen
class Rule:
    """Who may see a field. Each function is given the report that holds it.

    role: the least that may, unless `harmless`. Lower ones get `plain` in its place.
    about: the fields that name the runs of which it tells. It is withheld along with any of them.
    names: what the value is. A `run` outside the caller's projects is withheld. If that goes for the
        report's own run (`owner`) or its `project`, the whole report is.
    body: whether it may quote a call's body, which is for admins. Others get `without_body`.
    """

    role: Role
    plain: Callable[[Json], Json] | None = None
    about: tuple[str, ...] = ()
    names: Literal["run", "owner", "project"] | None = None
    harmless: Callable[[Json], object] | None = None
    body: Callable[[Json], object] | None = None
    without_body: Callable[[Json], Json] | None = None


def words(plain: Callable[[Json], Json] | None = None, **more: Any) -> Rule:
    """The rule for sentences, which may quote values and tell of the runs in the report's `concerns`."""
    return Rule("operator", plain, ("concerns",), **more)


Open: TypeAlias = Annotated[T, Rule("viewer")]
Value: TypeAlias = Annotated[T, Rule("operator")]
Admin: TypeAlias = Annotated[T, Rule("admin")]
Words: TypeAlias = Annotated[T, words()]
Commands: TypeAlias = Annotated[T, Rule("operator", about=("actions",))]
RunId: TypeAlias = Annotated[T, Rule("viewer", names="run")]
Owner: TypeAlias = Annotated[str, Rule("viewer", names="owner")]
Project: TypeAlias = Annotated[str | None, Rule("viewer", names="project")]
# The other runs of which a report's sentences tell. Null where the record doesn't say.
Concerns: TypeAlias = RunId[list[str] | None]
Time: TypeAlias = Annotated[str, "date-time"]


@structs.frozen
class ReportField:
    """A field of a report's type."""

    type: Any
    rule: Rule
    required: bool


@functools.cache
def fields_of(report: Any) -> dict[str, ReportField]:
    """Raises TypeError for a field that doesn't say who may see it."""
    found = {}
    for name, hint in get_type_hints(report, include_extras=True).items():
        required = get_origin(hint) is not NotRequired
        hint = hint if required else hint.__args__[0]
        if not isinstance(rule := getattr(hint, "__metadata__", [None])[-1], Rule):
            raise TypeError(f"{report.__name__}.{name} has no role.")
        found[name] = ReportField(hint, rule, required)
    return found
