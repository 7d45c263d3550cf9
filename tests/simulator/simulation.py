"""Plays a scenario on the real engine, and keeps a trace of all that the oracle may know."""

import contextlib
import gc
import logging
import os
import tempfile
import traceback
from collections import Counter
from functools import partial
from pathlib import Path

import whyflow
import whyflow_coder
from tests.simulator import adapter, files
from tests.simulator.bundles import Checkout
from tests.simulator.callbacks import Callbacks
from tests.simulator.coders import Coders
from tests.simulator.faults import INJECTED, Faults
from tests.simulator.groups import item_of
from tests.simulator.mail import Mail
from tests.simulator.parcels import Parcels
from tests.simulator.people import NAMES, Memory, Person
from tests.simulator.scheduler import START, Process, Runaway, Scheduler
from tests.simulator.schedules import Calendar
from tests.simulator.stores import Database, ProcessStore
from tests.simulator.transactions import Transactions
from tests.simulator.world import World

_MEMORY_FOLDER = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
_CALM_SECONDS = 0.25
# Longer than any timer, freeze or hang, with a lease on top.
_STILL_SECONDS = 9.0
_MOST_ROUNDS = 200
_CHOICES = 4
_KEY = "whyflow-key-" + "0" * 64


class EngineProcess(Process):
    """`writing` holds what it has admitted and nobody has recorded. A `spared` one meets no fault."""

    def __init__(self, name, machine, spared):
        super().__init__(name)
        self.machine = machine
        self.spared = spared
        self.engine = None
        self.stopping = False
        self.cut_off_until = 0.0
        self.unwritable_until = 0.0
        self.writing = set()


def play(scenario, url=None):
    """The trace of a scenario, on SQLite or on the empty PostgreSQL database at `url`."""
    with tempfile.TemporaryDirectory(prefix="whyflow-simulator-", dir=_MEMORY_FOLDER) as folder:
        simulation = Simulation(scenario, Path(folder))
        with (
            _without_collection(),
            adapter.simulated(
                simulation.scheduler, scenario["seed"], simulation.is_full, "coders" in scenario
            ),
            simulation.coders.simulated() if "coders" in scenario else contextlib.nullcontext(),
        ):
            return simulation.play(adapter.open_store(Path(folder), url))


@contextlib.contextmanager
def _without_collection():
    """The engine has weak caches, so the moment of a collection could change what it reads."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        gc.collect(0)


class Simulation(logging.Handler):
    lease = 2.0

    def __init__(self, scenario, folder):
        super().__init__(logging.WARNING)
        self.scenario = scenario
        self.folder = folder
        self.trace = []
        self.passed = Counter()
        self.processes = []
        self.scheduler = Scheduler(scenario["seed"], scenario["patience"], self._raised)
        self.faults = Faults(self)
        self.world = World(self)
        self.parcels = Parcels(self)
        self.mail = Mail(self)
        self.callbacks = Callbacks(self)
        self.coders = Coders(self)
        self.calendar = Calendar(self)
        self.checkout = Checkout(self)
        self.plugins = [
            *[whyflow_coder] * ("coders" in scenario),
            self.world,
            self.world.sagas,
            self.parcels,
            self.mail,
            self.callbacks,
            self.calendar,
            Transactions(self),
        ]
        self.memory = Memory()
        self.full_until = 0.0
        self._machines = [0, 1]
        self._desk = None
        self._people = []
        self._over = False
        self._line_patience = 30

    def note(self, type, **facts):
        """Add to the trace. The number of an entry is its place there."""
        if not self._over:
            self.trace.append({"type": type, "time": round(self.scheduler.now - START, 4), **facts})
        return len(self.trace) - 1

    def is_full(self):
        """Whether runs that the scenario doesn't show take up all the room of every worker."""
        return self.scheduler.now < self.full_until

    def _raised(self, error):
        if not isinstance(error, whyflow.Refused):
            place = traceback.extract_tb(error.__traceback__)[-1]
            self.note("error", text=f"{error!r} at {Path(place.filename).name}:{place.lineno}")

    def emit(self, record):
        """A worker survives its own bugs, and only its log tells of them."""
        text = record.getMessage()
        if INJECTED not in text and "taken over" not in text:
            self.note("error", text=text)

    def play(self, store):
        self.database = Database(self, store)
        logging.getLogger("whyflow").addHandler(self)
        try:
            self._inspector = self.start_process("inspector", spared=True)
            self._inspect(self._publish)
            for number in range(self.scenario["workers"]):
                self._start_worker(number)
            for move in self.scenario["moves"]:
                self._make(move)
            self._finish()
            return self.trace
        except Runaway as runaway:
            runaway.trace = self.trace
            raise
        finally:
            self._over = True
            self.scheduler.close()
            logging.getLogger("whyflow").removeHandler(self)
            for process in self.processes:
                process.engine.close()
            store.close()

    # Processes

    def start_process(self, name, machine=0, spared=False, labels=()):
        """Those on one machine learn of each other's death at once. Others wait for the lease."""
        process = EngineProcess(f"{name}.{len(self.processes)}", machine, spared)
        home = self.folder / f"machine{machine}"
        home.mkdir(exist_ok=True)
        (home / "key").write_text(_KEY)
        process.engine = whyflow.Engine(
            home,
            database=ProcessStore(self, process),
            plugins=[*adapter.shipped_plugins(self.world.model), *self.plugins],
            installed_plugins=False,
            settings={
                "lease": self.lease,
                "grace": 1.0,
                "public_url": "https://flows.example.com",
                "labels": labels,
            },
        )
        self.processes.append(process)
        return process

    def _start_worker(self, number):
        process = self.start_process(
            "worker", machine=self._machines[number % 2], labels=() if number else ("gpu",)
        )
        if not number:
            self.note("labelled", process=process.name)
        process.restart = lambda: self._start_worker(number)

        def serve():
            try:
                process.engine.serve(["worker"])
            except Exception as error:
                self._raised(error)
            self.crash(process)

        self.scheduler.spawn(process, "main", serve)

    def crash(self, process):
        """Closing an engine under its tasks does what the system does at a death: it unlocks its files."""
        self.scheduler.check_alive()
        process.engine.close()
        self.coders.died(process)
        getattr(process, "restart", lambda: None)()
        self.scheduler.kill(process)

    def replace_machine(self, process):
        """The workers of its machine die with it, and start on one with an empty home folder."""
        self._machines = [
            max(self._machines) + 1 if each == process.machine else each for each in self._machines
        ]
        workers = [each for each in self.processes if each.alive and hasattr(each, "restart")]
        others = [each for each in workers if each.machine == process.machine and each is not process]
        self.note("gone", machine=process.machine, died=[each.name for each in (*others, process)])
        for each in (*others, process):
            self.crash(each)

    def _inspect(self, look):
        """Use the engine that no fault strikes, and wait for that."""
        found = []
        task = self.scheduler.spawn(
            self._inspector, "main", lambda: found.append(look(self._inspector.engine))
        )
        self.scheduler.run(_STILL_SECONDS, lambda: task.greenlet.dead)
        return found[0] if found else None

    def _publish(self, engine):
        if project := self.scenario["workflows"]["main"].get("project"):
            engine.create_account(project, by="someone")
        if self.checkout.is_used:
            Person(self, engine, {}).publish_as_it_is()
            return
        for name, workflow in reversed(self.scenario["workflows"].items()):
            try:
                engine.publish(engine.load(files.write(self.folder, name, workflow)), by="someone")
            except whyflow.Invalid as invalid:
                self.note("invalid", text=invalid.problems[0].message)

    # The schedule

    def _make(self, move):
        if "fault" in move:
            self.faults.arm(move)
            return
        self.scheduler.run(move.get("later", 0))
        if move["after"] != "nothing":
            self._until_calm(_CALM_SECONDS, move["after"])
        if self._desk is None or not self._desk.alive or self._desk.stopping:
            self._desk = self.start_process("desk", machine=self.scenario.get("desk", 0))
        for _ in range(2 if move.get("twice") else 1):
            person = Person(self, self._desk.engine, move)
            self._people.append(self.scheduler.spawn(self._desk, "main", getattr(person, move["act"])))

    def _until_calm(self, seconds, point=None):
        """Until nothing has been recorded for so long, or a task passes the point."""
        scheduler, began, passed = self.scheduler, self.scheduler.now, self.passed[point]
        while (left := max(began, self.database.last_news) + seconds - scheduler.now) > 0:
            if scheduler.run(left, lambda: self.passed[point] > passed) or scheduler.now > began + 120:
                return

    # The end

    def _finish(self):
        """The faults cease. Once all is still, people see to whatever waits for them until nothing does."""
        self._until_calm(self.lease + _CALM_SECONDS)
        self.faults.disarm()
        if "project" in self.scenario["workflows"]["main"]:
            # Whoever disabled it may have died.
            self.scheduler.run(_STILL_SECONDS, lambda: not any(map(self._is_at_work, self._people)))
            self._inspect(lambda engine: Person(self, engine, {}).enable_account())
        self._come_to_rest()
        self._inspect(self._note_standing)
        if "coders" in self.scenario:
            self._inspect(self.coders.take_stock)
        idle_rounds = 0
        for number in range(_MOST_ROUNDS):
            news = self.database.last_news
            attended = self._inspect(partial(self._attend, number=number))
            self._until_calm(_CALM_SECONDS)
            if self.database.last_news == news:
                self._come_to_rest()
            idle_rounds = idle_rounds + 1 if self.database.last_news == news else 0
            # Each round makes other choices, and some doubts don't allow every one.
            if self._over or idle_rounds > (_CHOICES if attended else 0):
                break
        if "alerts" in self.scenario["workflows"]["main"]:
            self.scheduler.run(_STILL_SECONDS, lambda: False)
        self._inspect(partial(self._note_standing, final=True))
        if "coders" in self.scenario:
            self.coders.prune_all(self._inspect)

    def _come_to_rest(self):
        self.scheduler.run(_STILL_SECONDS, lambda: not any(map(self._is_at_work, self._people)))
        if self._inspect(self._hand_over):
            self._let_lines_clear()
            self._until_calm(_STILL_SECONDS + self.coders.patience * ("coders" in self.scenario))
            self._let_looks_end()

    def _let_looks_end(self):
        """A verify waits minutes for a sender that may be alive."""
        for _ in range(_MOST_ROUNDS if any(each["type"] == "looked" for each in self.trace) else 0):
            if not self._inspect(_is_verifying):
                return
            self.scheduler.run(_STILL_SECONDS, lambda: False)
            self._until_calm(self.lease)

    def _let_lines_clear(self):
        """A step in a connection's line may sleep for minutes, if the one before it never came."""
        workflows = self.scenario["workflows"].values()
        if not (
            self.scenario.get("touchy_shop") or any({"rate", "at_once"} & each.keys() for each in workflows)
        ):
            return
        while (runs := self._inspect(_in_line)) and self._line_patience > 0:
            seen = len(self.trace)
            self.scheduler.run(_STILL_SECONDS, lambda: False)
            # A long line that moves gets more time, though not for ever.
            self._line_patience -= 0.1 if any(each["type"] == "calling" for each in self.trace[seen:]) else 1
        if runs:
            self.note("stuck_in_line", runs=runs)
            self._over = True

    def _is_at_work(self, task):
        return task.process.alive and not task.greenlet.dead

    def _hand_over(self, engine):
        """A run whose command is gone goes on only when somebody resumes it. True if work is left."""
        unfinished = [run for run in engine.runs(limit=1000, whole=False) if not run["ended_at"]]
        for run in unfinished:
            if run["driver"] == "command" and run["status"] != "held":
                engine.resume(run["id"], detach=True)
        return bool(unfinished or engine.pending())

    def _attend(self, engine, number):
        rows = [row for row in Person(self, engine, {}).pending() if row["reason"] != "key"]
        for offset, row in enumerate(rows):
            by = NAMES[number % len(NAMES)]
            Person(self, engine, {"choice": number + offset, "by": by}).decide(row)
        waits = Person(self, engine, {}).awaited()
        for wait in waits:
            Person(self, engine, {}).send(wait)
        return bool(rows or waits)

    def _note_standing(self, engine, final=False):
        since = len(self.trace)
        runs = {run["id"]: _standing(run) for run in engine.runs(limit=1000)}
        for run in runs if final else ():
            report = engine.report(run)
            runs[run]["steps"] = {step["id"]: _step(step) for step in report["steps"]}
            runs[run]["ledger"] = [
                {key: each[key] for key in ("run", "entry", "key", "state")} for each in report["effects"]
            ]
        self.note("standing", runs=runs, pending=Person(self, engine, {}).pending(), since=since, final=final)


def _in_line(engine):
    runs = (run for run in engine.runs(limit=1000) if run["status"] != "held")
    return [run["id"] for run in runs if any(wait["connection"] for wait in run["waiting"])]


def _is_verifying(engine):
    runs = engine.runs(limit=1000, whole=False)
    return any(
        wait["reason"] == "verify" for run in runs if run["status"] != "held" for wait in run["waiting"]
    )


def _standing(run):
    waits = [
        {key: wait[key] for key in ("kind", "reason", "run", "step", "needs_person")}
        | ({"item": item_of(wait["item_path"]), "event": wait["event"]} if wait["event"] else {})
        for wait in run["waiting"]
    ]
    failure = run["failure"] and run["failure"]["code"]
    return {key: run[key] for key in ("status", "why", "queue_position")} | {
        "ended": run["ended_at"] is not None,
        "waits": waits,
        "failure": failure,
    }


def _step(step):
    units = (
        {item_of(each["item_path"]): each for each in step["items"] or []} if step["loop"] else {None: step}
    )
    made = [item for item, each in units.items() if each["status"] == "succeeded" and not each["reused"]]
    standing = [item for item, each in units.items() if each["status"] == "succeeded"]
    return {
        "status": step["status"],
        "reused": step["reused"],
        "succeeded": [] if step["reused"] else made,
        "standing": standing,
    }
