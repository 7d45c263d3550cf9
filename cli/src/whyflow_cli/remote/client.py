"""The `Client` that asks a server.

A method that isn't written here is sent as it is, to the server's function of the same name. If it takes
`detach`, the server leaves the run to the workers, and it is followed from here.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import attrs

import whyflow
from whyflow import Json, Run, Workflow, reports
from whyflow.access import Caller, wire
from whyflow_cli.client import Client, open_engine
from whyflow_cli.remote import causes
from whyflow_cli.remote.addresses import Server, checked_token
from whyflow_cli.remote.files import Download, InputFiles
from whyflow_cli.remote.trusting import ties
from whyflow_cli.remote.watch import Pace, RemoteWatch

if TYPE_CHECKING:
    from whyflow_cli.remote.transport import Transport

# What is about this machine's files alone, and so needs neither the server nor a token.
LOCAL = frozenset({"load", "check", "schema"})
# The parameters that say how to follow a run, which the server doesn't do.
FOLLOWING = frozenset({"detach", "follow", "on_start"})


@attrs.frozen
class _Settings:
    grace: None = None  # No step runs here, so there is none to wait for.


class RemoteClient:
    """An engine on a server, within the role and projects of `WHYFLOW_TOKEN`."""

    settings = _Settings()

    def __init__(self, server: Callable[[], Server], *, legible: bool) -> None:
        """`legible` asks for words in place of what is withheld, which JSON has as null."""
        self._server = server
        self._legible = legible
        self._stack = contextlib.ExitStack()
        self._files = InputFiles(self._stack)
        self._outlines: dict[Workflow, dict[str, Json]] = {}
        self._stops = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @functools.cached_property
    def _local(self) -> Client:
        return self._stack.enter_context(open_engine())

    @functools.cached_property
    def _transport(self) -> Transport:
        from whyflow_cli.remote.transport import Transport

        server = self._server()
        token = checked_token(os.environ.get("WHYFLOW_TOKEN"), server, ties())
        transport = Transport(server.address, token, lambda: self._stops > 0, legible=self._legible)
        return self._stack.enter_context(contextlib.closing(transport))

    @functools.cached_property
    def caller(self) -> Caller:
        me = self._call("me")
        return Caller(me["name"], me["role"], me["projects"] and tuple(me["projects"]))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not inspect.isfunction(vars(Client).get(name)):
            raise AttributeError(name)
        return getattr(self._local, name) if name in LOCAL else functools.partial(self._forward, name)

    def _forward(self, name: str, /, *given: object, **options: object) -> Any:
        signature = inspect.signature(getattr(Client, name))
        _, *bound = signature.bind(self, *given, **options).arguments.items()
        arguments = dict(bound)
        how = {each: arguments.pop(each) for each in FOLLOWING if each in arguments}
        result = self._call(name, **arguments)
        if "detach" not in signature.parameters or not isinstance(result, Run):
            return result
        if on_start := how.get("on_start"):
            on_start(result.id)
        follows = how.get("follow", True) and not how.get("detach") and self.caller.holds("viewer")
        return self.follow(result.id) if follows else result

    def _call(self, name: str, /, **arguments: Any) -> Any:
        files = None
        if "inputs" in arguments:
            taken, pieces = self._files.taken_from(arguments["inputs"])
            arguments, files = arguments | taken, pieces if taken["files"] else None
        sent = {
            key: self._sent(each) if isinstance(each, Workflow) else each for key, each in arguments.items()
        }
        return self._transport.call(name, sent, files)

    def _sent(self, workflow: Workflow) -> Json:
        if outline := self._outlines.get(workflow):
            return outline["reference"]
        return {
            "path": workflow.path,
            "text": workflow.text,
            "target": workflow.within and workflow.within.target,
            "definition": wire.workflow_to_json(workflow),
        }

    # Workflows. Of a stored one, only its inputs come here.

    def workflow(self, name: str) -> Workflow:
        return self._outlined(self._call("workflow", name=name))

    def workflow_of(self, run: str, version: str | None) -> Workflow:
        return self._outlined(self._call("workflow_of", run=run, version=version))

    def _outlined(self, outline: dict[str, Json]) -> Workflow:
        self._outlines[workflow := wire.outline_from_json(outline)] = outline
        return workflow

    def read_inputs(
        self, workflow: Workflow, typed: Sequence[tuple[str, str]], file: str | None
    ) -> dict[str, Json]:
        inputs = self._local.read_inputs(workflow, typed, file)
        wire.check_files(workflow, inputs, self._outlines.get(workflow))
        return inputs

    def test(self, workflow: Workflow | str) -> list[reports.CaseReport]:
        return self._local.test(workflow) if self._is_file(workflow) else self._forward("test", workflow)

    def tools(self, workflow: Workflow) -> list[reports.ToolReport]:
        return self._local.tools(workflow) if self._is_file(workflow) else self._forward("tools", workflow)

    def _is_file(self, workflow: Workflow | str) -> bool:
        return isinstance(workflow, Workflow) and workflow not in self._outlines

    def publish_project(self, bundle: whyflow.ProjectBundle, note: str, **how: bool) -> reports.ProjectReport:
        """Only the files that the server lacks are sent."""
        hashes = [
            each for each in self._call("missing_files", outline=bundle.outline) if each in bundle.contents
        ]
        arguments = {"outline": bundle.outline, "hashes": hashes, "note": note, **how}
        report: reports.ProjectReport = self._transport.call(
            "publish_project", arguments, lambda: (bundle.contents[each] for each in hashes)
        )
        return report

    # Following

    def follow(self, run: str) -> Run:
        try:
            return self._follow(run)
        except whyflow.Refused as refused:
            if refused.code != "answer_lost":
                raise
            again: reports.Action = {"kind": "resume", "run": run}
            hint = "The run is stored there. To follow it again: {}"
            raise whyflow.Refused.advising(refused.message, hint, again, code=refused.code) from None

    def _follow(self, run: str) -> Run:
        pace = Pace()
        while not self._stops:
            found: Run = self._call("glance", run=run)
            if found.ended or found.stall is not None:
                return found
            run = found.id
            pace.wait()
        return wire.left(self._call("get", run=run))

    def stop(self) -> None:
        """The run goes on. A first stop waits for the answer that is under way, so that its run is named."""
        self._stops += 1
        if self._stops > 1:
            raise KeyboardInterrupt

    def watch(self, run: str) -> RemoteWatch:
        return RemoteWatch(self._call, self._call("get", run=run, whole=False).id)

    def retry_cause(
        self,
        cause: str,
        from_step: str | None,
        version: str | None,
        *,
        consent: str | None,
        detach: bool,
        on_retry: Callable[[reports.Retried], None],
    ) -> reports.CauseOutcome:
        order = {"cause": cause, "from_step": from_step, "version": version, "consent": consent}
        ask = functools.partial(self._call, "retry_cause")
        return causes.retry_cause(ask, self.follow, order, detach, on_retry)

    def open_artifact(self, run: str, step: str, name: str, item: Json, *, reveal: bool) -> whyflow.Artifact:
        which: Mapping[str, Json] = {"step": step, "name": name, "item": item, "reveal": reveal}
        found = self._call("open_artifact", run=run, **which)
        arguments = {"run": found.pop("run"), **which}
        return Download(**found, fetch=lambda: self._transport.download("artifact_bytes", arguments))
