"""The credentials in the environment, which every script inherits though no workflow names them."""

from __future__ import annotations

import os
from collections.abc import Iterator

from whyflow import environ
from whyflow.secrets.credentials import (
    is_ordinary,
    is_path,
    is_placeholder,
    issued_credentials,
    names_credential,
    passwords_in,
)
from whyflow.secrets.forms import forms_of, pieces_of
from whyflow.secrets.index import TextIndex
from whyflow.secrets.parts import Parts

_SHORTEST = 8


class Inherited:
    """The credentials of one environment, ready to be searched for. All runs share it."""

    def __init__(self, values: tuple[str, ...] = ()) -> None:
        self.values = values
        self.index = TextIndex()
        self.parts = Parts()
        for value in values:
            for form in forms_of(value):
                if _is_telling(form):
                    self.index.add(form)
            self.parts.add(value)


_last: tuple[dict[bytes, bytes], Inherited] = {}, Inherited()


def inherited_now() -> Inherited:
    """Those of this process, as its environment is now."""
    global _last
    if (last := _last)[0] != environ.raw():
        variables = environ.raw().copy()
        last = _last = variables, _of(variables)
    return last[1]


def _of(variables: dict[bytes, bytes]) -> Inherited:
    texts = (map(os.fsdecode, each) for each in variables.items())
    found = (each for name, value in texts for each in credentials_of(name, value))
    return Inherited(tuple(dict.fromkeys(found)))


def credentials_of(name: str, value: str) -> Iterator[str]:
    """Those in one variable."""
    return filter(_is_telling, _credentials(name, value.strip()))


def _credentials(name: str, value: str) -> Iterator[str]:
    if name not in ("PWD", "OLDPWD") and names_credential(name):
        yield from pieces_of(value)
    else:
        yield from passwords_in(value)
        yield from (value[start:end] for start, end in issued_credentials(value))


def _is_telling(value: str) -> bool:
    """Hiding `postgres`, `true` or a folder wherever it turns up would hide data, and no credential."""
    return len(value) >= _SHORTEST and not (is_ordinary(value) or is_placeholder(value) or is_path(value))
