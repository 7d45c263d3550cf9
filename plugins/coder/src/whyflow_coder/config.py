"""What a `coder` step and an `acp` connection may say, and the checks on that."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Literal, TypeAlias

import attrs

import whyflow
from whyflow import Failure, Json

ActionKind: TypeAlias = Literal[
    "read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other"
]

# Where Claude Code, Codex, Gemini CLI and OpenCode keep a login, from the home folder.
_LOGIN_FILES = (
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
    ".local/share/opencode/auth.json",
)
# JSON Schema ignores the keys that it doesn't know, so a bare mapping of fields would demand nothing.
_SHAPING = ("type", "properties", "required", "items", "enum", "const", "oneOf", "anyOf", "allOf", "$ref")


@attrs.frozen
class AcpConfig:
    """A coding agent that speaks the Agent Client Protocol on stdio."""

    command: str | list[str] = whyflow.field(doc="The program, or a list with its arguments.")
    args: list[str] = whyflow.field(attrs.Factory(list), doc="More arguments. No shell reads them.")
    env: dict[str, str] = whyflow.field(attrs.Factory(dict), doc="Its variables. It gets no others of yours.")
    read: list[str] = whyflow.field(attrs.Factory(list), doc="More files and folders that it needs to run.")
    home_files: dict[str, str] = whyflow.field(
        attrs.Factory(dict), doc="Texts to put in its home folder before each start, by path."
    )
    keys: dict[str, list[str]] = whyflow.field(
        attrs.Factory(dict), doc="A variable, and the keys that take turns in it.", credential=True
    )
    logins: list[str] = whyflow.field(attrs.Factory(list), doc="Home folders with logins that take turns.")
    login_files: list[str] = whyflow.field(
        attrs.Factory(lambda: list(_LOGIN_FILES)), doc="The files that make a login, from such a folder."
    )
    authenticate: str | None = whyflow.field(None, doc="The id of its way to sign in, if it needs telling.")
    options: dict[str, str] = whyflow.field(attrs.Factory(dict), doc="Session options, such as model.")
    idle_timeout: whyflow.Duration = whyflow.field(1800.0, doc="How long it may be silent; 30m by default.")

    def __attrs_post_init__(self) -> None:
        if not self.command:
            raise ValueError("command is empty.")
        if self.idle_timeout <= 0:
            raise ValueError("idle_timeout must be more than 0.")
        if not all(self.keys.values()):
            raise ValueError("A variable under keys has no key.")
        for path in map(PurePosixPath, (*self.home_files, *self.login_files)):
            if path.is_absolute() or ".." in path.parts or not path.parts:
                raise ValueError(f"{path} must name a file within the home folder.")


class AcpConnection(whyflow.Connection):
    """It starts nothing itself: each step runs the agent in a sandbox of its own.

    rests: until when each key and login rests, for the whole engine.
    """

    def __init__(
        self, rests: dict[str, float], config: AcpConfig, surroundings: whyflow.Surroundings
    ) -> None:
        self.rests, self.config, self.surroundings = rests, config, surroundings


@attrs.frozen
class Coder:
    """Let a coding agent work on a copy of a git repository, in the sandbox. It gives a patch."""

    prompt: str = whyflow.field(doc="The task.")
    connection: AcpConnection = whyflow.field(doc="A connection of type acp.", connection_types=("acp",))
    repository: str | None = whyflow.field(None, doc="The folder or address of the repository to copy.")
    ref: str | None = whyflow.field(None, doc="The branch, tag or commit to start from. By default, HEAD.")
    session_of: str | None = whyflow.field(
        None, doc="The step in whose session and workspace it goes on. Its own id means the last round."
    )
    output_schema: dict[str, Json] | None = whyflow.field(None, doc="A JSON Schema for the output's data.")
    # These are not optional in their types: a template that gives null must not loosen a safeguard.
    needs_approval: list[ActionKind] = whyflow.field(
        attrs.Factory(list), doc="The kinds of action that wait for a person, such as execute."
    )
    approvers: list[str] = whyflow.field(None, doc="Who may approve. By default, anyone.")
    expires: whyflow.Duration | None = whyflow.field(None, doc="How long an approval may wait.")
    budget_usd: float = whyflow.field(None, doc="Stop once the agent reports that this much is spent.")


def check_coder(written: Json, checker: whyflow.Checker) -> None:
    if isinstance(step := written.get("session_of"), str):
        checker.check_workspace_of(step, ("session_of",))
    known = {key: ... if "${{" in whyflow.to_text(value) else value for key, value in written.items()}
    for fault in faults(known):
        checker.problem(fault.code, fault.message, fault.fix, fault.field)


def faults(values: Mapping[str, Json]) -> Iterator[Failure]:
    if isinstance(prompt := values.get("prompt"), str) and not prompt.strip():
        yield _fault("prompt", "The prompt is empty.", "Say what the agent should do.")
    if not values.get("repository") and not values.get("session_of"):
        yield _fault("repository", "There is nothing to work on.", "Give repository or session_of.")
    if isinstance(budget := values.get("budget_usd"), int | float) and budget <= 0:
        yield _fault("budget_usd", "budget_usd must be more than 0.", "Raise it, or leave it out.")
    if values.get("approvers") == []:
        yield _fault("approvers", "Nobody could approve.", "Name someone, or leave approvers out.")
    if isinstance(schema := values.get("output_schema"), dict):
        example = "For example: {type: object, properties: {summary: {type: string}}}"
        if error := whyflow.schema_error(schema):
            yield _fault("output_schema", f"output_schema is not a valid JSON Schema: {error}", example)
        elif schema and schema.keys().isdisjoint(_SHAPING):
            yield _fault("output_schema", "output_schema names no type, so any answer would pass.", example)


def _fault(key: str, message: str, fix: str) -> Failure:
    return Failure("config_invalid", message, fix=fix, retry="never", field=(key,))
