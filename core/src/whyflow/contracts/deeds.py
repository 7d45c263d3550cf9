"""What is entered in the audit record."""

from __future__ import annotations

import attrs

from whyflow import structs
from whyflow.values import Json


@structs.frozen
class Deed:
    """Something that a person did. It is kept for good and as it is, so it must hold no secret.

    action: a name to filter by, in lower case with underscores. text: a sentence, such as "Revoked ci."
    project: by default that of the run or the workflow. Without one, only callers of all projects see it.
    by: by default whoever is acting.
    """

    action: str = attrs.field(validator=attrs.validators.matches_re(r"[a-z][a-z0-9_]{0,59}"))
    text: str
    workflow: str | None = attrs.field(default=None, kw_only=True)
    run: str | None = attrs.field(default=None, kw_only=True)
    project: str | None = attrs.field(default=None, kw_only=True)
    detail: dict[str, Json] = attrs.field(factory=dict, kw_only=True)
    by: str | None = attrs.field(default=None, kw_only=True)
