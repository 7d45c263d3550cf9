"""Retries and reruns, and the plans that come before them."""

from __future__ import annotations

from collections.abc import Mapping

from whyflow.engine.base import Run
from whyflow.engine.running import OnStart, Running
from whyflow.values import Json
from whyflow.workflow.definition import Workflow


class Repairing(Running):
    """`version` is a number (or its digits), "live", or "latest", which reads the file again."""

    def retry_plan(
        self, run: str, from_step: str | None = None, version: int | str | None = None
    ) -> dict[str, Json]:
        """What `retry` would do, or the same refusal. Nothing is stored.

        `{kind: "retry"|"rerun", run, workflow, version (null: a changed file, not saved yet), mode, from_step,
        reused: [step], runs: [step], resends: [step], items: {step: {reused, total}},
        writes: [{step, item, run, entry, connector, state, text}] (the first 100), write_count,
        needs_consent, reasons: [why it asks], lines: [the whole plan in sentences, reasons included]}`
        """
        raise NotImplementedError

    def retry(
        self,
        run: str,
        from_step: str | None = None,
        version: int | str | None = None,
        *,
        consent: bool = False,
        by: str | None = None,
        detach: bool = False,
        follow: bool = True,
        trigger: str = "manual",
        on_start: OnStart | None = None,
    ) -> Run:
        """Start a run that reuses this one's results. Raises `Refused` with the code `needs_consent`."""
        raise NotImplementedError

    def rerun_plan(
        self,
        run: str,
        inputs: Mapping[str, Json] | None = None,
        test: bool | None = None,
        version: int | str | None = None,
    ) -> dict[str, Json]:
        """What `rerun` would do, in the form of `retry_plan`."""
        raise NotImplementedError

    def rerun(
        self,
        run: str,
        inputs: Mapping[str, Json] | None = None,
        test: bool | None = None,
        version: int | str | None = None,
        *,
        consent: bool = False,
        by: str | None = None,
        detach: bool = False,
        follow: bool = True,
        trigger: str = "manual",
        on_start: OnStart | None = None,
    ) -> Run:
        """Start a run like this one. `inputs` overlay its own; `test` of None keeps its mode."""
        raise NotImplementedError

    def workflow_of(self, run: str, version: int | str | None = None) -> Workflow:
        """The workflow that a retry or rerun would run, for `read_inputs`."""
        raise NotImplementedError
