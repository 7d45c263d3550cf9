"""What requests may say."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Literal, TypeAlias

from fastapi import HTTPException, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field, model_validator

import whyflow
from whyflow import ITEM_PATTERN

_MOST = 999_999_999

Index: TypeAlias = Annotated[int, Field(ge=0, le=_MOST)]
# Text comes first, or the 3.0 of a query would be taken for the number 3.
Item: TypeAlias = Annotated[str, Field(pattern=f"^{ITEM_PATTERN}$")] | Index | None
Number: TypeAlias = Annotated[int, Field(ge=1, le=_MOST)]
Offset: TypeAlias = Annotated[int, Query(ge=0, le=_MOST, description="How many to leave out at the start.")]
Limit: TypeAlias = Annotated[int, Query(ge=1, le=1000)]
Mode: TypeAlias = Literal["live", "test"]
Status: TypeAlias = Literal[
    "queued", "running", "waiting", "interrupted", "held",
    "succeeded", "failed", "cancelled", "expired", "rejected",
]  # fmt: skip

_TYPED = "Texts, or lists and objects of texts, which are read by the schema as `-i` reads them."


class _ExactRequest(Request):
    async def json(self) -> Any:
        try:
            return whyflow.parse_json(await self.body())
        except ValueError as fault:
            raise HTTPException(422, f"The body is not JSON: {fault}.") from None


class ExactRoute(APIRoute):
    """A route whose body keeps the exact value of each number."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def exactly(request: Request) -> Response:
            return await handle(_ExactRequest(request.scope, request.receive))

        return exactly


class Body(BaseModel):
    """A misspelt key is refused: `{"mdoe": "test"}` must not start a live run."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Start(Body):
    inputs: dict[str, Any] = Field(default_factory=dict)
    typed: dict[str, Any] = Field(default_factory=dict, description=_TYPED)
    mode: Mode = "live"
    key: str | None = Field(None, min_length=1, description="The same key and inputs give the same run.")
    version: Number | None = Field(None, description="By default the live one.")
    on_behalf_of: str | None = Field(
        None, description="The application's own user, who counts as its starter."
    )


class Place(Body):
    step: str | None = None
    item: Item = None


class Verdict(Place):
    request: str | None = Field(None, description="The id of the request, where several are open.")
    comment: str | None = None


class Answer(Place):
    request: str | None = None
    value: Any = None
    typed: Any = Field(None, description=f"In place of `value`. {_TYPED}")

    @model_validator(mode="after")
    def _has_one(self) -> Answer:
        if ("value" in self.model_fields_set) == (self.typed is not None):
            raise ValueError("give either value or typed")
        return self


class Resolution(Place):
    choice: Literal["done", "resend", "fail", "keep"]
    entry: str | None = None
    doubt: str | None = Field(
        None, description="The doubt that was shown. One that is out of date is refused."
    )
    output: Any = None
    typed: str | None = Field(None, description="In place of `output`: JSON, or else text.")


class Cancel(Body):
    stopped: bool = Field(False, description="For a held run: its earlier work is no longer running.")


class Kill(Body):
    step: str | None = None


class Again(Body):
    version: Number | Literal["live", "latest"] | None = Field(
        None, description="By default the run's own. `latest` reads the file again."
    )
    consent: bool | str | None = Field(
        False, description="The `consent` of the plan that was agreed to, or true for whatever it is by now."
    )


class Retry(Again):
    from_step: str | None = None


class RunRetry(Retry):
    outputs: dict[str, Any] | None = Field(None, description="By `STEP` or `STEP[N]`: what was done by hand.")


class UndoPlan(Body):
    pending: bool = Field(False, description="Only go on with what an earlier undo left to a person.")
    done: list[str] = Field([], description="Writes that were undone by hand, by their names in the plan.")
    leave: list[str] = Field([], description="Writes that are to stay.")


class Undo(UndoPlan):
    consent: bool | str | None = Field(False, description="As for a retry.")


class CauseRetry(Retry):
    trial: str | None = Field(None, description="The `trial` of an earlier answer.")


class Rerun(Again):
    inputs: dict[str, Any] | None = Field(None, description="Laid over the run's own.")
    typed: dict[str, Any] = Field(default_factory=dict, description=_TYPED)
    reset: list[str] = Field(default_factory=list, description="Inputs that get their defaults.")
    mode: Mode | None = None
    on_behalf_of: str | None = Field(None, description="By default the run's own.")


class Backtest(Body):
    version: Number | None = Field(None, description="By default the live one, or else the latest.")
    text: str | None = Field(None, description="For admins: played in place of that version's own text.")
    last: int = Field(100, ge=1, le=10_000, description="How many live runs to play.")


class Publish(Body):
    version: Number
    note: str = Field("", max_length=2000)


class Login(Body):
    token: str


class Problem(BaseModel):
    code: str
    message: str
    hint: str
    problems: list[str]
    actions: list[dict[str, Any]]


class Error(BaseModel):
    error: Problem
