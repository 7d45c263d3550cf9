"""The dialogue in which a person decides what a followed run waits for."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

import whyflow
from whyflow import Json, reports
from whyflow.access import current_user
from whyflow_cli.client import Client, Resolution, caller_of
from whyflow_cli.display.lines import BLANK, bold, dim, line
from whyflow_cli.display.screen import Screen
from whyflow_cli.options import parse_json
from whyflow_cli.prompts import Later, agree, choose, drop_typed_ahead, read
from whyflow_cli.views import cards, problems

if TYPE_CHECKING:
    from whyflow import Run


_DECLINE = "/decline"
_SETTLEMENTS: tuple[Resolution, ...] = ("done", "resend", "fail")


def consent_question(choice: Resolution, resend_note: str | None, *, withheld: bool) -> str:
    """What is asked before `resend` or `fail`. A write that was `withheld` has never been sent."""
    if choice == "resend":
        return f"{resend_note} Send it again?"
    if withheld:
        return "Nothing is sent. Fail the step?"
    return "If the write did arrive, a retry will make it twice. Mark it as failed?"


def decide_in_place(client: Client, run: Run) -> bool:
    """Ask about the run's first request. False if it is left for later."""
    wait = next((each for each in run.waiting if each["needs_person"]), None)
    screen = Screen.err()
    drop_typed_ahead()
    screen.show([cards.headline(run.summary)])
    if wait is None or wait["reason"] == "key":
        screen.show([line(run.summary["why"], lead="  ")])
        return False
    screen.show([*cards.request(wait, run.id), BLANK])
    if _is_for_others(client, wait):
        screen.show([line("It waits for someone else.", lead="  ")])
        return False
    ask = {"approval": _approval, "question": _question, "in_doubt": _doubt}[wait["kind"]]
    while True:
        try:
            ask(client, wait)
        except Later:
            return False
        except whyflow.Invalid as invalid:
            screen.show(problems.refusal(invalid))
            continue
        except whyflow.Refused as refused:
            screen.show(problems.refusal(refused))
            if refused.code == "output_needed":
                continue
            return refused.code == "already_decided"
        return True


def _is_for_others(client: Client, wait: reports.WaitReport) -> bool:
    out = [*(wait["starters"] or ()), *(vote["by"] for vote in wait["votes"] or ())]
    if caller := caller_of(client):
        return caller.name in out or not caller.holds("operator")
    return bool(out) and current_user() in out


def _approval(client: Client, wait: reports.WaitReport) -> None:
    if choose(["approve", "reject"], also={"yes": "approve", "no": "reject"}) == "approve":
        client.approve(wait["run"], request=wait["request"], follow=False)
    else:
        comment = read(["Why", dim(" (optional)")]) or None
        client.reject(wait["run"], request=wait["request"], comment=comment, follow=False)


def _question(client: Client, wait: reports.WaitReport) -> None:
    text = read([bold("Answer"), dim(f" (or {_DECLINE}, or nothing for later)")])
    if not text:
        raise Later
    if text == _DECLINE:
        client.reject(wait["run"], request=wait["request"], follow=False)
    else:
        client.answer(wait["run"], request=wait["request"], value=_answer(text, wait["schema"]), follow=False)


def _answer(text: str, schema: Json) -> Json:
    """Text needs no quotes here. Anything else is typed as JSON, and a boolean also as yes or no."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if kind == "string" or text in (schema.get("enum", ()) if isinstance(schema, dict) else ()):
        return text
    if kind == "boolean" and text.lower() in ("y", "yes", "n", "no"):
        return text.lower().startswith("y")
    with contextlib.suppress(ValueError):
        return parse_json(text)
    return text


def _doubt(client: Client, wait: reports.WaitReport) -> None:
    Screen.err().show([line("Check with the other side. If the write arrived, it is done.", lead="  ")])
    choice = choose(_SETTLEMENTS)
    output = None
    if choice == "done" and (text := read(["Its output", dim(" (JSON or text, optional)")])):
        output = _answer(text, None)
    elif choice != "done":
        question = consent_question(choice, wait["resend_note"], withheld=wait["reason"] == "repeat")
        if not agree(question):
            raise Later
    client.resolve(wait["run"], choice=choice, output=output, doubt=wait["doubt"], follow=False)
