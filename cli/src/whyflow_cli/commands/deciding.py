"""The commands that list what needs a person, and record what they decide."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Literal

import click

from whyflow import Json
from whyflow_cli.client import Client, Resolution
from whyflow_cli.display.screen import Screen
from whyflow_cli.following import follow
from whyflow_cli.in_place import consent_question
from whyflow_cli.options import (
    JSON,
    detach_option,
    item_option,
    json_option,
    pass_client,
    present,
    run_argument,
    step_argument,
    yes_option,
)
from whyflow_cli.prompts import confirm
from whyflow_cli.views import cards
from whyflow_cli.views.words import done

if TYPE_CHECKING:
    from whyflow import Run


_CHOICES: tuple[Resolution, ...] = ("done", "resend", "fail", "keep")
_SETTLED = {
    "done": "The write is recorded as done. A retry reuses it.",
    "fail": "The write is recorded as failed. A retry sends it again.",
    "keep": "The earlier write now stands for this request too. A retry goes on from there.",
}
_UNDO_SETTLED = _SETTLED | {
    "done": "The undo is recorded as done, so the write that it reversed is gone.",
    "fail": "The undo is recorded as failed, so the write that it was to reverse still stands.",
}

request_option = click.option("--request", metavar="ID", help="One of several requests.")
comment_option = click.option("-m", "--comment", metavar="TEXT", help="A comment to record with it.")


@click.command()
@json_option
@pass_client
def pending(client: Client, as_json: bool) -> None:
    """List everything that needs a person."""
    present(client.pending(), cards.pending, as_json, "Nothing needs a person.")


def _verdict(name: Literal["approve", "reject"], help: str) -> click.Command:
    @click.command(name, help=help)
    @run_argument
    @step_argument
    @item_option
    @request_option
    @comment_option
    @detach_option
    @json_option
    @pass_client
    def decide(
        client: Client,
        run: str,
        step: str | None,
        item: int | str | None,
        request: str | None,
        comment: str | None,
        detach: bool,
        as_json: bool,
    ) -> None:
        give = client.approve if name == "approve" else client.reject
        act = partial(give, run, step, item=item, request=request, comment=comment, detach=detach)
        follow(client, run, act, detach=detach, as_json=as_json)

    return decide


approve = _verdict("approve", "Approve a request, and follow the run.")
reject = _verdict("reject", "Refuse an approval or decline a question.")


@click.command()
@run_argument
@step_argument
@click.option("--value", type=JSON, required=True, help="The answer. Text needs quotes: '\"yes\"'.")
@item_option
@request_option
@detach_option
@json_option
@pass_client
def answer(
    client: Client,
    run: str,
    step: str | None,
    value: Json,
    item: int | str | None,
    request: str | None,
    detach: bool,
    as_json: bool,
) -> None:
    """Answer a question, and follow the run."""
    act = partial(client.answer, run, step, value=value, item=item, request=request, detach=detach)
    follow(client, run, act, detach=detach, as_json=as_json)


@click.command()
@run_argument
@step_argument
@click.option("--done", is_flag=True, help="It arrived.")
@click.option("--resend", is_flag=True, help="Send it again. Asks first.")
@click.option("--fail", is_flag=True, help="Fail the step. Asks first.")
@click.option("--keep", is_flag=True, help="After key_conflict: let the earlier write stand for this one.")
@click.option("--output", type=JSON, help="With --done: what the step gives.")
@item_option
@click.option("--entry", metavar="ENTRY", help="One of a step's several writes.")
@click.option("--doubt", metavar="ID", help="The doubt that you looked into. Refused if it is out of date.")
@yes_option
@detach_option
@json_option
@pass_client
def resolve(
    client: Client,
    /,
    run: str,
    step: str | None,
    output: Json,
    item: int | str | None,
    entry: str | None,
    doubt: str | None,
    yes: bool,
    detach: bool,
    as_json: bool,
    **flags: bool,
) -> None:
    """Settle a write that may or may not have arrived."""
    choice = _only_choice(flags)
    if output is not None and choice != "done":
        click.get_current_context().fail("Only --done takes an --output.")
    found = client.get(run)
    if write := client.check_resolve(found.id, step, choice=choice, item=item, entry=entry, doubt=doubt):
        # The answer is for this doubt, and not for one that arises while the person thinks.
        doubt = write["doubt"]
        if choice != "done":
            question = consent_question(choice, write["resend_note"], withheld=write["state"] == "withheld")
            confirm(question, yes, as_json)

    def settle() -> Run:
        result = client.resolve(
            found.id, step, choice=choice, output=output, item=item, entry=entry, doubt=doubt, detach=detach
        )
        if found.ended and not as_json:
            # The run's outcome stays as it was, so its card alone would look as if nothing had happened.
            of_undo = write is not None and write["step"].endswith(".undo")
            Screen.err().show(done(_UNDO_SETTLED[choice] if of_undo else _SETTLED[choice]))
        return result

    follow(client, found.id, settle, detach=detach, as_json=as_json, to_stop=found.ended)


def _only_choice(flags: dict[str, bool]) -> Resolution:
    choices = [each for each in _CHOICES if flags[each]]
    if len(choices) != 1:
        click.get_current_context().fail("Give one of --done, --resend, --fail and --keep.")
    return choices[0]


@click.command()
@click.argument("key")
@json_option
@pass_client
def forget(client: Client, key: str, as_json: bool) -> None:
    """Release a business key, so that its write can be made again."""
    entry = client.forget(key)
    text = f"Released the key that {entry['step']} of run {entry['run']} had. Its write can be made again."
    present(entry, lambda _: done(text), as_json)
