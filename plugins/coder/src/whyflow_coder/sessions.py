"""Greeting an agent, and getting into its session: the earlier one if it can, and otherwise a new one."""

from __future__ import annotations

from acp import AGENT_METHODS, PROTOCOL_VERSION, RequestError, schema

import whyflow
from whyflow import Failure
from whyflow_coder.config import AcpConnection
from whyflow_coder.errors import failure_of
from whyflow_coder.notebook import Notebook
from whyflow_coder.transcript import Transcript
from whyflow_coder.wire import Wire


def enter(
    wire: Wire,
    connection: AcpConnection,
    workspace: whyflow.Workspace,
    notebook: Notebook,
    transcript: Transcript,
    ctx: whyflow.Context,
) -> None:
    """The session is then in the notebook. It is `blank` until it has been told the whole task."""
    able = _greet(wire, connection)
    place = {"cwd": str(workspace.folder), "mcpServers": []}
    if session := notebook.sessions.get(connection.name):
        if obstacle := _resume(wire, able, session, place, notebook, ctx):
            transcript.announce(f"It starts over in a new session, with the files as they are. {obstacle}")
            session = None
        else:
            transcript.remark("It goes on in its earlier session.")
    if session is None:
        made = schema.NewSessionResponse.model_validate(wire.call(AGENT_METHODS["session_new"], place))
        session = notebook.sessions[connection.name] = {"id": made.session_id, "cost": 0, "blank": True}
        notebook.save()
    for option, value in connection.config.options.items():
        choice = {"sessionId": session["id"], "configId": option, "value": value}
        wire.call(AGENT_METHODS["session_set_config_option"], choice)


def _greet(wire: Wire, connection: AcpConnection) -> schema.AgentCapabilities:
    # It is offered no files and no terminal, so all that it does happens in the sandbox.
    hello = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}
    answer = schema.InitializeResponse.model_validate(wire.call(AGENT_METHODS["initialize"], hello))
    if answer.protocol_version != PROTOCOL_VERSION:
        message = f"The agent speaks version {answer.protocol_version} of the protocol."
        fix = f"Install a release of it that speaks version {PROTOCOL_VERSION}."
        raise Failure("coder_missing", message, fix=fix, retry="never")
    if method := connection.config.authenticate:
        wire.call(AGENT_METHODS["authenticate"], {"methodId": method})
    return answer.agent_capabilities or schema.AgentCapabilities()


def _resume(
    wire: Wire,
    able: schema.AgentCapabilities,
    session: whyflow.Json,
    place: whyflow.Json,
    notebook: Notebook,
    ctx: whyflow.Context,
) -> str | None:
    """Why it can't, if so."""
    resumes = able.session_capabilities is not None and able.session_capabilities.resume is not None
    if not (resumes or able.load_session):
        return "This agent can't resume one."
    if session.get("broken"):
        return "The agent broke off as it resumed the old one."
    try:
        wire.call(
            AGENT_METHODS["session_resume" if resumes else "session_load"],
            place | {"sessionId": session["id"]},
        )
    except RequestError as error:
        if (failure := failure_of(error, ctx)).code != "coder_failed":
            raise failure from None
        return failure.message
    except (ConnectionError, Failure):
        ctx.raise_if_stopped()
        session["broken"] = True
        notebook.save()
        raise
    if not resumes:
        wire.drop_late_history()
    return None
