"""Files: those that come with a start, and a run's artifacts, which are only ever downloads."""

from __future__ import annotations

import contextlib
import posixpath
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

import whyflow
from whyflow import Json, reports
from whyflow_web.routes.bodies import Item, Mode, Number, Start
from whyflow_web.routes.hooks import arriving
from whyflow_web.routes.workflows import started
from whyflow_web.visit import Visiting, shown
from whyflow_web.webhooks import events

router = APIRouter(tags=["artifacts"])

# Never its own type: a page or a script that a step has fetched must not run under this origin.
_BYTES = "application/octet-stream"


@router.get("/runs/{run}/artifacts")
@shown
def list_artifacts(
    visit: Visiting, run: str, step: str | None = None, item: Item = None
) -> list[reports.ArtifactReport]:
    """The files of a run's inputs and steps. For operators and above."""
    return visit.engine.artifacts(visit.run(run, "read_artifacts")["id"], step, item)


@router.get(
    "/runs/{run}/artifacts/{step}/{name:path}",
    response_class=StreamingResponse,
    responses={200: {"content": {_BYTES: {}}}},
)
def download_artifact(visit: Visiting, run: str, step: str, name: str, item: Item = None) -> Response:
    """The bytes of one file. For operators and above."""
    artifact = visit.engine.open_artifact(visit.run(run, "read_artifacts")["id"], step, name, item)
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(posixpath.basename(name), safe='')}",
        "Content-Length": str(artifact.size),
    }
    return StreamingResponse(artifact.chunks(), headers=headers, media_type=_BYTES)


class FormStart(BaseModel):
    """As for a start with JSON. They are in the query, so that they are checked before any file is read."""

    model_config = ConfigDict(extra="forbid")

    mode: Mode = "live"
    key: str | None = Field(None, min_length=1)
    version: Number | None = None
    on_behalf_of: str | None = None


@router.post("/workflows/{name}/runs/form", status_code=201)
@shown
def start_run_with_files(
    visit: Visiting, name: str, options: Annotated[FormStart, Query()]
) -> reports.Summary:
    """Start a run from a multipart form: files by their inputs' names, and the rest as JSON in `inputs`."""
    request, engine = visit.request, visit.engine
    target = visit.start(name, options.version, options.mode)
    if events.media_type(request) != events.MULTIPART:
        raise whyflow.Refused(f"The body must be {events.MULTIPART}.", code="bad_request")
    request.state.body_limit += engine.settings.limits.artifact_size
    with engine.uploads() as uploads:
        form = events.read_body(request, arriving(request), None, uploads.keep)
        typed = _object(form, "typed")
        return started(
            visit,
            target,
            Start(inputs=_object(form, "inputs") | _files(form), typed=typed, **options.model_dump()),
            uploads,
        )


def _object(form: dict[str, Json], field: str) -> dict[str, Json]:
    """Takes a field that holds a JSON object out of the form."""
    found = None
    with contextlib.suppress(ValueError):
        found = whyflow.parse_json(form.pop(field)) if isinstance(form.get(field), str) else {}
    if not isinstance(found, dict):
        raise _not_a_start()
    return found


def _files(form: dict[str, Json]) -> dict[str, Json]:
    if any(isinstance(each, str) for each in form.values()):
        raise _not_a_start()
    return form


def _not_a_start() -> whyflow.Refused:
    message = "The form may hold only files, and a JSON object in the field inputs or typed."
    return whyflow.Refused(message, "With curl, write -F NAME=@PATH for a file.", code="bad_request")
