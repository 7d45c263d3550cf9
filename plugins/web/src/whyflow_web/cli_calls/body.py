"""The body of a call, read as it arrives."""

from __future__ import annotations

from collections.abc import Iterator

from starlette.requests import Request

import whyflow
from whyflow import Json
from whyflow.access import wire
from whyflow_web.routes.hooks import arriving


class CallBody:
    """`arguments` are read at once, and files only when the caller has been found able to send them."""

    def __init__(self, request: Request) -> None:
        self._pieces = arriving(request)
        self._rest = b""
        self._limit = request.state.body_limit
        # The limit is kept here instead, since the length of the whole includes the files.
        request.state.body_limit = float("inf")
        self.arguments = self._first_line()

    def _first_line(self) -> dict[str, Json]:
        line = bytearray()
        for piece in self._pieces:
            start, ended, self._rest = piece.partition(b"\n")
            line += start
            if len(line) > self._limit:
                message = f"The request is larger than the limit of {whyflow.size_text(self._limit)}."
                raise whyflow.Refused(message, code="too_large")
            if ended:
                break
        try:
            arguments = wire.decode(line.decode("ascii"))
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            raise whyflow.Refused("The body must begin with a JSON object.", code="bad_request")
        return arguments

    def file(self, size: int) -> Iterator[bytes]:
        """The next so many bytes."""
        while size > 0:
            if not (piece := self._rest or next(self._pieces, b"")):
                raise whyflow.Refused("The request ended in the middle of a file.", code="bad_request")
            piece, self._rest = piece[:size], piece[size:]
            size -= len(piece)
            yield piece
