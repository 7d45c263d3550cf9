"""Judges a trace. It knows the scenario, the world and the people, and shares no code with whyflow."""

from tests.simulator.oracle import (
    accounts,
    backfills,
    bundles,
    coders,
    doubts,
    endings,
    events,
    files,
    gates,
    keys,
    messages,
    plans,
    sharing,
    stops,
    undos,
    writes,
)
from tests.simulator.oracle.history import History

# Each check takes a History and yields a name and a sentence for each violation.
_PARTS = (
    gates,
    writes,
    plans,
    doubts,
    keys,
    undos,
    stops,
    files,
    messages,
    events,
    sharing,
    accounts,
    coders,
    backfills,
    bundles,
    endings,
)
CHECKS = [check for part in _PARTS for check in part.CHECKS]


def judge(scenario, trace):
    history = History(scenario, trace)
    return [violation for check in CHECKS for violation in check(history)]
