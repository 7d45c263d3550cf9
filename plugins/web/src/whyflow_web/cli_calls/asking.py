"""One call's way to the engine, with runs, workflows and files named as a command names them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, Field
from starlette.requests import Request

import whyflow
from whyflow import Json, reports
from whyflow.access import legible, wire
from whyflow_web.cli_calls.body import CallBody
from whyflow_web.routes import bodies
from whyflow_web.routes.bodies import Index
from whyflow_web.visit import Visit


class InputFile(BaseModel):
    """A file that follows in the body. `at` is its place in the input's list, if that is one."""

    input: str
    at: Index | None
    name: str
    size: int = Field(ge=0)


class File(BaseModel):
    """A workflow file on the caller's machine, and what was loaded from it there."""

    path: str
    text: str
    target: str | None
    definition: Json


Item: TypeAlias = bodies.Item
Count: TypeAlias = Index
Files: TypeAlias = Annotated[list[InputFile], Field(max_length=10_000)]


class Asking(Visit):
    """A caller's access to the engine, for one call of the command line."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.body = CallBody(request)

    def show(self, kind: Any, report: Json) -> Json:
        """What the caller may see. A command that prints words rather than JSON asks for it `?legible`."""
        shown = self.lens.show(kind, report)
        whole = shown is report or shown is None
        return legible(kind, shown) if "legible" in self.request.query_params and not whole else shown

    def workflow(self, name: str) -> reports.WorkflowReport:
        try:
            return super().workflow(name)
        except whyflow.NotFound as missing:
            names = [each["name"] for each in self.engine.workflows(self.caller.projects)]
            raise whyflow.NotFound(missing.message, whyflow.suggestion(name, names)) from None

    def named(self, name: str | None) -> str | None:
        """For a filter on runs, which may be left out."""
        return None if name is None else self.listed(name)

    def numbered(self, reference: str) -> tuple[str, int | None]:
        """`NAME` or `NAME@N`, taken apart."""
        name, at, number = reference.partition("@")
        self.workflow(name)
        if at and not (number.isascii() and number.isdigit() and len(number) < 10 and int(number)):
            self.engine.workflow(reference)  # Its refusal says what is wrong.
        return name, int(number) if at else None

    def stored(self, reference: str, deed: str) -> str:
        """The version that has been checked, whatever is published meanwhile."""
        name, number = self.numbered(reference)
        version = self.version(name, number, deed)
        return f"{name}@{version['version']}" if number or version["live"] else name

    def described(self, workflow: str | File, deed: str) -> whyflow.Workflow | str:
        """For a deed that neither stores nor runs it, and so can go by what the caller has loaded."""
        if isinstance(workflow, str):
            return self.stored(workflow, deed)
        self.caller.must_be_allowed("upload")
        return self.uploaded(wire.workflow_from_json(workflow.definition))

    def in_place(self, file: File) -> whyflow.Workflow:
        """A file that is to run where it stands, checked anew with this server's plugins and settings."""
        self.caller.must_be_allowed("upload")
        if self.caller.projects is not None and self.engine.accounts(self.caller.projects):
            # The caller chooses the folder, which the account would then open to its scripts.
            message = "A token of a project that has an account can't run a file in a folder of the server."
            raise whyflow.Refused(message, "Publish the project, and run it by name.", code="not_allowed")
        if not (os.path.isabs(file.path) and os.path.isdir(os.path.dirname(file.path))):
            raise whyflow.Refused(
                f"{file.path} would run in its own folder, which the server doesn't have.",
                "Publish its project, which takes its files along, and run it by name. "
                "To use this machine instead, add --server local.",
                code="not_on_server",
            )
        return self.uploaded(self.engine.load(file.path, file.text, target=file.target))

    def outline(self, workflow: whyflow.Workflow) -> dict[str, Json]:
        """What a command needs in order to read a workflow's inputs."""
        return wire.outline_to_json(workflow, self.engine.settings.limits)

    @contextlib.contextmanager
    def with_files(
        self, inputs: dict[str, Json], files: Files
    ) -> Iterator[tuple[dict[str, Json], whyflow.Uploads]]:
        """The inputs, with an artifact in the place of each file, and what holds those meanwhile."""
        with self.engine.uploads() as uploads:
            inputs = {name: list(each) if isinstance(each, list) else each for name, each in inputs.items()}
            for file in files:
                kept, value = uploads.keep(file.name, self.body.file(file.size)), inputs.get(file.input)
                if isinstance(value, list) and file.at is not None and file.at < len(value):
                    value[file.at] = kept
                else:
                    inputs[file.input] = kept
            yield inputs, uploads
