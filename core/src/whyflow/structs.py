"""`frozen` and `define`: those of attrs, but each method is generated when it is first used.

attrs compiles every method of a class as it is defined. Core has hundreds of such classes, and a command
makes instances of few of them, and compares or prints fewer. The result is an attrs class with slots in
every other way, for `attrs.evolve` and for mypy. A class that calls `super()`, or that validates what is
assigned to it, needs attrs itself.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import attrs

__all__ = ["define", "fields", "frozen"]

# Compiling an `__init__` costs as much as filling some 20 instances without one. A class that has had this
# many is seldom far from those.
_FEW = 8

_FIELD = type(attrs.field())
_FACTORY: Any = attrs.Factory
# attrs knows a frozen base class by these.
_FROZEN = vars(attrs.make_class("Frozen", [], frozen=True, init=False, repr=False, eq=False))


class _Field(NamedTuple):
    name: str
    type: object
    default: Any
    kw_only: bool


def _needs_attrs(default: Any) -> bool:
    return type(default) is _FIELD or (type(default) is _FACTORY and default.takes_self)


def _is_plain(field: attrs.Attribute[Any]) -> bool:
    is_checked = field.validator or field.converter
    return field.init and field.alias == field.name and not is_checked and not _needs_attrs(field.default)


class _Attributes(tuple["attrs.Attribute[Any]", ...]):
    """As `attrs.fields` gives them: in order, and by name."""

    def __getattr__(self, name: str) -> attrs.Attribute[Any]:
        for each in self:
            if each.name == name:
                return each
        raise AttributeError(name)


class _Described(Exception):
    """Stops attrs once it has read a class's fields, before it compiles anything."""


def _stop_with(_: type, fields: list[attrs.Attribute[Any]]) -> NoReturn:
    raise _Described(each if each.alias else each.evolve(alias=each.name.lstrip("_")) for each in fields)


class _Pending:
    """Stands for a member of a class until it is first read."""

    __slots__ = ("_name", "_recipe")

    def __init__(self, recipe: _Recipe, name: str) -> None:
        self._recipe = recipe
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        if self._name == "__init__" and instance is not None and self._recipe.is_rare():
            return partial(self._recipe.fill, instance)
        # Racing threads must get the same member, since attrs resolves the types of fields in place, once.
        member = self._recipe.members.setdefault(self._name, self._recipe.member(self._name))
        setattr(self._recipe.made, self._name, member)
        return member.__get__(instance, owner) if callable(member) else member


class _Recipe:
    """A class as it was written, and the class with slots that is `made` of it."""

    def __init__(self, written: type, *, frozen: bool, eq: bool, repr: bool, kw_only: bool) -> None:
        self._written = written
        self._frozen = frozen
        self._kw_only = kw_only
        self._filled = 0
        self.members: dict[str, Any] = {}
        body = self._body()
        self._types = {
            name: kind
            for name, kind in written.__annotations__.items()
            if not str(kind).startswith(("ClassVar", "typing.ClassVar"))
        }
        self._defaults = {name: body.pop(name) for name in self._types if name in body}
        pending = ["__init__", "__attrs_attrs__", "__match_args__", "__getstate__", "__setstate__"]
        pending += ["__repr__"] * repr + ["__eq__"] * eq + ["__hash__"] * (eq and frozen)
        members: dict[str, Any] = {name: _Pending(self, name) for name in pending}
        if frozen:
            members |= {name: _FROZEN[name] for name in ("__setattr__", "__delattr__")}
        taken = {name for base in written.__mro__[1:] for name in vars(base).get("__slots__", ())}
        members["__slots__"] = tuple(name for name in (*self._types, "__weakref__") if name not in taken)
        self.made = type(written)(written.__name__, written.__bases__, members | body | {"_recipe": self})

    def _body(self) -> dict[str, Any]:
        body = {**vars(self._written), "__qualname__": self._written.__qualname__}
        body.pop("__dict__", None)
        body.pop("__weakref__", None)
        return body

    def member(self, name: str) -> Any:
        if name == "__init__" and self._plain_fields is not None:
            return self._init(self._plain_fields)
        if name == "__attrs_attrs__":
            return self._attributes()
        if name == "__match_args__":
            return tuple(each.name for each in attrs.fields(self.made) if each.init and not each.kw_only)
        return vars(self._whole)[name]

    def is_rare(self) -> bool:
        return self._filled < _FEW and self._plain_fields is not None

    def fill(self, instance: Any, /, *by_place: Any, **by_name: Any) -> None:
        """What `__init__` does. Arguments that don't fit are left to that, for Python's own words."""
        self._filled += 1
        fields, (places, required, known) = self._plain_fields or [], self._parameters
        given = dict(zip(places, by_place, strict=False), **by_name)
        if len(given) < len(by_place) + len(by_name) or not required <= given.keys() <= known:
            self._init(fields)(instance, *by_place, **by_name)
            return
        for name, _, default, _ in fields:
            value = given.get(name, default)
            if type(default) is _FACTORY and (value is default or value is attrs.NOTHING):
                value = default.factory()
            object.__setattr__(instance, name, value)
        if hasattr(self.made, "__attrs_post_init__"):
            instance.__attrs_post_init__()

    @cached_property
    def _parameters(self) -> tuple[list[str], set[str], set[str]]:
        """Those that can be given by place, those that must be given, and all."""
        fields = self._plain_fields or []
        places = [each.name for each in fields if not each.kw_only]
        required = {each.name for each in fields if each.default is attrs.NOTHING}
        return places, required, {each.name for each in fields}

    def _attributes(self) -> _Attributes:
        try:
            self._by_attrs(field_transformer=_stop_with)
        except _Described as described:
            return _Attributes(described.args[0])
        raise AssertionError("attrs has not called the transformer.")

    @cached_property
    def _whole(self) -> type:
        return self._by_attrs(frozen=self._frozen)

    def _by_attrs(self, **options: Any) -> type:
        """A twin, whose members serve the class that was made."""
        written = self._written
        twin = type(written)(written.__name__, written.__bases__, self._body())
        made: type = attrs.define(twin, kw_only=self._kw_only, **options)
        return made

    @cached_property
    def _plain_fields(self) -> list[_Field] | None:
        """None if one of them needs more than a default."""
        fields: dict[str, _Field] = {}
        for base in reversed(self.made.__mro__):
            if recipe := vars(base).get("_recipe"):
                for name, kind in recipe._types.items():
                    fields.pop(name, None)
                    fields[name] = _Field(
                        name, kind, recipe._defaults.get(name, attrs.NOTHING), recipe._kw_only
                    )
        if any(each.name[0] == "_" or _needs_attrs(each.default) for each in fields.values()):
            described = attrs.fields(self.made)
            if not all(map(_is_plain, described)):
                return None
            return [
                _Field(each.name, fields[each.name].type, each.default, each.kw_only) for each in described
            ]
        return list(fields.values())

    def _init(self, fields: list[_Field]) -> Callable[..., None]:
        """What attrs would write, in a third of its time."""
        scope: dict[str, Any] = {"__name__": self.made.__module__, "NOTHING": attrs.NOTHING}
        by_place: list[str] = []
        by_name: list[str] = []
        lines = []
        for name, _, default, kw_only in fields:
            parameter = value = name
            if type(default) is _FACTORY:
                scope[f"_new_{name}"] = default.factory
                parameter, value = f"{name}=NOTHING", f"_new_{name}() if {name} is NOTHING else {name}"
            elif default is not attrs.NOTHING:
                scope[f"_default_{name}"] = default
                parameter = f"{name}=_default_{name}"
            (by_name if kw_only else by_place).append(parameter)
            scope[f"_set_{name}"] = getattr(self.made, name).__set__
            lines.append(f"_set_{name}(self, {value})" if self._frozen else f"self.{name} = {value}")
        lines += ["self.__attrs_post_init__()"] * hasattr(self.made, "__attrs_post_init__")
        parameters = ", ".join(["self", *by_place, *["*"] * bool(by_name), *by_name])
        exec(f"def __init__({parameters}): {'; '.join(lines) or 'pass'}", scope)
        init: Callable[..., None] = scope["__init__"]
        init.__qualname__ = f"{self.made.__qualname__}.__init__"
        init.__annotations__ = {each.name: each.type for each in fields} | {"return": None}
        return init


def fields(cls: type) -> list[_Field]:
    """The fields that any attrs class is made with. For one of ours, mostly without the work of attrs."""
    if (recipe := vars(cls).get("_recipe")) and recipe._plain_fields is not None:
        return list(recipe._plain_fields)
    return [
        _Field(each.name, each.type, each.default, each.kw_only) for each in attrs.fields(cls) if each.init
    ]


if TYPE_CHECKING:
    from attrs import define, frozen
else:

    def define(cls=None, *, frozen=False, eq=True, repr=True, kw_only=False):
        def make(written):
            return _Recipe(written, frozen=frozen, eq=eq, repr=repr, kw_only=kw_only).made

        return make if cls is None else make(cls)

    frozen = partial(define, frozen=True)
