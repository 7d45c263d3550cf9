"""Gates: a process that has one does nothing until the engine opens it, and exits if the engine dies."""

from __future__ import annotations

import os

import attrs

from whyflow.contracts.processes import Program


class Gate:
    """A pipe. Both ends stay open here, so that opening it can't fail if the process has gone."""

    def __init__(self) -> None:
        self.far, self._near = os.pipe()
        self.variables = {"WHYFLOW_GATE": str(self.far)}

    def given_to(self, program: Program) -> Program:
        env = {**program.env, **self.variables}
        return attrs.evolve(program, env=env, pass_fds=(*program.pass_fds, self.far))

    def open(self) -> None:
        os.write(self._near, b"\n")

    def close(self) -> None:
        os.close(self._near)
        os.close(self.far)
