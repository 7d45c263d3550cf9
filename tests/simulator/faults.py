"""Faults that lie in wait, and what each does when it strikes."""

from whyflow.storage import StoreError, StoreUnavailable, StoreUnwritable

INJECTED = "The simulated database"

_ANYWHERE = ("before_commit", "after_commit", "after_admission", "before_send", "after_send", "before_record")
_AT_STORE = ("before_commit", "before_record", "before_read")

# Each kind of fault, with the points at which it can strike.
POINTS = {
    "crash": (*_ANYWHERE, "after_claim", "before_read"),
    "freeze": _ANYWHERE,
    "lapse": _ANYWHERE,
    "shutdown": _ANYWHERE,
    "lost_reply": ("after_commit", "after_admission", "after_claim"),
    "outage": _AT_STORE,
    "store_error": _AT_STORE,
    "full_disk": ("before_commit", "before_record"),
    "read_only": ("before_commit", "before_record"),
    "full_worker": ("after_claim", "after_commit"),
    "refused": ("send",),
    "lost_request": ("send",),
    "lost_answer": ("send",),
    "hang": ("send",),
    "stuck_script": ("clean_up",),
    "model_error": ("model",),
    "notifier_error": ("notify",),
    "agent_exit": ("agent",),
    "agent_error": ("agent",),
    "agent_hang": ("agent",),
    "session_lost": ("resume",),
    "workspace_lost": ("release",),
    "machine_lost": ("agent", "release"),
}
# Only an addition arms the faults of these points.
ADDED_POINTS = {"notify", "agent", "resume", "release"}


class Faults:
    """An armed fault lets its point pass `skip` times, and then strikes once."""

    def __init__(self, simulation):
        self._simulation = simulation
        self._armed = {}

    def arm(self, move):
        self._armed.setdefault(move["at"], []).append(dict(move))

    def disarm(self):
        self._armed.clear()

    def at(self, point):
        """Strike if a fault is due here. Returns its kind, where the caller has to act it out."""
        simulation = self._simulation
        simulation.passed[point] += 1
        armed = self._armed.get(point)
        if not armed or simulation.scheduler.current.process.spared:
            return None
        if armed[0]["skip"]:
            armed[0]["skip"] -= 1
            return None
        kind = armed.pop(0)["fault"]
        process = simulation.scheduler.current.process
        simulation.note("fault", kind=kind, at=point, process=process.name, mid_write=bool(process.writing))
        return getattr(self, f"_{kind}", lambda _: kind)(process)

    def _crash(self, process):
        self._simulation.crash(process)

    def _machine_lost(self, process):
        self._simulation.replace_machine(process)

    def _workspace_lost(self, process):
        self._simulation.coders.lose_workspaces(process.machine)

    def _freeze(self, process):
        scheduler = self._simulation.scheduler
        process.frozen_until = scheduler.now + 2 * self._simulation.lease
        scheduler.pause()

    def _lapse(self, process):
        self._simulation.database.lapse(process)

    def _shutdown(self, process):
        process.engine.stop()
        process.stopping = True

    def _lost_reply(self, _):
        raise StoreUnavailable(f"{INJECTED} did its work, and the reply was lost.")

    def _outage(self, process):
        process.cut_off_until = self._end_of_outage()
        raise StoreUnavailable(f"{INJECTED} can't be reached.")

    def _store_error(self, _):
        raise StoreError(f"{INJECTED} is damaged.")

    def _full_disk(self, _):
        self._refuse_writes(each for each in self._simulation.processes if not each.spared)

    def _read_only(self, process):
        """It strikes one process, as when only that has reconnected to a replica."""
        self._refuse_writes([process])

    def _refuse_writes(self, processes):
        for process in processes:
            process.unwritable_until = self._end_of_outage()
        raise StoreUnwritable(f"{INJECTED} takes no writes.")

    def _full_worker(self, _):
        self._simulation.full_until = self._simulation.scheduler.now + 2.5 * self._simulation.lease

    def _end_of_outage(self):
        """Every other one outlasts a lease."""
        scheduler = self._simulation.scheduler
        return scheduler.now + (0.3, 1.5 * self._simulation.lease)[scheduler.turns % 2]
