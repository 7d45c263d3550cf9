"""What can go wrong: a step fails, or a request is refused before anything runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Self, TypeAlias

import attrs

from whyflow import reports, structs
from whyflow.actions import command_text
from whyflow.items import Item
from whyflow.values import Keys

Retryable: TypeAlias = Literal["yes", "if_set", "never", "free"]
Trait: TypeAlias = Literal["refusal", "outside", "passing"]


@structs.frozen
class Mark:
    """The characters `start:end` of an expression that stands in `field`."""

    field: Keys
    expression: str
    start: int
    end: int


class Failure(Exception):
    """The error that fails an attempt. `code` is stable and in snake case; `message` states the cause.

    sent: during a write, False if nothing left and True if the other side answered. None is in doubt.
    retry: "yes" follows the step's retry or else the node type's, "if_set" only the step's own, "never"
        is for what another attempt can't mend, and "free" tries again without using up an attempt.
    retry_after: seconds that the other side asked for before the next attempt.
    field: where in the node's config the fault lies.
    gist: the message on one line, for lists, where its start would say too little.
    stopped: the work was ended on the engine's word. A write then fails, rather than waiting for a
        person, and its ledger entry stays in doubt.
    done: the write itself was made, and only its result can't be used. It is never tried again.
    too_fast: the other side turned the call away for its rate limit, so all who use the connection slow down.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        sent: bool | None = None,
        retry: Retryable = "yes",
        retry_after: float | None = None,
        fix: str = "",
        detail: str = "",
        field: Keys = (),
        marks: Sequence[Mark] = (),
        stopped: bool = False,
        done: bool = False,
        too_fast: bool = False,
        gist: str = "",
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.sent = sent
        self.retry: Retryable = retry
        self.retry_after = retry_after
        self.fix = fix
        self.detail = detail
        self.field = field
        self.marks = tuple(marks)
        self.stopped = stopped
        self.done = done
        self.too_fast = too_fast
        self.gist = gist


@structs.frozen
class FailureRecord:
    """A failure as the journal keeps it.

    `field` and the marks' fields lead from the step (`(NODE_TYPE, "env", "X")`, `("if",)`), or from the top
    of the file when there is no step (`("output", "total")`). `trait` is what a plugin declared of the code.
    `unmasked`, which is only stored sealed, has the shown and the true text of words that masking changed.
    """

    code: str
    cause: str
    title: str = ""
    fix: str = ""
    detail: str = ""
    step: str | None = None
    item: Item = None
    field: Keys = ()
    marks: tuple[Mark, ...] = ()
    retry: Retryable = "never"
    retry_after: float | None = None
    done: bool = False
    trait: Trait | None = None
    unmasked: dict[str, list[str]] | None = attrs.field(default=None, eq=False, repr=False)
    gist: str = ""

    def words(self) -> dict[str, str]:
        """Its words as steps read them, with masked values as they are."""
        words = {name: getattr(self, name) for name in ("title", "cause", "fix", "detail")}
        known = (self.unmasked or {}).items()
        return words | {name: true for name, (shown, true) in known if words[name] == shown}

    @classmethod
    def of(cls, failure: Failure, step: str | None, item: Item, under: Keys = ()) -> FailureRecord:
        """Record a raised failure whose fields lead from `under`."""
        marks = tuple(attrs.evolve(mark, field=under + mark.field) for mark in failure.marks)
        return cls(
            code=failure.code,
            cause=failure.message,
            fix=failure.fix,
            detail=failure.detail,
            step=step,
            item=item,
            field=marks[0].field if marks else under + tuple(failure.field),
            marks=marks,
            retry=failure.retry,
            retry_after=failure.retry_after,
            done=failure.done,
            gist=failure.gist,
        )


@structs.frozen
class Problem:
    """One thing wrong with a file or an input. Lines and columns count from 1."""

    code: str
    message: str
    hint: str = ""
    file: str | None = None
    line: int | None = None
    column: int | None = None
    source_line: str = ""
    width: int = 1


class Refused(Exception):
    """The error for a request that the engine declined, changing nothing. The message is for the user.

    actions: as data, whatever commands or options `hint` spells. concerns: the runs that its words tell of,
    other than the one that was asked about and those of `actions`.
    """

    code = "refused"

    def __init__(
        self,
        message: str,
        hint: str = "",
        *,
        code: str | None = None,
        actions: Sequence[reports.Action] = (),
        concerns: Sequence[str] | None = (),
    ) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.code = code or self.code
        self.actions = list(actions)
        self.concerns = concerns

    @classmethod
    def advising(cls, message: str, hint: str, *actions: reports.Action, code: str | None = None) -> Self:
        """One whose hint has each action's command in place of a `{}`."""
        return cls(message, hint.format(*map(command_text, actions)), code=code, actions=actions)


class NotFound(Refused):
    """The refusal for a run, step, workflow, version or request that doesn't exist."""

    code = "not_found"


class Invalid(Refused):
    """A workflow, input or settings file has problems. All of them are listed."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(_one_line, problems)), code="invalid")
        self.problems = tuple(problems)


def _one_line(problem: Problem) -> str:
    place = ":".join(str(part) for part in (problem.file, problem.line, problem.column) if part)
    return " ".join(filter(None, [place and f"{place}:", problem.message, problem.hint]))
