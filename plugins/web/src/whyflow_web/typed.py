"""What the forms of the pages send: texts as they were typed, which are read as `-i` reads them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import whyflow
from whyflow import Json


def typed_inputs(
    workflow: whyflow.Workflow, typed: Mapping[str, Json], reset: Sequence[str] = ()
) -> dict[str, Json]:
    """`reset` names inputs that get their defaults. A text never names a file of the server's here."""
    schemas = {name: each.schema for name, each in workflow.inputs.items()}
    if required := [name for name in reset if "default" not in schemas.get(name, {})]:
        raise whyflow.Invalid(
            [whyflow.Problem("input_missing", f"The input {name[:100]} is required.") for name in required]
        )
    defaults = {name: schemas[name]["default"] for name in reset}
    return defaults | {
        name: whyflow.read_typed_value(schemas.get(name), each) for name, each in typed.items()
    }


def typed_answer(schema: Json, typed: Json) -> Json:
    """A question without a schema takes text."""
    return whyflow.read_typed_value(schema or {"type": "string"}, typed)
