"""The two ways for a workflow to wait for a person."""

from __future__ import annotations

from typing import Any

import attrs

import whyflow

_APPROVERS = "Who may decide: user names in the CLI, token names on the web. By default, anyone."
_EXPIRES = "How long to wait. By default, without limit."
_NOTIFY = "Connections that are each sent a link to the request."
_REMIND = "How often to send the links again while it is open. By default, never."
_NOBODY = "approvers is an empty list, so nobody could decide."
_NAME_SOMEONE = "Name at least one person, or leave approvers out to let anyone decide."


@attrs.frozen
class Approval:
    """Wait for a person to approve. The steps below it run only if they do."""

    title: str = whyflow.field(doc="What the person is asked to approve.")
    details: whyflow.Json = whyflow.field(None, doc="The data to be approved, shown with the request.")
    # Not optional in its type: a template that gives null or no names must never open the request to all.
    approvers: list[str] = whyflow.field(None, doc=_APPROVERS)
    expires: whyflow.Duration | None = whyflow.field(None, doc=_EXPIRES)
    notify: list[whyflow.NotifierName] = whyflow.field(None, doc=_NOTIFY)
    remind: whyflow.Duration | None = whyflow.field(None, doc=_REMIND)
    # Not optional in its type either: null must not lower it to one.
    quorum: int = whyflow.field(None, doc="How many different people must approve. Any one can reject.")
    self_approval: bool = whyflow.field(True, doc="Whether whoever started or retried the run may decide.")


@attrs.frozen
class Ask:
    """Put a question to a person. The output is the answer."""

    title: str = whyflow.field(doc="The question.")
    schema: dict[str, whyflow.Json] | None = whyflow.field(
        None, doc="A JSON Schema that the answer must fit."
    )
    approvers: list[str] = whyflow.field(None, doc=_APPROVERS)
    expires: whyflow.Duration | None = whyflow.field(None, doc=_EXPIRES)
    notify: list[whyflow.NotifierName] = whyflow.field(None, doc=_NOTIFY)
    remind: whyflow.Duration | None = whyflow.field(None, doc=_REMIND)


def approve(config: Approval, ctx: whyflow.Context) -> whyflow.Json:
    decision = ctx.approve(
        "approval",
        config.title,
        details=config.details,
        quorum=1 if config.quorum is None else config.quorum,
        self_approval=config.self_approval,
        **_audience(config),
    )
    if decision.verdict == "expired":
        raise _expired("approval_expired", "approved or rejected", config)
    if decision.verdict != "approved":
        raise _refused("approval_rejected", "rejected", config, decision)
    output = {"by": decision.by, "at": decision.at, "comment": decision.comment}
    votes = [attrs.asdict(each) for each in decision.votes]
    return output if config.quorum is None else {**output, "votes": votes}


def ask(config: Ask, ctx: whyflow.Context) -> whyflow.Json:
    # A schema with templates is only known now, and a broken one would refuse every answer.
    if config.schema is not None and (error := whyflow.schema_error(config.schema)):
        raise whyflow.Failure("config_invalid", error, retry="never", field=("schema",))
    decision = ctx.ask("question", config.title, schema=config.schema, **_audience(config))
    if decision.verdict == "expired":
        raise _expired("question_expired", "answered", config)
    if decision.verdict == "rejected":
        raise _refused("question_declined", "declined to answer", config, decision)
    return decision.value


def check_request(config: whyflow.Json, checker: whyflow.Checker) -> None:
    if isinstance(title := config.get("title"), str) and not title.strip():
        checker.problem("config_invalid", "The title is empty.", "Say what the person is asked.", ("title",))
    if config.get("approvers") == []:
        checker.problem("config_invalid", _NOBODY, _NAME_SOMEONE, ("approvers",))
    if config.get("remind") is not None and not config.get("notify"):
        hint = "Name connections under notify, or leave remind out."
        checker.problem("config_invalid", "There is nobody to remind.", hint, ("remind",))


def check_approval(config: whyflow.Json, checker: whyflow.Checker) -> None:
    check_request(config, checker)
    quorum, approvers = config.get("quorum"), config.get("approvers")
    if quorum not in (None, 0, 1) and approvers is None:
        hint = "List one name for each person. Otherwise someone with a token and a link could vote twice."
        checker.problem("key_missing", "A quorum needs approvers.", hint, ("quorum",))
    if not isinstance(quorum, int):
        return
    people = len({str(each).casefold() for each in approvers}) if isinstance(approvers, list) else 0
    if quorum < 1:
        checker.problem("config_invalid", "quorum must be 1 or more.", field=("quorum",))
    elif 0 < people < quorum:
        message = f"A quorum of {quorum} can't be reached, since approvers names only {people}."
        checker.problem("config_invalid", message, "Name more people, or lower quorum.", ("quorum",))


def check_ask(config: whyflow.Json, checker: whyflow.Checker) -> None:
    check_request(config, checker)
    schema = config.get("schema")
    is_known = isinstance(schema, dict) and "${{" not in whyflow.to_text(schema)
    if is_known and (error := whyflow.schema_error(schema)):
        checker.problem("schema_invalid", error, "For example: {type: string}", ("schema",))


def _audience(config: Approval | Ask) -> dict[str, Any]:
    """Who is asked, and for how long."""
    if config.approvers == []:
        raise whyflow.Failure(
            "config_invalid", _NOBODY, retry="never", fix=_NAME_SOMEONE, field=("approvers",)
        )
    return {
        "approvers": config.approvers or [],
        "expires": config.expires,
        "notify": config.notify or [],
        "remind": config.remind,
    }


def _refused(code: str, verb: str, config: Approval | Ask, decision: whyflow.Decision) -> whyflow.Failure:
    reason = f", saying: {decision.comment}" if decision.comment else " and gave no reason."
    return whyflow.Failure(code, f'{decision.by or "Someone"} {verb} "{config.title}"{reason}', retry="never")


def _expired(code: str, verb: str, config: Approval | Ask) -> whyflow.Failure:
    message = f'Nobody {verb} "{config.title}" within {whyflow.duration_text(config.expires or 0)}.'
    return whyflow.Failure(code, message, retry="never", field=("expires",))
