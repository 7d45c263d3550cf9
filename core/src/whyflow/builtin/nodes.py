"""`set`, `fail`, `wait`, `workflow` and `tool`."""

from __future__ import annotations

import attrs

from whyflow import structs
from whyflow.contracts.checker import Checker
from whyflow.contracts.connectors import Tool
from whyflow.contracts.context import Context
from whyflow.contracts.fields import Duration, field
from whyflow.contracts.nodes import NodeType, Target
from whyflow.failures import Failure
from whyflow.times import parse_time
from whyflow.values import Json
from whyflow.words import suggestion
from whyflow.workflow.definition import Workflow


@structs.frozen
class Fail:
    """Fail the run with a message."""

    message: str = field(doc="What went wrong.")


def fail(config: Fail, ctx: Context) -> Json:
    raise Failure("step_failed", config.message, sent=False, retry="never")


@structs.frozen
class Pause:
    """Wait for a duration or until a time, holding no thread."""

    duration: Duration | None = field(None, doc="How long, such as 30s or 2d.")
    until: str | None = field(None, doc="An ISO 8601 time; UTC unless it has an offset.")

    def __attrs_post_init__(self) -> None:
        if (self.duration is None) == (self.until is None):
            raise ValueError("Give either a duration or `until`.")
        if self.until is not None:
            parse_time(self.until)


def wait(config: Pause, ctx: Context) -> None:
    ctx.sleep_until(
        "wait", ctx.now() + (config.duration or 0) if config.until is None else parse_time(config.until)
    )


@structs.frozen
class ChildWorkflow:
    """Run another workflow and give its output."""

    file: str | None = field(None, doc="A workflow file, relative to this one. The version holds it.")
    name: str | None = field(None, doc="A published workflow, whose live version runs.")
    inputs: dict[str, Json] = field(attrs.Factory(dict), doc="Its inputs.")


def run_child(config: ChildWorkflow, ctx: Context) -> Json:
    return ctx.run_child("child", config.inputs, file=config.file, name=config.name)


def check_child(written: Json, checker: Checker) -> None:
    if not isinstance(written, dict) or ("file" in written) == ("name" in written):
        checker.problem("config_invalid", "A child workflow needs either `file` or `name`, written out.")
    elif isinstance(file := written.get("file"), str) and checker.templates(file):
        hint = "Use a step with `if` for each file, or publish them and use `name`."
        checker.problem(
            "config_invalid",
            "`file` can't hold a template, since the version holds the file.",
            hint,
            ("file",),
        )
    elif isinstance(file, str) and (child := checker.hold_workflow(file, ("file",), inputs=("inputs",))):
        _check_inputs(written.get("inputs", {}), child, checker)


def _check_inputs(given: Json, child: Workflow, checker: Checker) -> None:
    if not isinstance(given, dict):
        return
    for name in given.keys() - child.inputs.keys():
        checker.problem(
            "unknown_input",
            f"{child.name} has no input {name}.",
            suggestion(name, child.inputs),
            ("inputs", name),
        )
    for name, declared in child.inputs.items():
        if name not in given and "default" not in declared.schema:
            checker.problem(
                "input_missing", f"{child.name} needs the input {name}.", "Add it under `inputs`."
            )


@structs.frozen
class CallTool:
    """Call a tool of a connection."""

    name: Tool = field(doc="CONNECTION.TOOL")
    args: dict[str, Json] = field(attrs.Factory(dict), doc="Its arguments.")


def check_call(written: Json, checker: Checker) -> None:
    if isinstance(name := written.get("name"), str):
        checker.check_arguments(name, ("args",))


NODE_TYPES = [
    NodeType(
        "set",
        Json,
        lambda value, ctx: value,
        effect="none",
        doc="Give any value, with its templates filled in.",
    ),
    NodeType("fail", Fail, fail, effect="none", main_field="message"),
    NodeType("wait", Pause, wait, effect="none", main_field="duration"),
    NodeType("workflow", ChildWorkflow, run_child, effect="none", main_field="file", check=check_child),
    NodeType(
        "tool",
        CallTool,
        lambda config, ctx: ctx.send_call(config.name, config.args),
        effect=lambda config: config.name.effect,
        retry=lambda config: config.name.retry,
        timeout=lambda config: config.name.timeout,
        target=lambda config: Target(config.name.connection, config.name.destination, config.name.sends_key),
        main_field="name",
        check=check_call,
    ),
]
