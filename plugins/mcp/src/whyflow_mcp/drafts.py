"""The tools that read a workflow and try a changed text of it, which is never stored or run."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from pathlib import Path

import whyflow
from whyflow import Json
from whyflow_mcp.files import is_source, readable_by
from whyflow_mcp.reading import lean, picked

_PAGE = 12_000
_MOST_PLAYED = 1000
_SAMPLE = 5


class Drafts:
    """Knows workflows only by their stored names, so that the assistant chooses no path."""

    def __init__(self, engine: whyflow.Engine) -> None:
        self._engine = engine

    def tools(self) -> list[Callable[..., Json]]:
        return [
            self.list_workflows,
            self.read_workflow,
            self.read_schema,
            self.check_workflow,
            self.backtest_workflow,
        ]

    def list_workflows(self) -> Json:
        """List the workflows that have been run or published, with their triggers and last runs."""
        return [lean(each) for each in self._engine.workflows()]

    def read_workflow(self, name: str, version: int | None = None, offset: int = 0) -> Json:
        """Give a workflow's YAML text, the path of its file and the schema of its inputs.

        version: by default the published one, or else the latest. `file_differs` says that the saved file
        is no longer this text. A long text comes in parts: ask again with `next_offset` as `offset`.
        """
        if offset < 0:
            raise whyflow.Refused("The offset can't be negative.")
        found = self._engine.version(name, version)
        text, end = found["text"], offset + _PAGE
        return {
            **picked(found, ("workflow", "version", "live", "note", "path", "inputs_schema")),
            "file_differs": Path(found["path"]).is_absolute() and self._saved_text(found["path"]) != text,
            "text": text[offset:end],
            "next_offset": end if end < len(text) else None,
        }

    def _saved_text(self, path: str) -> str | None:
        with contextlib.suppress(whyflow.Refused):
            return self._engine.load(path).text
        return None

    def read_schema(self, part: str | None = None) -> Json:
        """Say what may be written in a workflow file.

        Without `part`: what each key of the file and of a step is for. With one of those keys, such as
        http, retry or triggers: its JSON Schema.
        """
        schema = self._engine.schema()
        file, step = schema["properties"], schema["definitions"]["step"]["properties"]
        if part is None:
            return {"file": _described(file), "step": _described(step)}
        found = {name: keys[part] for name, keys in (("file", file), ("step", step)) if part in keys}
        if not found:
            raise whyflow.NotFound(f"There is no key {part}.", whyflow.suggestion(part, [*file, *step]))
        return found

    def check_workflow(self, name: str, text: str) -> Json:
        """Check a changed text of a workflow, and list its problems with their lines. Nothing is saved.

        text: the whole YAML file.
        """
        try:
            self._load(name, text)
        except whyflow.Invalid as invalid:
            return {"valid": False, "problems": [_problem(each) for each in invalid.problems]}
        return {"valid": True, "problems": []}

    def backtest_workflow(self, name: str, text: str, last: int = 100) -> Json:
        """Play a workflow's last live runs through a changed text, and say what would have been different.

        Nothing is run, sent or saved: steps give their recorded results, and what no record holds is
        reported as unknown. text: the whole YAML file. last: how many runs, up to 1000.
        """
        if last > _MOST_PLAYED:
            raise whyflow.Refused(f"At most {_MOST_PLAYED} runs can be played.")
        report = self._engine.backtest(self._load(name, text), last)
        differences = [
            lean({**each, "count": len(each["runs"]), "runs": None, "latest_runs": each["runs"][:_SAMPLE]})
            for each in report["differences"]
        ]
        return {**report, "differences": differences}

    def _load(self, name: str, text: str) -> whyflow.Workflow:
        stored = self._engine.version(name)
        path = Path(stored["path"])
        # A relative path is among a published project's files, beyond which the engine reads nothing.
        may_read = readable_by(self._engine, path, stored["text"]) if path.is_absolute() else is_source
        workflow = self._engine.load_edit(f"{name}@{stored['version']}", text, may_read=may_read)
        if workflow.name != name:
            raise whyflow.Refused(f"The text is named {workflow.name}, not {name}.", "Keep its `name`.")
        return workflow


def _described(keys: dict[str, Json]) -> dict[str, str]:
    return {name: each.get("description", "") for name, each in keys.items() if not name.startswith("$")}


def _problem(problem: whyflow.Problem) -> dict[str, Json]:
    names = ("code", "message", "hint", "file", "line", "column", "source_line")
    return {name: value for name in names if (value := getattr(problem, name))}
