"""A schedule with a few past days and a few times still to come, and the people who backfill it."""

import time

import attrs

import whyflow
from tests.simulator.scheduler import START

_DAY = 86400
_PAST = [(START // _DAY - back) * _DAY for back in (4, 3, 2, 1)]
_TODAY = [START + seconds for seconds in (1, 4, 9)]
# By their place in this list, the first and the last day of a backfill.
_DAYS = [time.strftime("%Y-%m-%d", time.gmtime(moment)) for moment in (*_PAST, START)]
_SPANS = ((2, 3), (1, 3), (2, 3), (3, 3), (3, 4), (4, 4), (0, 2))


def _text(moment):
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(moment))


def keys_of(workflow):
    """What its schedule adds to a workflow's file. The 11th and the 12th have another order than the rest."""
    is_other = " || ".join(f"contains(event.scheduled_for, '{day}')" for day in _DAYS[1:3])
    trigger = {"beat": True, "inputs": {"order": f"${{{{ ({is_other}) && 'B' || 'A' }}}}"}}
    trigger |= {"key": "${{ event.scheduled_for }}"} if "schedule_key" in workflow else {}
    output = {"run": "${{ run.id }}", "after": "${{ run.last_success != null }}"}
    return {"triggers": [trigger]} | ({"output": output} if "reads_last_success" in workflow else {})


@attrs.frozen
class Beat:
    """The schedule needs no settings."""

    beat: bool


class Calendar:
    """The kind of trigger, as a plugin. It also notes what the oracle must know of scheduled runs."""

    def __init__(self, simulation):
        self._simulation = simulation
        self.is_used = "schedule" in simulation.scenario["workflows"]["main"]
        self.unfired = list(_TODAY)

    @whyflow.hookimpl
    def whyflow_triggers(self):
        def times(_, after):
            return (moment for moment in (*_PAST, *_TODAY) if moment > after)

        return [whyflow.Trigger("beat", Beat, times=times)]

    def facts_of(self, created):
        """More for the note of a run's birth."""
        if not self.is_used:
            return {}
        last = created.get("last_success")
        moment = created.get("scheduled_for")
        return {"scheduled_for": moment and _text(moment), "last_success": last and last["output"]["run"]}

    def landed(self, run, events):
        for event in events if self.is_used else ():
            if event["type"] == "run_admitted":
                self._simulation.note("began", run=run)
            elif event["type"] == "run_ended":
                self._simulation.note("ended", run=run, status=event["status"])


class Backfilling:
    """A `Person`'s acts on a workflow with a schedule."""

    def fire(self):
        """Do as the scheduler does at the next of today's times."""
        unfired = self._simulation.calendar.unfired
        # Another may take the last time while the bindings are read.
        if not (unfired and (bindings := self._engine.bindings("main", ["beat"])) and unfired):
            self.run()
            return
        moment = unfired.pop(0)
        self._scheduler.wait(seconds=max(0, moment - self._scheduler.now))
        event = {"scheduled_for": _text(moment)}
        self._do("fire", lambda: self._engine.fire(bindings[0], event, scheduled_for=moment))

    def backfill(self):
        span = [_DAYS[each] for each in self._pick(_SPANS)]
        options = {
            "parallel": (1, 1, 2)[self._choice % 3],
            "newest_first": self._choice % 5 == 4,
            "again": self._choice % 4 == 3,
        }
        whole = self._engine.backfill_plan("main", *span, **options)
        reruns = self._reruns_for(whole)
        if self._engine.backfill_plan("main", *span, **options) != whole:
            return
        consent, given = self._consent(whole)
        # Following several runs at once takes real threads.
        manner = self._manner | ({"detach": True} if options["parallel"] > 1 else {})
        self._do(
            "backfill",
            lambda: self._engine.backfill("main", *span, **options, consent=given, **manner),
            consent=consent if given else "none",
            reruns=reruns,
            warned=[each["scheduled_for"] for each in whole["times"] if each["starts"] and whole["reasons"]],
            **options,
        )

    def _reruns_for(self, plan):
        """By time, the writes that a backfill's plan has in words: those of a rerun of its latest run."""
        runs = self._engine.runs(workflow="main", mode="live", limit=1000, whole=False)
        latest = {run["scheduled_for"]: run["id"] for run in reversed(runs)}
        options = {"test": False, "inputs": {"amount": 10}, "version": "live"}
        times = (each["scheduled_for"] for each in plan["times"] if each["starts"])
        return {each: self._plan("rerun", latest[each], options) for each in times if each in latest}
