"""Where a command is carried out: `--server` and `--target`, which every command takes."""

from __future__ import annotations

import os
from typing import NamedTuple

import click

import whyflow

_LOCAL = "local"


class Named(NamedTuple):
    """The addresses that `--server`, `WHYFLOW_SERVER` and the target give."""

    option: str | None
    variable: str | None
    of_target: str | None


def _keep(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
    if value == "":
        # As when a script's variable is unset. To go on would act on the wrong engine.
        raise click.BadParameter("it is empty.")
    if value is not None:
        ctx.meta[option.opts[0].removeprefix("--")] = value


def add_options(command: click.Command) -> click.Command:
    """To a command, and to those of a group. An option of its own with the same name stays."""
    taken = {name for each in command.params for name in each.opts}
    for flag, metavar, help in (
        ("--server", "URL", "The server to ask, with WHYFLOW_TOKEN, or `local`."),
        ("--target", "NAME", "A target of the project."),
    ):
        if flag not in taken:
            names = [flag, f"chosen_{flag[2:]}"]
            command.params.append(
                click.Option(names, metavar=metavar, help=help, expose_value=False, callback=_keep)
            )
    for each in command.commands.values() if isinstance(command, click.Group) else ():
        add_options(each)
    return command


def named_server() -> Named | None:
    """None if the command is for this machine's own engine."""
    ctx = click.get_current_context(silent=True)
    option, variable = ctx.meta.get("server") if ctx else None, os.environ.get("WHYFLOW_SERVER")
    if (option or variable) == _LOCAL:
        return None
    named = Named(option, variable, None if option or ctx is None else _server_of_target(ctx))
    return named if any(named) else None


def target_of(ctx: click.Context) -> str | None:
    return ctx.meta.get("target") or os.environ.get("WHYFLOW_TARGET") or None


def _server_of_target(ctx: click.Context) -> str | None:
    """In the project of the first file or folder that the command names, or else in the current one."""
    # `check` needs no server, and reports the faults of the project's file in its own way.
    if (target := target_of(ctx)) is None or ctx.command.name == "check":
        return None
    words = [ctx.params.get("target") or "", *ctx.params.get("targets", ())]
    place = next(filter(os.path.exists, words), ".")
    if "target" not in ctx.meta and whyflow.find_project(place) is None:
        return None
    project = whyflow.find_project(place, target)
    return project.server if project else None


def prints_json() -> bool:
    ctx = click.get_current_context(silent=True)
    return ctx is not None and bool(ctx.params.get("as_json"))


def refuse_remote(command: str, *, by_variable: bool = True) -> None:
    """For a command that needs the engine itself. Without `by_variable`, only `--server` counts."""
    if (named := named_server()) and (by_variable or named.option):
        raise whyflow.Refused(
            f"`whyflow {command}` only works on the server's own machine.",
            f"Run it there. For this machine, write: whyflow --server local {command}",
            code="not_on_server",
        )
