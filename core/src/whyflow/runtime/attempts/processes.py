"""An attempt's processes: whether they are sandboxed, and what to tell of that when it fails."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from whyflow.contracts.context import Context
from whyflow.contracts.processes import Process, Program
from whyflow.failures import Failure
from whyflow.processes import starting
from whyflow.processes.gates import Gate
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.attempts.files import Files
from whyflow.workflow.definition import Sandbox, Workflow

if TYPE_CHECKING:
    from whyflow.processes.sandbox.launch import SandboxLaunch


class Processes:
    """What serves the context's `start_process`."""

    def __init__(self, attempt: Attempt, files: Files) -> None:
        self._attempt, self._files = attempt, files
        self._last: SandboxLaunch | None = None

    def start(self, program: Program, ctx: Context) -> Process:
        node, writer = self._attempt.node, self._attempt.writer
        if not node.starts_processes:
            raise RuntimeError(f"The node type {node.name} needs starts_processes=True to start a process.")
        program, early = in_project(program, writer.state.workflow), self._attempt.early
        if early and (process := early.take(program, self._attempt, ctx)):
            return process
        if not program.gated:
            return self._start(program, ctx)
        with contextlib.closing(Gate()) as gate:
            process = self._start(gate.given_to(program), ctx)
            gate.open()
        return process

    def _start(self, program: Program, ctx: Context) -> Process:
        state, kept = self._attempt.writer.state, self._attempt.writer.host.kept_processes
        copy = read_only_copy(state.workflow)
        if program.workspace is not None:
            program = _within(program, program.workspace.folder)
        if program.sandbox is None and not ctx.sandboxed:
            return starting.start(program, ctx, kept, lambda: state.ended is not None, copy)
        self._last = self._launch(program, ctx, copy)
        return starting.start_sandboxed(self._last, ctx)

    def _launch(self, program: Program, ctx: Context, copy: Path | None) -> SandboxLaunch:
        from whyflow.processes.environment import attempt_variables
        from whyflow.processes.sandbox.launch import SandboxLaunch, Setting

        writer, asked = self._attempt.writer, self._attempt.unit.step.sandbox or Sandbox()
        own, temporary = self._files.folders(), self._files.temporary()
        setting = Setting(
            asked, ctx.folder, writer.host.home, ctx.account, temporary, own, ctx.data_folder, copy
        )
        return SandboxLaunch(program, setting, attempt_variables(ctx))

    def advise(self, failure: Failure) -> None:
        """If the failure's words point at the sandbox, have its fix say what to allow."""
        if self._last is not None and not failure.stopped and not failure.code.startswith("sandbox_"):
            from whyflow.processes.sandbox.advice import advice

            failure.fix = advice(self._last, f"{failure.detail}\n{failure.message}") or failure.fix


def in_project(program: Program, workflow: Workflow) -> Program:
    if not workflow.within:
        return program
    return attrs.evolve(program, env={"WHYFLOW_DATA": str(workflow.data_folder), **program.env})


def read_only_copy(workflow: Workflow) -> Path | None:
    return workflow.root if workflow.holds_files else None


def _within(program: Program, folder: Path) -> Program:
    needs = attrs.evolve(program.needs, write=(*program.needs.write, str(folder)))
    sandbox = program.sandbox or Sandbox()
    return attrs.evolve(program, cwd=str(folder / program.cwd), sandbox=sandbox, needs=needs)
