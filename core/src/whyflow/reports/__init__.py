"""The shape of every report, as TypedDicts whose fields say who may see them.

Reports are plain JSON, so the types are loaded only when one is first used outside an annotation.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whyflow.reports.accounts import *  # noqa: F403
    from whyflow.reports.audit import *  # noqa: F403
    from whyflow.reports.backfills import *  # noqa: F403
    from whyflow.reports.backtests import *  # noqa: F403
    from whyflow.reports.causes import *  # noqa: F403
    from whyflow.reports.edits import *  # noqa: F403
    from whyflow.reports.events import *  # noqa: F403
    from whyflow.reports.links import *  # noqa: F403
    from whyflow.reports.operating import *  # noqa: F403
    from whyflow.reports.parts import *  # noqa: F403
    from whyflow.reports.projects import *  # noqa: F403
    from whyflow.reports.runs import *  # noqa: F403
    from whyflow.reports.sources import *  # noqa: F403
    from whyflow.reports.steps import *  # noqa: F403
    from whyflow.reports.troubles import *  # noqa: F403
    from whyflow.reports.undoing import *  # noqa: F403
    from whyflow.reports.workflows import *  # noqa: F403
else:

    def __getattr__(name):
        modules = (
            "parts",
            "links",
            "steps",
            "runs",
            "workflows",
            "operating",
            "troubles",
            "backtests",
            "projects",
            "causes",
            "audit",
            "accounts",
            "sources",
            "events",
            "backfills",
            "undoing",
            "edits",
        )
        for module in modules if name[:1].isupper() else ():
            if found := getattr(importlib.import_module(f"{__name__}.{module}"), name, None):
                return found
        raise AttributeError(f"There is no report {name}.")
