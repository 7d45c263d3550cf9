"""One attempt of a `bash` step: from the script's exit to an output or a failure."""

from __future__ import annotations

from pathlib import Path

import whyflow
from whyflow_bash.config import Bash
from whyflow_bash.exits import script_failed, went_on
from whyflow_bash.launch import encoded, launch
from whyflow_bash.parsing import parsed
from whyflow_bash.unset import find_unset, own_sources


def run(config: Bash, ctx: whyflow.Context) -> whyflow.Json:
    with ctx.artifact_folder() as artifacts:
        return _run(config, artifacts, ctx)


def _run(config: Bash, artifacts: Path, ctx: whyflow.Context) -> whyflow.Json:
    artifact, stdout = ctx.artifact(config.stdin), bytearray()
    stdin = artifact.chunks() if artifact else [encoded(ctx.with_paths(config.stdin), "stdin")]

    def collect(data: bytes) -> None:
        if len(stdout) <= ctx.max_size:
            stdout.extend(data)
        if len(stdout) > ctx.max_size:
            script.stop()

    with launch(config, artifacts, ctx) as script:
        code = script.wait(stdin, collect)
    if script.stopped:
        ctx.raise_if_stopped()
        raise _too_large(ctx, stopped=True)
    if code:
        raise script_failed(code, _readable(stdout, config, ctx), script.masked_stderr(), config, ctx)
    if script.stderr and _has_line_from(script.stderr, own_sources(ctx.step)):
        stderr = script.masked_stderr()
        if unset := find_unset(stderr, config, ctx.step, own_only=True):
            raise went_on(unset, stderr, config)
    if len(stdout) > ctx.max_size:
        raise _too_large(ctx, stopped=False)
    return parsed(whyflow.decode_text(bytes(stdout), config.encoding), config.parse, ctx)


def _readable(stdout: bytearray, config: Bash, ctx: whyflow.Context) -> str:
    """For a failure's card. What was cut at the limit may end in half a secret, which masking would miss."""
    return (
        whyflow.to_text(ctx.mask(stdout.decode(config.encoding, "replace")))
        if 0 < len(stdout) <= ctx.max_size
        else ""
    )


def _has_line_from(stderr: bytes, sources: tuple[str, ...]) -> bool:
    """Whether a line begins with one of these names and a colon. Far cheaper than masking."""
    return any(f"\n{source}:".encode() in b"\n" + stderr for source in sources)


def _too_large(ctx: whyflow.Context, *, stopped: bool) -> whyflow.Failure:
    message = f"The script printed more than {ctx.max_size:,} bytes on stdout, the limit for one value"
    return whyflow.Failure(
        "limit_exceeded",
        message + (", and was stopped." if stopped else "."),
        retry="never",
        fix="Write the data to a file in $WHYFLOW_ARTIFACTS, or send it to the log with >&2. "
        "limits.value_size in the settings raises the limit.",
        stopped=stopped,
        done=not stopped,
    )
