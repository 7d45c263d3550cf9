"""A class made by `structs` can't be told from one that attrs makes."""

import copy
import inspect
import weakref
from typing import ClassVar

import attrs
import pytest

from whyflow import structs


def classes(maker):
    @maker.frozen
    class Point:
        UNIT: ClassVar[str] = "m"
        x: int
        y: int = 2
        tags: tuple = attrs.Factory(tuple)

    @maker.frozen(kw_only=True)
    class Named(Point):
        name: str
        y: int = 3

    @maker.frozen
    class Fancy:
        x: int
        _note: str = attrs.field(default="", eq=False, repr=False)
        twice: int = attrs.Factory(lambda self: self.x * 2, takes_self=True)

    @maker.frozen
    class Listed:
        x: int
        y: tuple = attrs.field(factory=tuple, kw_only=True, eq=False)
        z: int = attrs.field(default=4, repr=False)

    @maker.frozen
    class Converted:
        x: str = attrs.field(converter=str)

    @maker.define
    class Counter:
        x: int
        seen: list = attrs.Factory(list)

        def __attrs_post_init__(self):
            self.seen.append(self.x)

    @maker.define(eq=False)
    class Handle:
        x: int

    @attrs.define
    class Outside(Point):
        z: int = 0

    return {name: each for name, each in locals().items() if name != "maker"}


def outcome(action):
    try:
        return action()
    except (TypeError, AttributeError) as error:
        return type(error), str(error)


QUESTIONS = {
    "repr": lambda kind, make: repr(make(1)),
    "eq": lambda kind, make: (make(1) == make(1), make(1) != make(2), make(1) == 1),
    "hash": lambda kind, make: len({make(1), make(1)}),
    "signature": lambda kind, make: str(inspect.signature(kind)),
    "missing": lambda kind, make: kind(),
    "unknown": lambda kind, make: kind(1, w=2),
    "twice": lambda kind, make: kind(1, x=2),
    "many": lambda kind, make: kind(1, 2, 3, 4, 5),
    "named": lambda kind, make: repr(kind(1, y=5)),
    "fields": lambda kind, make: [(each.alias, each.kw_only, each.type) for each in attrs.fields(kind)],
    "field": lambda kind, make: (attrs.fields(kind).x.inherited, list(attrs.fields_dict(kind))),
    "evolve": lambda kind, make: attrs.asdict(attrs.evolve(make(1), x=5)),
    "set": lambda kind, make: setattr(make(1), "x", 2),
    "slots": lambda kind, make: hasattr(make(1), "__dict__"),
    "copy": lambda kind, make: repr(copy.deepcopy(make(1))),
    "match": lambda kind, make: kind.__match_args__,
    "weak": lambda kind, make: type(weakref.ref(make(1))),
}


@pytest.mark.parametrize("few", [0, 1, 30])
@pytest.mark.parametrize("question", QUESTIONS)
def test_it_answers_as_attrs_does_whatever_is_asked_first(question, few, monkeypatch):
    monkeypatch.setattr(structs, "_FEW", few)

    def answer(maker, name):
        kind = classes(maker)[name]
        more = {"name": "a"} if name == "Named" else {}
        return outcome(lambda: QUESTIONS[question](kind, lambda x: kind(x, **more)))

    for name in classes(attrs):
        assert answer(structs, name) == answer(attrs, name), name


def test_threads_that_first_ask_for_the_fields_together_get_the_same_ones(monkeypatch):
    @structs.define
    class Late:
        x: "int"

    def overtaken(recipe):
        monkeypatch.undo()
        slow = recipe._attributes()
        attrs.resolve_types(Late)
        return slow

    monkeypatch.setattr(structs._Recipe, "_attributes", overtaken)
    assert attrs.fields(Late).x.type is attrs.fields(attrs.resolve_types(Late)).x.type is int
