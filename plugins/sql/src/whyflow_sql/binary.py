"""Bytes, which JSON spells `{base64: ...}`, and artifacts as parameters."""

from __future__ import annotations

import base64

import whyflow
from whyflow_sql.statements import Statement, params_invalid

_ARTIFACT_KEYS = {"name", "size", "type", "hash"}


def spelled(data: bytes | bytearray | memoryview) -> whyflow.Json:
    return {"base64": base64.b64encode(data).decode()}


def is_bytes(value: whyflow.Json) -> bool:
    return isinstance(value, dict) and list(value) == ["base64"] and isinstance(value["base64"], str)


def decoded(value: whyflow.Json) -> bytes:
    try:
        return base64.b64decode("".join(value["base64"].split()), validate=True)
    except ValueError:
        message = "A value in params is {base64: ...}, and its text is not base64."
        raise params_invalid(message, "Encode it where it comes from.") from None


def with_bytes(statements: list[Statement], params: whyflow.Json, ctx: whyflow.Context) -> list[whyflow.Json]:
    """The sets of values that the statements use, with bytes in the place of whatever stands for them."""
    names = dict.fromkeys(name for each in statements for name in each.names)
    sets = params if isinstance(params, list) else [params]
    return [{name: _value(name, given[name], ctx) for name in names} for given in sets]


def _value(name: str, value: whyflow.Json, ctx: whyflow.Context) -> whyflow.Json:
    if not isinstance(value, dict | list):
        return value
    if is_bytes(value):
        return decoded(value)
    if (artifact := ctx.artifact(value)) is not None:
        if artifact.size > ctx.max_size:
            message = f":{name} is larger than {whyflow.size_text(ctx.max_size)}, the limit for one value."
            fix = "limits.value_size in the settings raises the limit."
            raise whyflow.Failure("limit_exceeded", message, sent=False, retry="never", fix=fix)
        return b"".join(artifact.chunks())
    if _describes_a_file(value):
        fix = "Give each artifact a :name of its own, and take it from the step that kept it, or an input."
        raise params_invalid(f":{name} would store an artifact's description, and not its bytes.", fix)
    return value


def _describes_a_file(value: whyflow.Json) -> bool:
    if isinstance(value, dict):
        return value.keys() == _ARTIFACT_KEYS or any(map(_describes_a_file, value.values()))
    return isinstance(value, list) and any(map(_describes_a_file, value))
