"""The credentials in the environment, which every script inherits though no workflow names them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import lru_cache

from whyflow.secrets.credentials import is_ordinary, is_path, is_placeholder, names_credential, passwords_in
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


def inherited_now() -> Inherited:
    """Those of this process, as its environment is now."""
    # Going through the mapping, and not the dict behind it, would take a sixth of a short run's time.
    return _of(tuple(getattr(os.environb, "_data", os.environb).items()))


@lru_cache(maxsize=4)
def _of(variables: tuple[tuple[bytes, bytes], ...]) -> Inherited:
    texts = (map(os.fsdecode, each) for each in variables)
    found = (each for name, value in texts for each in _credentials(name, value.strip()))
    return Inherited(tuple(filter(_is_telling, dict.fromkeys(found))))


def _credentials(name: str, value: str) -> Iterator[str]:
    if name not in ("PWD", "OLDPWD") and names_credential(name):
        yield from pieces_of(value)
    else:
        yield from passwords_in(value)


def _is_telling(value: str) -> bool:
    """Hiding `postgres`, `true` or a folder wherever it turns up would hide data, and no credential."""
    return len(value) >= _SHORTEST and not (is_ordinary(value) or is_placeholder(value) or is_path(value))
