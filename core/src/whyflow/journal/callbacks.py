"""The keys that steps have of their own, for events that come to their callback addresses."""

from __future__ import annotations

from whyflow.journal.state import RunState
from whyflow.journal.units import Unit


def own_key(state: RunState, unit: Unit) -> str:
    return f"callback:{state.id}:{unit.slot()}"
