"""What the parts of one file's check share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from whyflow.configs.shapes import UNKNOWN
from whyflow.contracts.words import Unknown
from whyflow.loading import file_schema
from whyflow.loading.references import References
from whyflow.loading.source import Source, SourceNode, UnreadableFile
from whyflow.masking import MaskRules
from whyflow.registry import Registry
from whyflow.settings import Settings
from whyflow.words import listing, nearest, slip_of
from whyflow.workflow.definition import ConnectionDefinition, Workflow


class LoadState:
    """One file's source, its surroundings, and what has been learnt from it so far.

    load_child: checks the workflow at a path, reporting at a node if it can't.
    may_read: for a text that isn't trusted, whether it may name the file at a real path.
    project_defaults: by node type, from the project's file. absent: what it names and no plugin brings.
    tools: the names of each connection's tools, or None where only the other side knows them.
    """

    def __init__(
        self,
        source: Source,
        folder: str,
        registry: Registry,
        settings: Settings,
        load_child: Callable[[LoadState, str, SourceNode], Workflow | None] | None = None,
        may_read: Callable[[Path], bool] | None = None,
    ) -> None:
        self.source = source
        self.folder = folder
        self.registry = registry
        self.settings = settings
        self.load_child = load_child
        self.may_read = may_read
        self.references = References(source)
        self.connections: dict[str, ConnectionDefinition] = {}
        self.tools: dict[str, Sequence[str] | None] = {}
        self.files: dict[str, str] = {}
        self.children: dict[str, Workflow] = {}
        self.project_defaults: dict[str, SourceNode] = {}
        self.absent: set[str] = set()

    def connection(self, name: str) -> ConnectionDefinition | None:
        return self.connections.get(name) or self.settings.connections.get(name)

    def beside(self, path: str) -> tuple[str, str]:
        """A path that the file names: in full, and as the user would type it.

        Raises `UnreadableFile` if it may not be read, whether or not it exists.
        """
        typed = os.path.join(os.path.dirname(self.source.name), path)
        full = os.path.join(self.folder, path)
        if self.may_read and ("\0" in full or not self.may_read(Path(os.path.realpath(full)))):
            hint = "Save the text as the workflow's file, and check that."
            raise UnreadableFile("file_unreadable", f"An unsaved text may not name {path}.", hint)
        return full, os.path.normpath(typed)

    def report_absent(self, node: SourceNode, noun: Unknown, name: str, known: Iterable[str]) -> None:
        """Report a node type, connection type or trigger that no plugin brings."""
        broken = {plugin.name: plugin.error for plugin in self.registry.plugins if plugin.error}
        message, told = f"There is no {noun} {name}.", self.registry.hints.get((noun, name))
        if told and told.plugin in broken:
            message, hint = (
                f"The {noun} {name} can't be used: its plugin failed to load.",
                broken[told.plugin],
            )
        elif told:
            message, hint = f"The {noun} {name} is not installed." if told.plugin else message, told.text
        else:
            # Another word is no slip: whoever wrote `mail` lacks a plugin, and didn't mean `fail`.
            names = list(known)
            meant = slip_of(name, names) or nearest(
                name[:100], (each for each in names if each[0] == name[:1].lower())
            )
            hint = (
                f"Did you mean {meant}?"
                if meant
                else f"Choose from {listing(names, 'or', most=30)}." * bool(names)
            )
            hint += "" if hint.endswith("?") else " If a plugin brings it, install that plugin."
            hint += f" These plugins failed to load: {listing(list(broken))}." if broken else ""
        self.absent.add(told.plugin if told and told.plugin else f"{noun} {name[:100]}")
        code = "unknown_" + noun.replace(" ", "_")
        self.source.report(node, code, message, hint.strip())


def mask_rules(read: Any) -> MaskRules | None:
    """Rules from what `form.MASK` gave."""
    if read is UNKNOWN or not read:
        return None
    if read is True:
        return MaskRules(everything=True)
    return MaskRules(**{"exempt" if key == "except" else key: each for key, each in read.items()})


def check_name(source: Source, node: SourceNode, what: str) -> None:
    """Check the key of an input or a connection."""
    source.read(node.label, file_schema.KEY_NAME, whole=f"The name of {what}")
