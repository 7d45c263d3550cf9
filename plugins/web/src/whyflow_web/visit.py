"""One request's way to the engine: it finds only what its caller may see."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Annotated

from fastapi import Depends, Request, Response

import whyflow
from whyflow import Json
from whyflow_web.answers import answer
from whyflow_web.callers import Caller
from whyflow_web.lens import RUN_ID_PATTERN, Lens, Shape
from whyflow_web.watches import Watches


class Visit:
    def __init__(self, request: Request) -> None:
        self.engine: whyflow.Engine = request.app.state.engine
        self.caller: Caller = request.state.caller
        self.lens = Lens(self.engine, self.caller)
        self._watches: Watches = request.app.state.watches

    def answer(self, shape: Shape, report: Json, status: int = 200) -> Response:
        return answer(self.lens.show(shape, report), status)

    def run(self, id: str) -> dict[str, Json]:
        """A run's summary. Only a whole id will do: a prefix or `last` would tell of others' runs."""
        with contextlib.suppress(whyflow.NotFound):
            if re.fullmatch(RUN_ID_PATTERN, id):
                summary = self.engine.get(id, whole=False).summary
                if self.caller.sees(summary["project"]):
                    return summary
        raise whyflow.NotFound(f"There is no run {id}.")

    @contextlib.contextmanager
    def watch(self, id: str) -> Iterator[whyflow.Watch]:
        with self._watches.of(self.run(id)["id"]) as watch:
            yield watch

    def workflow(self, name: str) -> dict[str, Json]:
        """An element of the list of workflows, deleted or not."""
        found = self.engine.workflows(self.caller.projects, deleted=True, name=name)
        if not found:
            raise whyflow.NotFound(f"There is no workflow named {name}.")
        return found[0]

    def version(self, name: str, number: int | None) -> dict[str, Json]:
        """Each version has its own project, since a workflow can move."""
        self.workflow(name)
        version = self.engine.version(name, number)
        if not self.caller.sees(version["project"]):
            raise whyflow.NotFound(f"{name} has no version {version['version']}.")
        return version


async def _visit(request: Request) -> Visit:
    return Visit(request)


Visiting = Annotated[Visit, Depends(_visit)]
