"""What a plugin's own checks can ask and report while a file is loaded."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from whyflow.values import Keys
from whyflow.workflow.definition import ConnectionDefinition, Workflow


class Checker(Protocol):
    """The reporter that a `check` function gets beside the config as written, templates and all.

    `field` leads from that config to the value that a problem is about.
    """

    @property
    def folder(self) -> Path:
        """The folder of the file, for a look at files that a step reads as it runs, and so aren't held."""

    def may_read(self, path: str, field: Keys = ()) -> bool:
        """Ask before looking at a file that isn't held. False if it reported that the text may not."""

    def problem(self, code: str, message: str, hint: str = "", field: Keys = ()) -> None:
        """Report a problem. Checking goes on, so that the user sees them all."""

    def templates(self, text: str) -> Sequence[str]:
        """The source of each `${{ }}` in a text that reads a value."""

    def hold_file(self, path: str, field: Keys = (), *, optional: bool = False) -> str | None:
        """Read a text file beside the workflow and keep it in the version. None if it reported why not.

        With `optional`, a file that can't be read gives None and is no problem.
        """

    def hold_workflow(self, path: str, field: Keys = (), inputs: Keys = ()) -> Workflow | None:
        """Check a child workflow and keep it in the version. None if it reported why not.

        `inputs` leads to the child's inputs in the config, so that an unquoted text keeps its spelling.
        """

    def connection(self, name: str) -> ConnectionDefinition | None:
        """A connection of the workflow or of the settings, as written."""

    def check_workspace_of(self, step: str, field: Keys = ()) -> None:
        """Report unless that is this step or one above it, which this one then waits for."""

    def check_tool(self, pattern: str, field: Keys = ()) -> None:
        """Report unless `CONNECTION.TOOL` or `CONNECTION.*` can exist."""

    def check_arguments(self, tool: str, field: Keys) -> None:
        """Report a template among the tool's arguments, at `field`, that would be run as code."""
