"""What is installed."""

from __future__ import annotations

import click

from whyflow import Engine
from whyflow_cli.display.screen import Screen
from whyflow_cli.options import (
    completing,
    definition_of,
    json_option,
    pass_engine,
    present,
    target_argument,
    workflow_named,
)
from whyflow_cli.views import catalog as views


@click.command()
@json_option
@pass_engine
def plugins(engine: Engine, as_json: bool) -> None:
    """List the plugins, and what each adds."""
    present(engine.plugins(), views.plugins, as_json)


@click.command()
@click.argument("name", metavar="[TYPE]", required=False, shell_complete=completing("node_types"))
@json_option
@pass_engine
def nodes(engine: Engine, name: str | None, as_json: bool) -> None:
    """List the node types, or one's fields."""
    found = engine.node_types(name)
    present(found, views.nodes if name is None else lambda each: views.node(each[0]), as_json)


@click.command()
@target_argument
@json_option
@pass_engine
def tools(engine: Engine, target: str, as_json: bool) -> None:
    """List the tools that a workflow can call."""
    workflow = definition_of(engine, workflow_named(engine, target))
    present(engine.tools(workflow), views.tools, as_json, f"No connection of {workflow.name} offers tools.")


@click.command()
@json_option
@pass_engine
def schema(engine: Engine, as_json: bool) -> None:
    """Print the JSON Schema of a workflow file, for editors."""
    Screen.out().json(engine.schema())
