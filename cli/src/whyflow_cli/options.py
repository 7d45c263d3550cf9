"""What commands share: the client, arguments and options, printing data, and exit codes."""

from __future__ import annotations

import enum
import functools
import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

import click

import whyflow
from whyflow import Json
from whyflow_cli.client import Client, connect
from whyflow_cli.display.lines import Block, line, prose
from whyflow_cli.display.screen import Screen
from whyflow_cli.where import target_of

P = ParamSpec("P")
T = TypeVar("T")

_ENDINGS = (".yaml", ".yml", ".json")


class Exit(enum.IntEnum):
    DONE = 0
    FAILED = 1
    REFUSED = 2
    STALLED = 3
    INTERRUPTED = 130


def pass_client(function: Callable[Concatenate[Client, P], T]) -> Callable[P, T]:
    @functools.wraps(function)
    def call(*args: P.args, **options: P.kwargs) -> T:
        with connect() as client:
            return function(client, *args, **options)

    return call


def present(data: T, view: Callable[[T], Iterable[Block]], as_json: bool, empty: str = "") -> None:
    """Print data as JSON or through its view. If there is none, stderr says `empty`."""
    if as_json:
        Screen.out().json(data)
    elif data or not empty:
        Screen.out().show(view(data))
    else:
        say(empty)


def say(message: str) -> None:
    Screen.err().show([line(prose(message))])


def looks_like_file(word: str) -> bool:
    return os.path.isfile(word) or "/" in word or word.endswith(_ENDINGS)


def chosen_target() -> str | None:
    """The project's target that `--target` or `WHYFLOW_TARGET` names."""
    return target_of(click.get_current_context())


def workflows_named(words: Sequence[str]) -> list[str]:
    """Files and the names of stored versions, with each folder's files. With no word, the project's."""
    if not words:
        return whyflow.workflow_files()
    return list(dict.fromkeys(each for word in words for each in _stands_for(word)))


def _stands_for(word: str) -> list[str]:
    """A workflow may be named like a folder that has none."""
    try:
        return whyflow.workflow_files([word]) if is_path(word) else [word]
    except whyflow.Refused as refused:
        if refused.code != "no_workflows" or looks_like_file(word) or word.startswith("."):
            raise
        return [word]


def is_path(word: str) -> bool:
    return looks_like_file(word) or os.path.isdir(word)


def workflow_named(client: Client, target: str) -> whyflow.Workflow | str:
    """A loaded file, or else the name of a stored version. What looks like a path is a file."""
    return client.load(target, target=chosen_target()) if looks_like_file(target) else target


def definition_of(client: Client, workflow: whyflow.Workflow | str) -> whyflow.Workflow:
    if not isinstance(workflow, str):
        return workflow
    try:
        return client.workflow(workflow)
    except whyflow.Refused as refused:
        if file := next((workflow + each for each in _ENDINGS if os.path.isfile(workflow + each)), None):
            hint = f"For the file here, write {file}. {refused.hint}".strip()
            raise whyflow.Refused(refused.message, hint, code=refused.code) from None
        raise


def completing(kind: str) -> Callable[[click.Context, click.Parameter, str], Any]:
    """The completer of that name, which is imported only when a shell asks."""

    def complete(ctx: click.Context, _: click.Parameter, typed: str) -> Any:
        from whyflow_cli.completion import complete

        return complete(kind, ctx, typed)

    return complete


def parse_json(text: str) -> Json:
    """Raises ValueError with a sentence for the user."""
    try:
        return whyflow.parse_json(text)
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error}). Text needs quotes, as in '\"yes\"'") from None


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        # The text isn't repeated, since it may be a secret.
        raise ValueError("write it as KEY=VALUE")
    return key, value


def _moment(text: str) -> float:
    """A time, or a duration before now."""
    try:
        return time.time() - whyflow.parse_duration(text)
    except ValueError:
        try:
            return whyflow.parse_time(text)
        except ValueError:
            raise ValueError(
                f"{text!r} is neither a duration, like 2h, nor a time, like 2030-01-31"
            ) from None


class TakesInputs(click.Command):
    """A command with `-i`, which says so to whoever gives an input in another way."""

    allow_extra_args = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        advice = "An input is given as -i NAME=VALUE."
        try:
            extra = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            ctx.fail(f"{error.format_message()} {advice}")
        if extra and not ctx.resilient_parsing:
            # They aren't repeated, since one may be a secret.
            ctx.fail(f"There are too many arguments. {advice} Quote a value or path that holds spaces.")
        return extra


class Parsed(click.ParamType):  # type: ignore[type-arg]
    """A value read by a function that raises ValueError."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value)
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)


JSON = Parsed("json", parse_json)
DURATION = Parsed("duration", whyflow.parse_duration)
TIME = Parsed("time", whyflow.parse_time)
SINCE = Parsed("time|duration", _moment)
PAIR = Parsed("key=value", _pair)
COUNT = click.IntRange(1, 1_000_000)
FILE = click.Path(readable=False)

run_argument = click.argument("run", shell_complete=completing("runs"))
step_argument = click.argument("step", required=False, shell_complete=completing("steps"))
target_argument = click.argument("target", metavar="FILE|NAME[@N]", shell_complete=completing("targets"))
targets_argument = click.argument(
    "targets", metavar="[FILE|FOLDER|NAME[@N]]...", nargs=-1, shell_complete=completing("targets")
)


def _item(ctx: click.Context, param: click.Parameter, text: str | None) -> int | str | None:
    if text is not None and not re.fullmatch(whyflow.ITEM_PATTERN, text):
        raise click.BadParameter(f"{text!r} is not an index from 0, such as 3, or 3.1 in nested loops.")
    return int(text) if text and text.isdecimal() else text


name_argument = click.argument("name", shell_complete=completing("workflows"))
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
yes_option = click.option("-y", "--yes", is_flag=True, help="Go ahead without asking.")
item_option = click.option(
    "--item",
    callback=_item,
    metavar="N[.N]",
    help="One item of a loop, from 0. In nested loops, such as 3.1.",
)
reveal_option = click.option("--reveal", is_flag=True, help="Decrypt masked values. Needs the key.")
detach_option = click.option("--detach", is_flag=True, help="Leave the run to a worker, and return at once.")
input_option = click.option(
    "-i",
    "--input",
    "typed",
    multiple=True,
    type=PAIR,
    help="An input, read as its declared type.",
)
inputs_option = click.option(
    "--inputs", "inputs_file", type=FILE, metavar="FILE", help="Inputs from a JSON or YAML file."
)
