"""The command that lists and saves a run's artifacts."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import click

import whyflow
from whyflow_cli.client import Client
from whyflow_cli.display.screen import Screen
from whyflow_cli.options import (
    item_option,
    json_option,
    pass_client,
    present,
    reveal_option,
    run_argument,
    say,
    step_argument,
)
from whyflow_cli.views.artifacts import listing


@click.command()
@run_argument
@step_argument
@click.argument("name", required=False)
@item_option
@click.option(
    "-o",
    "--output",
    metavar="PATH",
    type=click.Path(),
    help="The file or folder to save it to, or - for stdout.",
)
@reveal_option
@json_option
@pass_client
def artifacts(
    client: Client,
    run: str,
    step: str | None,
    name: str | None,
    item: int | str | None,
    output: str | None,
    reveal: bool,
    as_json: bool,
) -> None:
    """List a run's artifacts, or save one.

    For the file of an input, STEP is inputs.NAME.
    """
    if output is None:
        found = [
            each for each in client.artifacts(run, step, item, reveal=reveal) if name in (None, each["name"])
        ]
        if name is not None and step is not None and not found:
            client.open_artifact(run, step, name, item, reveal=reveal)  # Its refusal says what there is.
        masked = "" if reveal else " Any that are masked are listed only with --reveal."
        present(found, listing, as_json, f"There are no artifacts.{masked}")
        if name is not None and not as_json:
            say("To save it, add `-o PATH`.")
        return
    if step is None or name is None:
        raise click.UsageError("To save an artifact, give its STEP and NAME.")
    artifact = client.open_artifact(run, step, name, item, reveal=reveal)
    if output == "-":
        sys.stdout.buffer.writelines(artifact.chunks())
        sys.stdout.buffer.flush()
        return
    path = Path(output).expanduser()
    path = path / Path(artifact.name).name if path.is_dir() or output.endswith("/") else path
    try:
        _save(artifact, path)
    except OSError as error:
        raise whyflow.Refused(f"{path} can't be written: {error.strerror}.") from None
    if as_json:
        Screen.out().json({"path": str(path.absolute()), "size": artifact.size})
    else:
        say(f"Saved {whyflow.size_text(artifact.size)} to {path}.")


def _save(artifact: whyflow.Artifact, path: Path) -> None:
    """A file gets its name only once it is whole. A pipe or a device is written to, not replaced."""
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            file.writelines(artifact.chunks())
        return
    path = path.resolve()
    draft = path.with_name(f".whyflow-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.writelines(artifact.chunks())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
