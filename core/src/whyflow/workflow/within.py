"""What a workflow has from the project that it lies in."""

from __future__ import annotations

from pathlib import Path
from typing import Protocol

import attrs

from whyflow import structs
from whyflow.values import Json


class Site(Protocol):
    """The folders that one machine gives to a published project."""

    @property
    def copy(self) -> Path:
        """The read-only copy of its files, which is unpacked on first use."""

    @property
    def data(self) -> Path:
        """Its lasting folder."""

    @property
    def own(self) -> Path:
        """The folder of its `.env`."""


@structs.frozen
class Within:
    """A workflow's share of `whyflow.yaml`, with the target laid over it.

    connections: those of the workflow's that the project declares. files: the documents that they hold.
    root: the project's folder, if the workflow runs in place. tree: or else the digest of the held files.
    """

    target: str | None = None
    vars: dict[str, Json] = attrs.Factory(dict)
    connections: tuple[str, ...] = ()
    files: dict[str, str] = attrs.Factory(dict)
    root: str = ""
    tree: str | None = None
    # It isn't stored, since each machine has its own.
    site: Site = attrs.field(init=False, eq=False, repr=False)

    def place(self, site: Site) -> None:
        object.__setattr__(self, "site", site)
