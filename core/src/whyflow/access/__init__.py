"""Who may see and do what, for any front end that serves several people.

It is an allow-list: a field that no report's type declares is withheld, and a deed that isn't listed is
refused. `import whyflow` doesn't load it.
"""

from typing import TYPE_CHECKING

from whyflow import lazy

if TYPE_CHECKING:
    from whyflow.access.callers import ROLES, Caller
    from whyflow.access.checks import Access
    from whyflow.access.editing import Editing
    from whyflow.access.lens import Lens
    from whyflow.access.stand_ins import legible
    from whyflow.engine import wire
    from whyflow.engine.users import current_user
    from whyflow.reports.rules import Admin, Open, ReportField, Role, Rule, RunId, Time, Value, fields_of
else:
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {
            "engine": "wire",
            "access.callers": "ROLES Caller",
            "access.checks": "Access",
            "access.editing": "Editing",
            "access.lens": "Lens",
            "access.stand_ins": "legible",
            "engine.users": "current_user",
            "reports.rules": "Admin Open ReportField Role Rule RunId Time Value fields_of",
        },
        "whyflow",
    )

__all__ = [
    "ROLES",
    "Access",
    "Admin",
    "Caller",
    "Editing",
    "Lens",
    "Open",
    "ReportField",
    "Role",
    "Rule",
    "RunId",
    "Time",
    "Value",
    "current_user",
    "fields_of",
    "legible",
    "wire",
]
