"""Workspaces: folders that outlast a step's attempt."""

from __future__ import annotations

from pathlib import Path

from whyflow import structs


@structs.frozen
class Workspace:
    """Folders on one machine, which are kept for later attempts, steps and retries until the run is pruned.

    folder: where processes work. What it holds is untrusted, so follow no link in it and run nothing from it
        outside the sandbox.
    private: for the node type's own files. No process sees it, unless `Program.needs` names a part.
    """

    folder: Path
    private: Path
