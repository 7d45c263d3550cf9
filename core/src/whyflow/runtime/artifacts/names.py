"""The names and media types of artifacts, made safe for a path, a header and a terminal."""

from __future__ import annotations

import posixpath
import re
from functools import cache

from whyflow import lazy

# Controls, what isn't Unicode, and the marks that reverse text.
_UNSAFE = lazy.pattern("[\\\\\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")
_MEDIA_TYPE = lazy.pattern(r"[\w!#$&^.+-]{1,127}/[\w!#$&^.+-]{1,127}", re.ASCII)
_LONGEST = 255
DEEPEST = 32


def clean_name(name: str) -> str:
    """A relative path that leads nowhere else, and whose every part a file system takes."""
    parts = [part for part in _UNSAFE.sub("_", name).split("/") if part not in ("", ".", "..")]
    return "/".join(map(_shortened, parts[-DEEPEST:])) or "file"


def _shortened(part: str) -> str:
    if len(part.encode()) <= _LONGEST:
        return part
    suffix = posixpath.splitext(part)[1][:16]
    return part.encode()[: _LONGEST - len(suffix.encode())].decode(errors="ignore") + suffix


def media_type(name: str, given: str | None) -> str:
    """The given type without its parameters, or else the usual one for the name's ending."""
    if given and _MEDIA_TYPE.fullmatch(bare := given.partition(";")[0].strip()):
        return bare.lower()
    return _usual_types().get(posixpath.splitext(name)[1].lower(), "application/octet-stream")


@cache
def _usual_types() -> dict[str, str]:
    """Python's own table and not the machine's, so that all workers agree."""
    import mimetypes

    office = "application/vnd.openxmlformats-officedocument"
    return mimetypes.MimeTypes().types_map[True] | {
        ".docx": f"{office}.wordprocessingml.document",
        ".xlsx": f"{office}.spreadsheetml.sheet",
        ".gz": "application/gzip",
        ".md": "text/markdown",
        ".webp": "image/webp",
        ".yaml": "application/yaml",
    }
