"""The root command: finds subcommands, and turns whatever ends one into a message and an exit code."""

from __future__ import annotations

import contextlib
import importlib
import shlex
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import click

import whyflow
from whyflow_cli.display.screen import Screen, prepare_streams
from whyflow_cli.logs import logging_to_stderr
from whyflow_cli.options import Exit, looks_like_file
from whyflow_cli.where import add_options, refuse_remote

# By heading of the help, then by module. A command is the module's attribute of the same name.
_COMMANDS = {
    "Write": {"commands.authoring": "init check", "commands.testing": "test backtest"},
    "Run": {
        "commands.running": "run resume cancel kill",
        "commands.repairing": "retry rerun",
        "commands.backfilling": "backfill",
        "commands.undoing": "undo",
    },
    "Look": {
        "commands.looking": "runs show why timeline logs effects eval compare",
        "commands.calls": "calls call conversation",
        "commands.artifacts": "artifacts",
    },
    "Decide": {
        "commands.deciding": "pending approve reject answer resolve forget",
        "commands.events": "emit",
    },
    "Operate": {
        "commands.managing": "publish workflows versions diff delete prune",
        "commands.accounts": "account",
        "commands.auditing": "audit",
        "local.serve": "serve",
        "local.restored": "restored",
        "remote.trusting": "trust",
        "commands.serving": "status triggers enable disable",
    },
    "Extend": {
        "commands.catalog": "plugins nodes tools schema",
        "completion": "completion",
        "new_plugin": "new-plugin",
    },
}
_MODULES = {
    name: module for each in _COMMANDS.values() for module, names in each.items() for name in names.split()
}
# What other tools call them.
_ELSEWHERE = {
    **dict.fromkeys(("validate", "lint"), "check"),
    **dict.fromkeys(("list", "ls", "ps", "history"), "runs or workflows"),
    **dict.fromkeys(("start", "exec", "execute"), "run"),
    **dict.fromkeys(("describe", "inspect", "view", "get"), "show"),
    **dict.fromkeys(("ui", "web", "daemon", "worker"), "serve"),
    "stop": "cancel or kill",
    "deploy": "publish",
    "version": "--version, or versions",
}


class Root(click.Group):
    """A group that loads only the command in use, and asks plugins only for a name that it lacks."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_MODULES, *self._added(ctx, quiet=True)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return self._added(ctx).get(cmd_name)
        module = importlib.import_module(f"whyflow_cli.{_MODULES[cmd_name]}")
        found: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return add_options(found)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not (ctx.resilient_parsing or args[0] in _MODULES or args[0] in self._added(ctx)):
            ctx.fail(f"There is no command {args[0]}. {self._meant(ctx, args[0])}".strip())
        if args[0] not in _MODULES and not ctx.resilient_parsing and "--help" not in args:
            refuse_remote(args[0])
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`help COMMAND` and a leading `--json` mean what they do in other tools."""
        if args[:1] == ["help"]:
            args = [*args[1:], "--help"]
        elif args[:1] == ["--json"] and len(args) > 1:
            args = [*args[1:], "--json"]
        return super().parse_args(ctx, args)

    def _meant(self, ctx: click.Context, word: str) -> str:
        if looks_like_file(word):
            return f"To run it: whyflow run {shlex.quote(word)}"
        if word in _ELSEWHERE:
            return f"Did you mean {_ELSEWHERE[word]}?"
        return whyflow.suggestion(word, self.list_commands(ctx))

    def _added(self, ctx: click.Context, *, quiet: bool = False) -> dict[str, click.Command]:
        """With `quiet`, broken settings hide the plugins' commands rather than the whole help."""
        from whyflow_cli.local.hooks import plugin_commands

        if "whyflow.commands" not in ctx.meta:
            with contextlib.suppress(*([whyflow.Refused] if quiet else [])):
                ctx.meta["whyflow.commands"] = plugin_commands(ctx, _MODULES)
        added: dict[str, click.Command] = ctx.meta.get("whyflow.commands", {})
        return added

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups = {heading: " ".join(each.values()).split() for heading, each in _COMMANDS.items()}
        for heading, names in (groups | {"From plugins": list(self._added(ctx, quiet=True))}).items():
            found = [(name, self.get_command(ctx, name)) for name in names]
            if rows := [(f"{name:12}", each.get_short_help_str(62)) for name, each in found if each]:
                with formatter.section(heading):
                    formatter.write_dl(rows)

    def main(self, args: Sequence[str] | None = None, *rest: Any, **extra: Any) -> NoReturn:
        words = list(sys.argv[1:] if args is None else args)
        extra["standalone_mode"] = False
        prepare_streams()
        with logging_to_stderr():
            try:
                code: object = super().main(words, *rest, **extra)
            except click.exceptions.NoArgsIsHelpError as error:
                error.show()
                code = Exit.REFUSED
            except (click.Abort, KeyboardInterrupt):
                code = _refuse(whyflow.Refused("Interrupted.", code="interrupted"), words, Exit.INTERRUPTED)
            except (whyflow.Refused, click.ClickException, OSError) as error:
                refused = _as_refusal(error)
                code = _refuse(
                    refused, words, Exit.FAILED if refused.code == "tests_failed" else Exit.REFUSED
                )
        sys.exit(int(code) if isinstance(code, int) else 0)


def _as_refusal(error: whyflow.Refused | click.ClickException | OSError) -> whyflow.Refused:
    if isinstance(error, click.UsageError) and error.ctx is not None:
        hint = f"`{error.ctx.command_path} --help` says how to use it."
        return whyflow.Refused(error.format_message(), hint, code="usage")
    if isinstance(error, click.ClickException):
        return whyflow.Refused(error.format_message(), code="usage")
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return whyflow.Refused(f"{place}{error.strerror or error}.", code="os_error")
    return error


def _refuse(refused: whyflow.Refused, words: list[str], code: Exit) -> Exit:
    from whyflow_cli.views import problems

    with contextlib.suppress(OSError):
        Screen.err().show(problems.refusal(refused))
        # Looked for here, since a usage error comes before any option has been read.
        if "--json" in words:
            Screen.out().json(problems.refusal_json(refused))
    return code


def _print_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        from importlib.metadata import distributions

        found = (each.version for name in ("whyflow", "whyflow-cli") for each in distributions(name=name))
        click.echo(f"whyflow {next(found, 'of an unknown version')}")
        ctx.exit()


@click.group("whyflow", cls=Root, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version and exit.",
)
def main() -> None:
    """Run workflows that explain themselves, and do nothing twice by accident.

    RUN is a run's id, a unique prefix of one, `last` or `last:NAME`. --server and --target may also follow
    the command.
    """


add_options(main)
