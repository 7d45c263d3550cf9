"""Who may see and do what, for any front end that serves several people.

It is an allow-list: a field that no report's type declares is withheld, and a deed that isn't listed is
refused. `import whyflow` doesn't load it.
"""

from whyflow.access.callers import ROLES, Caller
from whyflow.access.checks import Access
from whyflow.access.editing import Editing
from whyflow.access.lens import Lens
from whyflow.access.stand_ins import legible
from whyflow.engine import wire
from whyflow.engine.users import current_user
from whyflow.reports.rules import Admin, Open, ReportField, Role, Rule, RunId, Time, Value, fields_of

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
