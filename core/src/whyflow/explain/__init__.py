"""Turns a run's state, already redacted, into the JSON that every view of it shows.

Nothing here touches a clock, a file, a database or a plugin. Documents share values with the state, so
those must not be changed in place.
"""

from typing import TYPE_CHECKING

from whyflow import lazy

if TYPE_CHECKING:
    from whyflow.explain.amending import amend
    from whyflow.explain.briefs import read_summary
    from whyflow.explain.call_log import call_report, call_summary, calls
    from whyflow.explain.comparison import compare
    from whyflow.explain.definitions import describe_workflow, version_changes
    from whyflow.explain.facts import Facts
    from whyflow.explain.failure_catalog import explain_failure
    from whyflow.explain.inbox import pending
    from whyflow.explain.ledger import effects
    from whyflow.explain.live import progress
    from whyflow.explain.reports import report
    from whyflow.explain.steps import step_report
    from whyflow.explain.summaries import brief, summary
    from whyflow.explain.timelines import timeline
    from whyflow.explain.transcripts import conversation, logs
    from whyflow.explain.why_reports import why
else:
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {
            "amending": "amend",
            "briefs": "read_summary",
            "call_log": "call_report call_summary calls",
            "comparison": "compare",
            "definitions": "describe_workflow version_changes",
            "facts": "Facts",
            "failure_catalog": "explain_failure",
            "inbox": "pending",
            "ledger": "effects",
            "live": "progress",
            "reports": "report",
            "steps": "step_report",
            "summaries": "brief summary",
            "timelines": "timeline",
            "transcripts": "conversation logs",
            "why_reports": "why",
        },
    )

__all__ = [
    "Facts",
    "amend",
    "brief",
    "call_report",
    "call_summary",
    "calls",
    "compare",
    "conversation",
    "describe_workflow",
    "effects",
    "explain_failure",
    "logs",
    "pending",
    "progress",
    "read_summary",
    "report",
    "step_report",
    "summary",
    "timeline",
    "version_changes",
    "why",
]
