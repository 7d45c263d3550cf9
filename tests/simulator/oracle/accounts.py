"""A disabled account starts nothing."""

from tests.simulator.oracle.history import NEVER


def _disabled_spans(history):
    """From when a person was told that it is disabled, until it was next enabled."""
    for at, entry in enumerate(history.trace):
        act = history.acts[entry["act"]] if entry["type"] == "accepted" else None
        if act and act.kind == "disable_account" and act.landed < at:
            enablings = [each.landed for each in history.landed("enable_account") if each.landed > act.landed]
            yield at, min(enablings, default=NEVER)


def nothing_starts_while_disabled(history):
    """A run may have one commit on its way. An agent's call belongs to a step that is under way."""
    for since, until in _disabled_spans(history):
        for run in history.runs.values():
            if run.act and since < run.act.at and run.at < until:
                yield "started_while_disabled", f"Run {run.id} was started after #{since}."
            own = [each for each in history.writes if each.run is run and not each.operation]
            moments = {history.trace[each.at]["time"] for each in own if since < each.at < until}
            if len(moments) > 1:
                yield "went_on_while_disabled", f"Run {run.id} began {len(moments)} steps after #{since}."


CHECKS = (nothing_starts_while_disabled,)
