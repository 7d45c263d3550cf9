"""The pages. Each is the same empty shell, which asks the API for all that it shows."""

from __future__ import annotations

import functools
import hashlib
import re
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

import whyflow
from whyflow_web.guard import session_cookie

_STATIC = Path(__file__).parent.with_name("static")
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_PAGES = (
    "/", "/runs", "/runs/{run}", "/compare/{a}", "/compare/{a}/{b}", "/calls", "/calls/{call}",
    "/workflows", "/workflows/{name}", "/workflows/{name}/edit", "/inbox", "/audit", "/accounts",
)  # fmt: skip


@functools.cache
def _site() -> tuple[str, dict[str, bytes], str]:
    """The address of the files, the files, and the shell."""
    paths = sorted(path for path in _STATIC.rglob("*") if path.suffix in _MEDIA_TYPES)
    files = {path.relative_to(_STATIC).as_posix(): path.read_bytes() for path in paths}
    # The address changes with the content, so browsers can keep the files for good and still see an upgrade.
    base = f"/static/{hashlib.sha256(b''.join(files.values())).hexdigest()[:12]}"
    return base, files, _shell(base, [name for name in files if name.startswith("js/")])


def is_browsing(request: Request) -> bool:
    """Whether a person has opened this address, who is better served by a page than by JSON."""
    wants_page = request.method == "GET" and "text/html" in request.headers.get("accept", "")
    return wants_page and not request.scope["path"].startswith("/api/")


def shell_page(request: Request, status: int = 200) -> Response:
    return HTMLResponse(_site()[2].replace("<title>", f"{_head_start(request)}<title>"), status)


def make_router() -> APIRouter:
    base, files, _ = _site()
    router = APIRouter(include_in_schema=False)

    @router.get(base + "/{name:path}")
    async def static_file(name: str) -> Response:
        if name not in files:
            raise whyflow.NotFound("There is no such file.")
        headers = {"Cache-Control": "max-age=31536000, immutable"}
        return Response(files[name], headers=headers, media_type=_MEDIA_TYPES[Path(name).suffix])

    async def page(request: Request) -> Response:
        return shell_page(request)

    for path in (*_PAGES, *(f"{each}/" for each in _PAGES[1:])):
        router.add_api_route(path, page)
    return router


def _head_start(request: Request) -> str:
    """A large run takes a while to read, so the browser is told to ask for it while the modules load."""
    run = request.path_params.get("run", "")
    if not (session_cookie(request) and re.fullmatch("[0-9a-z]{10}", run)):
        return ""
    return f'<link rel="preload" as="fetch" crossorigin href="/api/v1/runs/{run}?brief=true">\n'


def _shell(base: str, modules: list[str]) -> str:
    """Named up front, the modules load side by side rather than import by import."""
    preloads = "".join(f'<link rel="modulepreload" href="/static/{name}">\n' for name in modules)
    html = (_STATIC / "index.html").read_text(encoding="utf-8")
    return html.replace("</head>", f"{preloads}</head>").replace('"/static', f'"{base}')
