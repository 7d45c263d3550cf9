"""What people do, through the public API. Each first looks, may linger, and then acts on what they saw."""

import contextlib

import whyflow
from tests.simulator import files
from tests.simulator.bundles import Publishing
from tests.simulator.groups import item_of
from tests.simulator.schedules import Backfilling

NAMES = ("ada", "bob", "cy", "di", "eve")

_SHOWN = ("kind", "reason", "run", "step", "item", "entry", "key", "doubt", "request", "other_run", "details")
_PLANNED = ("kind", "run", "mode", "reused", "runs", "writes", "failed_writes", "undoing", "consent", "lines")


class Memory:
    """Pages that people have left open."""

    def __init__(self):
        self.doubts = []
        self.plans = []
        self.editions = 0


class Person(Backfilling, Publishing):
    """Carries out one move. Each public method without arguments is an act of the generator."""

    def __init__(self, simulation, engine, move):
        self._simulation = simulation
        self._scheduler = simulation.scheduler
        self._memory = simulation.memory
        self._engine = engine
        self._move = move
        self._choice = move.get("choice", 0)
        self._manner = {"by": move.get("by", "someone"), "detach": not move.get("follow")}

    def _pick(self, options):
        return options[self._move.get("pick", 0) % len(options)] if options else None

    def _choose(self, *options):
        return options[self._choice % len(options)]

    def _some_run(self, *preferences):
        runs = self._engine.runs(limit=8, whole=False)
        wanted = ([run for run in runs if prefer(run)] for prefer in preferences)
        return self._pick(next(filter(None, wanted), []))

    def _do(self, kind, call, **facts):
        self._scheduler.wait(seconds=self._move.get("linger", 0))
        simulation, task = self._simulation, self._scheduler.current
        mid_write = any(process.writing for process in simulation.processes if process.alive)
        facts = {"by": self._manner["by"]} | facts
        task.act = simulation.note("act", kind=kind, mid_write=mid_write, **facts)
        task.slowness = self._move.get("slow", 0)
        try:
            result = call()
        except whyflow.Refused as refusal:
            self._scheduler.check_alive()
            simulation.note("refused", act=task.act, code=refusal.code)
        else:
            self._scheduler.check_alive()
            simulation.note("accepted", act=task.act, run=getattr(result, "id", None))
        finally:
            task.act, task.slowness = None, 0

    def run(self):
        inputs = {"order": self._choose("A", "A", "B"), "amount": self._choose(10, 10, 10, 900)}
        key = self._choose(None, None, None, "once", "once")
        start = self._engine.run
        self._do("run", lambda: start("main", inputs, key=key, **self._manner), inputs=inputs, key=key)

    # Deciding

    def attend(self):
        """Deal with something that is pending. With nothing pending, repair what has failed."""
        if row := self._pick(self.pending()):
            self.decide(row)
        else:
            self.retry()

    def attend_again(self):
        """Answer a doubt from a page that was opened long ago."""
        if row := self._pick(self._memory.doubts[::-1]):
            self._resolve(row, self._choose("resend", "resend", "done", "fail"))

    def pending(self):
        since = len(self._simulation.trace)
        rows = [
            {key: row.get(key) for key in _SHOWN} | {"item": item_of(row["item_path"])}
            for row in self._engine.pending()
        ]
        return [row | {"since": since, "seen": len(self._simulation.trace)} for row in rows]

    def decide(self, row):
        if row["kind"] == "approval":
            verdict = self._choose("approve", "approve", "approve", "reject")
            call = getattr(self._engine, verdict)
            self._do(verdict, lambda: call(row["run"], request=row["request"], **self._manner), shown=row)
        elif row["kind"] == "held":
            self._attend_held(row["run"])
        elif row["kind"] == "interrupted":
            self._do("resume", lambda: self._engine.resume(row["run"], **self._manner), run=row["run"])
        elif row["kind"] == "undo":
            word = self._choose({}, {}, {"done": ["all"]}, {"leave": ["all"]})
            with contextlib.suppress(whyflow.Refused):
                self._undo(row["run"], {"pending": True} | word)
        elif ".undo" in (row["step"] or "") and row["reason"] != "key":
            arrived = self._simulation.world.sagas.has_arrived(row["run"], row["key"])
            self._resolve(row, "done" if arrived else "fail")
        elif row["reason"] != "key":
            self._memory.doubts.append(row)
            self._resolve(row, self._choose("done", "resend", "fail", "resend", "done"))

    def follow_link(self):
        """Decide by a link that came lately, or long ago."""
        if not (link := self._pick(self._simulation.mail.links[::-1])):
            self.attend()
            return
        token, name, place = link
        kind, verdict = self._choose(*[("approve", "approved")] * 3, ("reject", "rejected"))
        shown = place | {"kind": "approval", "reason": None, "details": None}
        self._do(kind, lambda: self._engine.decide_by_link(token, verdict), shown=shown, by=name, link=True)

    def cancel_and_approve(self):
        """Cancel a run that waits, approve it from a page that is still open, and then retry it."""
        if not (row := self._pick([each for each in self.pending() if each["kind"] == "approval"])):
            self.cancel()
            return
        run, manner = row["run"], self._manner | {"detach": True}
        self._do("cancel", lambda: self._engine.cancel(run, **manner), run=run)
        self._do("approve", lambda: self._engine.approve(run, request=row["request"], **manner), shown=row)
        self._scheduler.wait(seconds=1)
        self._repair("retry", self._engine.get(run).summary, {})

    def _resolve(self, row, choice):
        which = {"entry": row["entry"]} | ({"doubt": row["doubt"]} if row["doubt"] else {})
        output = {"round": 2} if choice == "done" and row["reason"] != "repeat" else None

        def call():
            return self._engine.resolve(row["run"], choice=choice, output=output, **which, **self._manner)

        self._do(f"resolve_{choice}", call, shown=row)

    def _attend_held(self, run):
        way = self._choose("cancel", "resume", "cancel", "cancel_stopped")
        if way != "cancel":
            self._simulation.world.end_scripts(run)
        call = self._engine.resume if way == "resume" else self._engine.cancel
        word = {"stopped": True} if way == "cancel_stopped" else {}
        self._do(way, lambda: call(run, **word, **self._manner), run=run)

    def suspend_account(self):
        self._do("disable_account", lambda: self._engine.disable_account("shop"))
        self._scheduler.wait(seconds=self._choose(0, 0.1, 1, 3))
        self.enable_account()

    def enable_account(self):
        self._do("enable_account", lambda: self._engine.enable_account("shop"))

    def emit(self):
        """Send the event that some step waits for."""
        if wait := self._pick(self.awaited()):
            self.send(wait)
        else:
            self.attend()

    def awaited(self):
        runs = self._engine.runs(statuses=["waiting", "running"], limit=1000) if self._has_receive() else ()
        waits = (wait | {"project": run["project"]} for run in runs for wait in run["waiting"])
        return [wait for wait in waits if wait["kind"] == "event"]

    def _has_receive(self):
        workflows = self._simulation.scenario["workflows"].values()
        return any(step["kind"] == "receive" for each in workflows for step in each["steps"])

    def send(self, wait):
        data, place = (
            {"by": len(self._simulation.trace)},
            {"run": wait["run"], "step": wait["step"], "item": item_of(wait["item_path"])},
        )
        self._do(
            "emit",
            lambda: self._engine.emit(wait["event"], data, project=wait["project"]),
            key=wait["event"],
            **place,
        )

    def forget(self):
        keys = [
            each["key"] for each in self._simulation.trace if each["type"] == "sent" and ":" in each["key"]
        ]
        if key := self._pick(keys[::-1]):
            self._do("forget", lambda: self._engine.forget(key), key=key)

    # Stopping

    def cancel(self):
        self._steer("cancel")

    def kill(self):
        self._steer("kill")

    def resume(self):
        self._steer("resume")

    def _steer(self, kind):
        if run := self._some_run(lambda run: run["status"] == "running", lambda run: not run["ended_at"]):
            self._do(kind, lambda: getattr(self._engine, kind)(run["id"], **self._manner), run=run["id"])

    # Repairing

    def retry(self):
        run = self._some_run(
            lambda run: run["ended_at"] and (run["status"] != "succeeded" or run["handled_failures"])
        )
        if run is None:
            self._choose(self.rerun, self.run)()
        elif (failure := run["failure"]) and failure["code"] == "key_conflict" and self._choice % 2:
            where = {"run": run["id"], "step": failure["step"], "item": item_of(failure["item_path"])}
            self._do("keep", lambda: self._engine.resolve(**where, choice="keep", **self._manner), **where)
        else:
            self._repair("retry", run, {})

    def retry_from(self):
        if run := self._some_run(lambda run: run["ended_at"]):
            steps = self._simulation.scenario["workflows"][run["workflow"]]["steps"]
            self._repair("retry", run, {"from_step": self._choose(*steps)["id"]})

    def retry_output(self):
        """Supply the output of the step that failed, also if that is an approval."""
        run = self._some_run(
            lambda run: run["status"] == "rejected" and not run["parent"] and run["failure"],
            lambda run: run["ended_at"] and not run["parent"] and run["failure"],
        )
        steps = run and self._simulation.scenario["workflows"][run["workflow"]]["steps"]
        kinds = {step["id"]: step["kind"] for step in steps or ()}
        if not run or kinds.get(step := run["failure"]["step"]) in (None, "child", "agent"):
            self.retry()
            return
        item = item_of(run["failure"]["item_path"])
        self._repair("retry", run, {"outputs": {step if item is None else f"{step}[{item}]": {"round": 2}}})

    def retry_cause(self):
        if not (group := self._pick(self._engine.runs_by_cause(workflow="main"))):
            self.retry()
            return
        whole = self._engine.retry_cause_plan(group["id"])
        plans = {run: self._plan("retry", run, {}) for run in whole["runs"]}
        if self._engine.retry_cause_plan(group["id"])["consent"] != whole["consent"]:
            return
        consent, given = self._consent(whole)

        def call():
            return self._engine.retry_cause(group["id"], consent=given, **self._manner)

        self._do("retry_cause", call, plans=plans, consent=consent)

    def rerun(self):
        if run := self._some_run(lambda run: run["ended_at"] or self._choice % 7 == 0):
            self._repair("rerun", run, {"test": False, "inputs": self._choose({}, {}, {}, {"amount": 900})})

    def rerun_test(self):
        if run := self._some_run(lambda run: True):
            self._repair("rerun", run, {"test": True})

    def use_old_plan(self):
        if shown := self._pick(self._memory.plans[::-1]):
            self._carry_out(*shown)

    def _repair(self, kind, run, options):
        options = options | {
            "version": "live" if self._memory.editions and self._choice % 2 else run["version"]
        }
        plan = self._plan(kind, run["id"], options)
        self._memory.plans.append((plan, options))
        self._carry_out(plan, options)

    def _plan(self, kind, run, options):
        since = len(self._simulation.trace)
        whole = getattr(self._engine, f"{kind}_plan")(run, **options)
        return {key: whole.get(key) for key in _PLANNED} | {
            "since": since,
            "seen": len(self._simulation.trace),
        }

    def _consent(self, plan):
        way = self._choose("shown", "shown", "shown", "shown", "none", "shown", "blind")
        return way, {"shown": plan["consent"] or False, "none": False, "blind": True}[way]

    def _carry_out(self, plan, options):
        consent, given = self._consent(plan)
        start = getattr(self._engine, plan["kind"])
        kind = plan["kind"] + "_from" * ("from_step" in options) + "_test" * bool(options.get("test"))
        kind += "_output" * ("outputs" in options)

        def call():
            return start(plan["run"], **options, consent=given, **self._manner)

        self._do(kind, call, plan=plan, consent=consent, options=options)

    def undo(self):
        if run := self._some_run(lambda run: run["ended_at"] and not run["parent"]):
            self._undo(run["id"], {})

    def _undo(self, run, options):
        plan = self._engine.undo_plan(run, **options)
        consent = self._choose(plan["consent"], False, plan["consent"]) or False
        users = [user for write in plan["writes"] for user in write["users"]] if consent else []
        for write in plan["writes"]:
            if write["fate"] == "done":
                self._simulation.world.sagas.cancel_by_hand(write)
        # What is named is what was seen, however long the person lingers.
        named = [write["name"] for write in plan["writes"] if write["fate"] == "done"]
        options = options | ({"done": named} if "done" in options else {})
        self._do(
            "undo",
            lambda: self._engine.undo(run, **options, consent=consent, **self._manner),
            run=run,
            users=users,
        )

    # Housekeeping

    def prune(self):
        self._do("prune", lambda: self._engine.prune(self._choose(0, 0, 2)))

    def delete(self):
        if run := self._some_run(lambda run: run["ended_at"] and not run["parent"]):
            self._do("delete", lambda: self._engine.delete_run(run["id"]), run=run["id"])

    def publish(self):
        name, workflow = self._pick(list(self._simulation.scenario["workflows"].items()))
        self._memory.editions += 1
        path = files.write(self._simulation.folder, name, workflow, self._memory.editions)
        self._do("publish", lambda: self._engine.publish(self._engine.load(path), by="someone"), name=name)
