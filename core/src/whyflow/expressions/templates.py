"""Templates: values whose texts hold `${{ }}`, compiled once and rendered for each use."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, TypeAlias

import attrs

from whyflow import lazy, structs
from whyflow.expressions.expression import Expression, split_text
from whyflow.expressions.faults import Fault, failure_of, too_deep, too_large
from whyflow.expressions.gaps import first_few
from whyflow.expressions.missing import null_in_text
from whyflow.expressions.scope import Scope, Unavailable
from whyflow.expressions.strict import TOP, StrictEvaluator, plain_read
from whyflow.expressions.tokens import OPEN
from whyflow.failures import Mark
from whyflow.jsontext import spelled
from whyflow.numbers import is_number
from whyflow.values import Json, Keys, fits, to_text

if TYPE_CHECKING:
    from whyflow.expressions import hiding
else:
    hiding = lazy.module("whyflow.expressions.hiding")

_LONGEST_PLAIN = 1000  # A longer text would be parsed anew each time.


class Text(str):
    """Rendered text that remembers its making. Each part is (text, whether it came from a template)."""

    parts: tuple[tuple[str, bool], ...]

    @classmethod
    def of(cls, parts: Iterable[tuple[str, bool]]) -> Text:
        kept = tuple(parts)
        text = cls("".join(part for part, _ in kept))
        text.parts = kept
        return text


@structs.define
class Rendered:
    """A result. It shares lists and objects with the template and the scope, so it must not be changed.

    shown: what people may see. It is `value` itself when nothing is hidden.
    reads: the distinct paths that were evaluated, each up to its first projection, pipe or function.
    links: (place in the value, path) for each place that is the value at one plain path, secrets aside.
    from_secrets: the result of each expression that read a secret, other than a plain `secrets.NAME`.
    near_misses: a sentence, safe to show, for each guarded key that is absent and looks misspelt.
    """

    value: Json
    shown: Json
    reads: tuple[Keys, ...] = ()
    links: tuple[tuple[Keys, Keys], ...] = ()
    from_secrets: tuple[Json, ...] = ()
    near_misses: tuple[str, ...] = ()


@structs.define
class _Whole:
    place: Keys
    expression: Expression


@structs.define
class _Mixed:
    place: Keys
    pieces: tuple[str | Expression, ...]


@structs.define
class _Container:
    """A list or an object, and those of its members that hold templates."""

    value: Json
    slots: list[tuple[str | int, _Slot]]


_Slot: TypeAlias = _Whole | _Mixed | _Container


@structs.define
class Template:
    """A compiled value. `source` is the value as it was written, and `slot` None if it holds no template."""

    source: Json
    slot: _Slot | None = attrs.field(eq=False, repr=False)


def compile_template(value: Json) -> Template:
    """Raises ExpressionError for the first text with a syntax error. An object's keys are not templates."""
    return Template(value, _compile(value, ()))


def _compile(value: Json, place: Keys) -> _Slot | None:
    if isinstance(value, str) and OPEN in value:
        pieces = split_text(value)
        if len(pieces) == 1 and not isinstance(pieces[0], str):
            return _Whole(place, pieces[0][1])
        return _Mixed(place, tuple(piece if isinstance(piece, str) else piece[1] for piece in pieces))
    if not isinstance(value, (list, dict)):
        return None
    slots = []
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        if (slot := _compile(member, (*place, key))) is not None:
            slots.append((key, slot))
    return _Container(value, slots) if slots else None


def render(template: Template, scope: Scope, in_parts: Collection[str] = ()) -> Rendered:
    """Fill in a template. Raises Unavailable, or one Failure that names every missing value.

    The text under each top-level key in `in_parts` is a Text, and so is a number from a template there.
    """
    if template.slot is None:
        rendered = Rendered(template.source, template.source)
    else:
        rendered = _Rendering(scope, in_parts).result(template.slot)
    if in_parts and isinstance(template.source, dict):
        _mark_constants(rendered, in_parts)
    return rendered


def render_plainly(config: Json, scope: Scope) -> Rendered | None:
    """What `render` gives for a flat object in which each template is one plain read. Otherwise None.

    Most configs are such, and need no compiling.
    """
    if type(config) is not dict:
        return None
    value, reads, links = config.copy(), {}, []
    for key, member in config.items():
        if type(member) is str:
            if OPEN not in member:
                continue
            if not (path := _plain_path(member)) or (found := plain_read(path, scope)) is None:
                return None
            value[key] = reads[path] = found
            links.append(((key,), path))
        elif isinstance(member, (list, dict, str)):
            return None
    return Rendered(value, value, tuple(reads), tuple(links))


def _plain_path(text: str) -> Keys | None:
    if len(text) > _LONGEST_PLAIN or len(pieces := split_text(text)) > 1:
        return None
    return None if isinstance(pieces[0], str) else pieces[0][1].path


def evaluate(expression: Expression, scope: Scope) -> Rendered:
    """The value of one expression. Raises Unavailable or Failure."""
    return _Rendering(scope, ()).result(_Whole((), expression))


def _mark_constants(rendered: Rendered, in_parts: Collection[str]) -> None:
    value = rendered.value
    texts = {key: Text.of([(value[key], False)]) for key in in_parts if type(value.get(key)) is str}
    if texts:
        rendered.value = value | texts
        rendered.shown = rendered.value if rendered.shown is value else rendered.shown | texts


class _Rendering:
    """One render. Each method gives a value and what may be seen of it."""

    __slots__ = ("faults", "from_secrets", "in_parts", "links", "near_misses", "reads", "scope")

    def __init__(self, scope: Scope, in_parts: Collection[str]) -> None:
        self.scope = scope
        self.in_parts = in_parts
        self.reads: dict[Keys, Json] = {}
        self.links: list[tuple[Keys, Keys]] = []
        self.from_secrets: list[Json] = []
        self.near_misses: tuple[str, ...] = ()
        self.faults: list[tuple[Fault, Mark]] = []

    def result(self, slot: _Slot) -> Rendered:
        value, shown = self._fill(slot)
        if self.faults:
            raise failure_of(self.faults)
        return Rendered(
            value, shown, tuple(self.reads), tuple(self.links), tuple(self.from_secrets), self.near_misses
        )

    def _fill(self, slot: _Slot) -> tuple[Json, Json]:
        if isinstance(slot, _Whole):
            return self._whole(slot)
        if isinstance(slot, _Mixed):
            return self._mixed(slot)
        value, hidden = slot.value.copy(), []
        for key, member in slot.slots:
            value[key], seen = self._fill(member)
            if seen is not value[key]:
                hidden.append((key, seen))
        shown = value.copy() if hidden else value
        for key, seen in hidden:
            shown[key] = seen
        return value, shown

    def _whole(self, slot: _Whole) -> tuple[Json, Json]:
        path = slot.expression.path
        if path and (value := plain_read(path, self.scope)) is not None:
            shown = self.reads[path] = value
        else:
            done = StrictEvaluator(slot.expression.source, self.scope)
            value, shown = self._evaluate(done, slot.expression, slot.place)
            path = None if done.read_secret or done.absent else path
        in_parts = self.in_parts and self._wants_parts(slot.place)
        as_text = in_parts and is_number(value)
        if path and not as_text:
            self.links.append((slot.place, path))
        if as_text or (in_parts and isinstance(value, str)):
            text = Text.of([(to_text(value), True)])
            return text, text if shown is value else to_text(shown)
        return value, shown

    def _mixed(self, slot: _Mixed) -> tuple[Json, Json]:
        parts, seen, room = [], [], self.scope.max_size
        for piece in slot.pieces:
            text, shown = (piece, piece) if isinstance(piece, str) else self._as_text(piece, slot.place, room)
            parts.append(text)
            seen.append(shown)
            room -= len(text)
        value = "".join(parts)
        if self.in_parts and self._wants_parts(slot.place):
            value = Text.of(zip(parts, (not isinstance(piece, str) for piece in slot.pieces), strict=True))
        return value, value if seen == parts else "".join(seen)

    def _as_text(self, expression: Expression, place: Keys, room: int) -> tuple[str, str]:
        known = len(self.faults)
        if expression.path and (value := plain_read(expression.path, self.scope)) is not None:
            shown = self.reads[expression.path] = value
        else:
            value, shown = self._evaluate(StrictEvaluator(expression.source, self.scope), expression, place)
        if len(self.faults) > known:
            return "", ""
        try:
            if value is None:
                raise null_in_text(expression.tree, expression.source, self._why_null(expression))
            text = value if isinstance(value, str) else self._json_text(value, room)
            if len(text) > room:
                raise too_large(self.scope.max_size)
            return text, text if shown is value else to_text(shown)
        except Fault as fault:
            self._note(fault, expression, place)
            return "", ""

    def _json_text(self, value: Json, room: int) -> str:
        try:
            if isinstance(value, list | dict) and not fits(value, room):
                raise too_large(self.scope.max_size)
            return spelled(value, self.scope.spell) if self.scope.spell else to_text(value)
        except RecursionError:
            raise too_deep() from None
        except ValueError:
            raise Fault("expression_failed", "A number is too large to be written as text.") from None

    def _why_null(self, expression: Expression) -> str:
        path = expression.path or ()
        step = self.scope.step(str(path[1])) if path[:1] == ("steps",) and path[2:3] == ("output",) else None
        if step is not None and step.status != "succeeded":
            return f" {path[1]} did not succeed."
        if step is not None and step.unmocked:
            return f" {path[1]} has no mock: add one for test runs."
        return ""

    def _evaluate(self, done: StrictEvaluator, expression: Expression, place: Keys) -> tuple[Json, Json]:
        tree = expression.tree
        try:
            value = done.read(tree) if expression.path else done.run(tree, TOP)
            done.require_decoded(tree, value)
        except Fault as fault:
            for each in hiding.shown_faults(done, tree, fault):
                self._note(each, expression, place)
            return None, None
        except Unavailable as missing:
            if (text := self.scope.stand_in and self.scope.stand_in(missing.step)) is None:
                raise
            done.absent = True
            return text, text
        self.reads |= done.reads
        if done.passed:
            self.near_misses = first_few([*self.near_misses, *hiding.shown_near_misses(done, tree)])
        if done.read_secret and not expression.path:
            self.from_secrets.append(value)
        return value, hiding.shown_value(done, tree, value)

    def _wants_parts(self, place: Keys) -> bool:
        return len(place) == 1 and place[0] in self.in_parts

    def _note(self, fault: Fault, expression: Expression, place: Keys) -> None:
        self.faults.append((fault, fault.mark(place, expression.source, expression.tree)))
