"""Retrying a group of failed runs on a server, which starts the runs and leaves the waiting to us."""

from __future__ import annotations

from collections.abc import Callable

from whyflow import Json, Run, reports


def retry_cause(
    ask: Callable[..., reports.CauseOutcome],
    follow: Callable[[str], Run],
    order: dict[str, Json],
    detach: bool,
    on_retry: Callable[[reports.Retried], None],
) -> reports.CauseOutcome:
    """One run first, and the others once it has got past the failure. `order` is what `ask` takes."""
    outcome = ask(**order, trial=None)
    if outcome["trial"] is None:
        return outcome
    trial = follow(outcome["trial"])
    first, *others = outcome["retries"]
    first["status"] = trial.status
    on_retry(first)
    if outcome["stopped"] is not None:
        outcome["stopped"] = _verdict(trial)
        if outcome["stopped"] == "trial_unfinished" or (outcome["stopped"] is None and outcome["untried"]):
            # The others get the version that was tried, whatever is edited or published meanwhile.
            version = str(trial.summary["version"]) if order["version"] else None
            rest = ask(**order | {"version": version, "consent": outcome["consent"]}, trial=trial.id)
            others = [each for each in rest["retries"] if each["run"] != trial.id]
            outcome = rest | {"retries": [first, *others]}
    for each in others:
        if not detach:
            each["status"] = follow(each["run"]).status
        on_retry(each)
    return outcome


def _verdict(trial: Run) -> reports.CauseStop | None:
    """Whether a trial that waits has got past the failure is for the server to say."""
    if trial.ended:
        return None if trial.status == "succeeded" else "trial_failed"
    return "interrupted" if trial.stall and trial.stall.reason == "stopped" else "trial_unfinished"
