"""The tools that read runs. A docstring here is what the assistant is told of its tool."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Literal

import whyflow
from whyflow import Json

_MOST_RUNS = 50
_SAMPLE = 5
_LOG_TAIL = 4000
_RUN_LINE = (
    *("id", "workflow", "version", "mode", "status", "why"),
    *("needs_person", "created_at", "by", "on_behalf_of"),
)
_RUN = (*_RUN_LINE, "trigger", "fired_by", "origin", "parent", "retries", "child_runs", "inputs", "output")
# The same sentences and commands again, in the form that pages draw.
_FOR_PAGES = ("line_parts", "actions", "concerns")


def picked(report: Mapping[str, Json], names: tuple[str, ...]) -> dict[str, Json]:
    return {name: report[name] for name in names if report.get(name) not in (None, [])}


def lean(report: Mapping[str, Json]) -> dict[str, Json]:
    return picked(report, tuple(name for name in report if name not in _FOR_PAGES))


def run_line(summary: Mapping[str, Json]) -> dict[str, Json]:
    return picked(summary, _RUN_LINE)


class Reading:
    """Answers questions about runs, with what people see of them."""

    def __init__(self, engine: whyflow.Engine) -> None:
        self._engine = engine

    def tools(self) -> list[Callable[..., Json]]:
        return [
            self.list_runs,
            self.list_failures,
            self.explain_run,
            self.trace_value,
            self.compare_runs,
            self.plan_retry,
        ]

    def list_runs(
        self,
        workflow: str | None = None,
        status: str | None = None,
        since: str | None = None,
        before: str | None = None,
        limit: int = 20,
    ) -> Json:
        """List runs, newest first, each with one line on why it failed or what it waits for.

        status: such as failed, waiting, running, queued, interrupted, held, succeeded or cancelled.
        since: a duration such as 2h, or a time. before: `next` of the answer before. limit: 1 to 50.
        """
        if not 1 <= limit <= _MOST_RUNS:
            raise whyflow.Refused(f"The limit must be from 1 to {_MOST_RUNS}.", "Page on with `before`.")
        runs = self._engine.runs(
            workflow=workflow,
            statuses=[status] if status else [],
            since=self._moment(since),
            before=before,
            limit=limit + 1,
            whole=False,
        )
        following = runs[limit - 1]["id"] if len(runs) > limit else None
        return {"runs": [run_line(each) for each in runs[:limit]], "next": following}

    def list_failures(self, workflow: str | None = None, since: str | None = None) -> Json:
        """Find what is broken: the failed live runs that no retry has mended, grouped by cause.

        The largest group is first, with the ids of its latest runs for explain_run.
        since: a duration such as 2h, or a time.
        """
        groups = self._engine.runs_by_cause(workflow=workflow, since=self._moment(since))
        return [
            lean({**group, "runs": None, "latest_runs": group["runs"][::-1][:_SAMPLE]}) for group in groups
        ]

    def explain_run(self, run: str, step: str | None = None, item: int | str | None = None) -> Json:
        """Say why a run failed, waits or went as it did, with the likely fix, its input and its steps.

        With `step`: why that step ran, was skipped or failed, what it read, received and gave, and the end
        of its log. `item` is one item of a loop, from 0, or such as "3.1" in nested loops.
        """
        run = self._engine.get(run, whole=False).id
        why = lean(self._engine.why(run, step, item))
        if step is not None:
            log = "".join(each["text"] for each in self._engine.logs(run, step, item))
            tail = log if len(log) <= _LOG_TAIL else f"… {log[-_LOG_TAIL:]}"
            return {"why": why, "step": lean(self._engine.step_report(run, step, item)), "log": tail}
        report = self._engine.report(run)
        steps = [picked(each, ("id", "type", "status", "why")) for each in report["steps"]]
        return {"why": why, "run": picked(report, _RUN), "steps": steps}

    def trace_value(self, run: str, step: str, path: str, item: int | str | None = None) -> Json:
        """Follow a value that a step received back to the input, person, script, call or model that made it.

        path: its place in the step's settings, such as json.amount or args.rows[0].
        """
        return lean(self._engine.source(run, step, path, item))

    def compare_runs(self, a: str, b: str | None = None) -> Json:
        """Say where two runs went different ways, and what differs in their versions, inputs and outputs.

        By default `b` is the run that `a` retried, or else the one before it.
        """
        return lean({**self._engine.compare(a, b), "edges": None})

    def plan_retry(
        self, run: str, from_step: str | None = None, version: Literal["own", "live", "latest"] = "own"
    ) -> Json:
        """Say what a retry of an ended run would reuse, run and send again. It starts nothing.

        from_step: also run this step and what follows it again. version: the run's own, the published one,
        or `latest`, the file as it is saved now. A plan that `needs_consent` is for the user to start.
        """
        plan = self._engine.retry_plan(run, from_step, None if version == "own" else version)
        return lean({**plan, "consent": None})

    def _moment(self, text: str | None) -> float | None:
        if text is None:
            return None
        try:
            return self._engine.now() - whyflow.parse_duration(text)
        except ValueError:
            try:
                return whyflow.parse_time(text)
            except ValueError:
                raise whyflow.Refused("`since` is neither a duration, like 2h, nor a time.") from None
