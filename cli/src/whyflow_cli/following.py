"""The frame around a followed run: progress, questions, the closing card, the output and the exit code."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, NoReturn, TypeAlias

import click

from whyflow import Json, to_text
from whyflow_cli.client import Client, OnStart, caller_of
from whyflow_cli.display.lines import BLANK, View, command, dim, line
from whyflow_cli.display.screen import Screen
from whyflow_cli.options import Exit, present
from whyflow_cli.progress import Progress
from whyflow_cli.prompts import can_ask
from whyflow_cli.signals import stopping_on_signals
from whyflow_cli.views import cards
from whyflow_cli.views.words import done, next_steps, offers

if TYPE_CHECKING:
    from whyflow import Run, reports


Start: TypeAlias = "Callable[[OnStart | None], Run]"
Code: TypeAlias = "Callable[[Run], Exit]"

_MOST_STEPS = 40


class _Followed(NamedTuple):
    run: Run
    last_view: reports.ProgressReport | None


def follow_new(
    client: Client, start: Start, *, detach: bool, as_json: bool, reveal: bool = False
) -> NoReturn:
    """`start` makes a run and follows it, unless it is to be detached."""
    if detach:
        _leave(client, start(None), as_json)
    _see_through(client, _shown(client, lambda progress: start(progress.begin)), as_json, reveal=reveal)


def follow(
    client: Client,
    run: str,
    act: Callable[[], Run],
    *,
    detach: bool,
    as_json: bool,
    to_stop: bool = False,
    code: Code | None = None,
) -> NoReturn:
    """`act` does something to a run that exists, and follows it, unless it is to be detached.

    With `to_stop`, the command has done its job once the run has ended, in whatever way.
    `code` gives the exit code for the ended run, whose output is then not printed.
    """
    if (caller := caller_of(client)) and not caller.holds("viewer"):
        # An approver may decide, but not see the run.
        present({"id": act().id}, lambda _: done("Your decision is recorded."), as_json)
        _exit(Exit.DONE)
    if detach:
        _leave(client, act(), as_json)
    _see_through(client, _continued(client, run, act), as_json, to_stop, code=code)


def _continued(client: Client, run: str, act: Callable[[], Run]) -> _Followed:
    def watched(progress: Progress) -> Run:
        progress.begin(run, new=False)
        return act()

    return _shown(client, watched)


def _shown(client: Client, act: Callable[[Progress], Run]) -> _Followed:
    notices = [""]
    with (
        stopping_on_signals(client, notices.append),
        # What a plugin prints must not end up in the run's output.
        contextlib.redirect_stdout(sys.stderr),
        contextlib.closing(Progress(client, lambda: notices[-1])) as progress,
    ):
        run = act(progress)
    return _Followed(run, progress.last_view)


def _see_through(
    client: Client,
    followed: _Followed,
    as_json: bool,
    to_stop: bool = False,
    *,
    reveal: bool = False,
    code: Code | None = None,
) -> NoReturn:
    screen, asked, run = Screen.err(), False, followed.run
    while run.stall is not None and run.stall.reason == "needs_person" and can_ask(as_json):
        from whyflow_cli.in_place import decide_in_place

        screen.show([BLANK] if asked else _steps(client, followed, screen))
        asked = True
        if not decide_in_place(client, run):
            screen.show(next_steps(run.summary["actions"]))
            _exit(Exit.STALLED)
        followed = _continued(client, run.id, functools.partial(client.follow, run.id))
        run = followed.run
    screen.show([*_steps(client, followed, screen), *_ending(client, run)])
    if code is None or as_json:
        _print_result(client, run, as_json, reveal)
    if not run.ended:
        _exit(Exit.STALLED)
    if code is not None:
        _exit(code(run))
    _exit(Exit.DONE if to_stop or run.status == "succeeded" else Exit.FAILED)


def _print_result(client: Client, run: Run, as_json: bool, reveal: bool) -> None:
    screen, output = Screen.err(), run.output
    if as_json or (reveal and run.output_hidden):
        report = client.report(run.id, reveal=reveal)
        output = report["output"]
    if run.output_hidden and not reveal:
        told = "The output has hidden parts, shown as ***. For masked values, see: "
        screen.show([line(told, command("show", run.id, "--reveal"), lead="  ")])
    elif run.output_hidden and "***" in to_text(output):
        screen.show([line("Secrets in the output stay hidden, as ***.", lead="  ")])
    if as_json:
        Screen.out().json(report)
    elif output is not None:
        screen.show([BLANK] if screen.coloured and Screen.out().terminal else [])
        print_value(output)


def _steps(client: Client, followed: _Followed, screen: Screen) -> View:
    """The waterfall takes the place of the live view. Plain lines have already told it all."""
    if screen.coloured:
        from whyflow_cli.views.waterfall import live_rows, waterfall

        yield BLANK
        if followed.last_view is None:
            yield waterfall(client.report(followed.run.id), _MOST_STEPS)
        else:
            yield from live_rows(followed.last_view["steps"], _MOST_STEPS)
        yield BLANK


def _ending(client: Client, run: Run) -> View:
    """With what the run's own summary can't say about why following it ended."""
    stall, says_resume = run.stall, offers(run.summary, "resume")
    if (
        stall is not None
        and stall.reason == "no_worker"
        and not (says_resume or _fits_none(client, stall.run))
    ):
        # Its summary may still show a request whose decision no worker has taken in.
        yield cards.headline(run.summary)
        yield line(
            "What was asked of it is recorded, but no worker is running to take it further.", lead="  "
        )
        yield from next_steps([{"kind": "serve"}, {"kind": "resume", "run": run.id}])
        return
    yield from cards.outcome(run.summary)
    if stall is None:
        return
    if stall.run != run.id and not any(wait["run"] == stall.run for wait in run.waiting):
        yield from _obstacle(client.get(stall.run), stall.reason == "behind")
        yield line(command("resume", run.id), lead=dim("  Then: "))
    elif stall.reason == "stopped" and not says_resume:
        own = run.summary["driver"] == "command"
        fate = "To continue it: " if own else "It goes on without this command. To follow it again: "
        yield line(fate, command("resume", run.id), lead="  ")


def _fits_none(client: Client, run: str) -> bool:
    """Then its own summary says what kind of worker it needs."""
    return any("labels" in action for action in client.get(run).summary["actions"])


def _obstacle(other: Run, ahead: bool) -> View:
    relation = "It waits behind" if ahead else "It depends on"
    yield line(f"{relation} run {other.id}, which can't go on by itself:", lead="  ")
    yield BLANK
    yield from cards.outcome(other.summary)
    yield from next_steps([] if other.summary["actions"] else [{"kind": "resume", "run": other.id}])


def _leave(client: Client, run: Run, as_json: bool) -> NoReturn:
    """The id alone is on stdout, so that a script can keep it."""
    Screen.err().show(cards.outcome(run.summary))
    if as_json:
        Screen.out().json(client.report(run.id))
    elif not Screen.out().terminal:
        Screen.out().text(f"{run.id}\n")
    _exit(Exit.DONE)


def print_value(data: Json) -> None:
    """Text as it is, ending in a newline, and anything else as JSON."""
    screen = Screen.out()
    if isinstance(data, str):
        screen.text(data if data.endswith("\n") or not data else f"{data}\n")
    elif screen.coloured:
        from whyflow_cli.views.words import value

        screen.show([line(value(data), fit="keep")])
    else:
        screen.json(data)


def _exit(code: Exit) -> NoReturn:
    click.get_current_context().exit(code)
