"""What plugins declare about names: their failure codes, and keys that people write by mistake."""

from __future__ import annotations

from typing import Literal, get_args

import attrs

from whyflow import structs
from whyflow.failures import Trait

Unknown = Literal["node type", "connection type", "trigger", "workflow key", "setting", "database"]


@attrs.frozen
class FailureCode:
    """A failure code with its trait. Whichever it is, a retry is offered on the same version.

    refusal: a person said no, and the run ends as `rejected`. outside: the fault is not in the workflow's
    file. passing: it may well go away by itself.
    """

    code: str
    trait: Trait = attrs.field(validator=attrs.validators.in_(get_args(Trait)))


@structs.frozen
class Hint:
    """Advice for someone who writes a name that nothing installed defines.

    plugin: the one that would define it. Its settings are then let pass, since machines may share a file.
    """

    kind: Unknown
    name: str
    text: str
    plugin: str | None = None
