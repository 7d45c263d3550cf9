"""A coding agent does only what it may, has its workspace alone, and goes on where it was or says why not."""

import itertools
from dataclasses import dataclass, field

from tests.simulator.oracle.history import NEVER

# How long an agent may outlast its kill or timeout, and how long a fault may hold its worker up.
_SOON_SECONDS = 0.6
_FAULT_SECONDS = 6.0
_STALLS = ("freeze", "lapse", "outage", "store_error", "lost_reply", "full_disk", "read_only")


@dataclass(eq=False)
class Launch:
    """One process in a workspace. `session` and `task` are those of an agent that got a prompt."""

    at: int
    run: object
    step: dict
    facts: dict
    ended: float = NEVER
    session: str | None = None
    task: str | None = None
    asked: list = field(default_factory=list)
    did: list = field(default_factory=list)

    @property
    def workspace(self):
        return self.facts["workspace"]

    @property
    def unit(self):
        return self.run.id, self.step["id"], self.facts["item"]

    def __str__(self):
        return f"The {self.facts['program']} of {self.step['id']} in run {self.run.id} (#{self.at})"


def _entries(history, type):
    return [(at, entry) for at, entry in enumerate(history.trace) if entry["type"] == type]


def _launches(history):
    found = {}
    for at, entry in enumerate(history.trace):
        launch = found.get(entry.get("launch"))
        if entry["type"] == "launched":
            run = history.runs[entry["run"]]
            found[at] = Launch(at, run, history.step(run, entry["step"]), entry)
        elif entry["type"] == "exited":
            launch.ended = at
        elif entry["type"] == "prompted":
            launch.session, launch.task = entry["session"], entry["task"]
        elif entry["type"] in ("asked", "did"):
            getattr(launch, entry["type"]).append((at, entry))
    return list(found.values())


def actions_are_approved(history):
    """Each by an approval of its own, of that very action, which was asked for over the same files."""
    launches, spent = _launches(history), set()
    for launch in (each for each in launches if "needs_approval" in each.step):
        same = [each for each in launches if (each.unit, each.workspace) == (launch.unit, launch.workspace)]
        for at, entry in (each for each in launch.did if each[1]["action"]["kind"] == "execute"):
            action = entry["action"]
            asked = min(when for each in same for when, ask in each.asked if ask["action"] == action)
            shown = (act.facts["shown"] for act in history.landed("approve", before=at) if act.at > asked)
            fitting = [
                (row["run"], row["request"])
                for row in shown
                if (row["run"], row["step"], row["item"]) == launch.unit and row["details"] == action
            ]
            if unspent := [each for each in fitting if each not in spent]:
                spent.add(unspent[0])
            else:
                name = "approval_reused" if fitting else "action_unapproved"
                yield name, f"{launch} did {action} (#{at}) with no approval left for that."


def workspaces_are_had_alone(history):
    for first, second in itertools.combinations(_launches(history), 2):
        if first.workspace == second.workspace and second.at < first.ended:
            yield "workspace_shared", f"{second} began while another process (#{first.at}) worked there."


def _was_lost(history, launch, before):
    """Whether a fault had taken its workspace by then."""
    wiped = (at for at, entry in _entries(history, "wiped") if entry["workspace"] == launch.workspace)
    gone = (at for at, entry in _entries(history, "gone") if entry["machine"] == launch.facts["machine"])
    return any(at < before for at in (*wiped, *gone))


def _may_move(history, launches, earlier, later):
    """A command works where it is typed. A run then stays there, unless no worker there has its label."""
    line = history.line_of(later.run)
    commands = (each for each in launches if each.run.id in line and each.facts["process"].startswith("desk"))
    elsewhere = earlier.facts["machine"] != later.facts["machine"] or any(
        each.run.id in line
        and earlier.at < each.at < later.at
        and each.facts["machine"] != earlier.facts["machine"]
        for each in launches
    )
    return _was_lost(history, earlier, later.at) or (
        elsewhere and any(each.at <= later.at for each in commands)
    )


def _sequels(history, launches):
    """Each agent, with the last one before it in whose workspace and session it should go on."""
    agents = [each for each in launches if each.session]
    for number, later in enumerate(agents):
        own = [each for each in agents[:number] if each.unit == later.unit and each.task == later.task]
        if of := later.step.get("session_of", "rounds" in later.step and later.step["id"]):
            line = history.line_of(later.run)
            item = later.facts["item"] if of == later.step["id"] else None
            named = [each for each in agents[:number] if each.step["id"] == of and each.run.id in line]
            own = own or [
                each
                for each in named
                if each.facts["item"] == item and (each.run is later.run or _keeps(history, later.run, each))
            ]
        if own:
            yield own[-1], later


def _keeps(history, run, launch):
    """Whether the run is a retry of the launch's that was told that it would keep that step's result."""
    plan = run.plan
    is_retry = not run.parent and plan and plan["run"] == launch.run.id
    return is_retry and launch.step["id"] in plan["reused"] and not history.landed("publish")


def work_goes_on_or_says_why_not(history):
    launches = _launches(history)
    remarks = [(at, entry) for at, entry in _entries(history, "remarked") if "starts over" in entry["text"]]
    forgettings = [at for at, entry in _entries(history, "fault") if entry["kind"] == "session_lost"]
    for earlier, later in _sequels(history, launches):
        if later.workspace != earlier.workspace:
            if not _may_move(history, launches, earlier, later):
                yield "workspace_left", f"{later} has a new workspace, though that of #{earlier.at} is there."
        elif later.session != earlier.session and not any(
            earlier.at < at < later.ended for at in forgettings
        ):
            yield "session_left", f"{later} has a new session, though that of #{earlier.at} is there."
        # Steps that share a session start over together, and the first to notice says so.
        said = any(earlier.at < at and entry["run"] == later.run.id for at, entry in remarks)
        is_alone = all(each.run is later.run for each in launches if each.workspace == later.workspace)
        if later.session != earlier.session and is_alone and not said:
            yield "started_over_silently", f"{later} doesn't go on from #{earlier.at}, and never says so."


def finished_work_is_kept(history):
    """A step finds the files of the one that it follows, even in a workspace that had to be rebuilt."""
    for earlier, later in _sequels(history, _launches(history)):
        made = {entry["file"] for _, entry in earlier.did}
        if earlier.step is not later.step and (lost := made - set(later.facts["files"])):
            yield "work_lost", f"{later} lacks {sorted(lost)}, which #{earlier.at} made."


def workspaces_last_as_long_as_their_runs(history):
    launches = _launches(history)
    gone = {entry["machine"] for _, entry in _entries(history, "gone")}
    for at, stock in _entries(history, "stock"):
        for launch in launches:
            is_held = launch.at < stock["since"] and launch.run.id in stock["runs"]
            if is_held and launch.workspace not in stock["workspaces"] and not _was_lost(history, launch, at):
                yield "workspace_deleted", f"{launch} lost its workspace, though the run is kept."
        for name, machine in stock["workspaces"].items():
            if stock["swept"] and not stock["runs"] and machine not in gone:
                yield "workspace_leaked", f"Machine {machine} has the workspace {name}, and no run is left."


def agents_are_ended(history):
    """Soon after a kill or their timeout, unless a fault holds their worker up."""
    time = {at: entry["time"] for at, entry in enumerate(history.trace)} | {NEVER: NEVER}
    faults = [entry for _, entry in _entries(history, "fault") if entry["kind"] in _STALLS]
    for launch in _launches(history):
        process = launch.facts["process"]
        stalls = [
            each["time"] for each in faults if each["process"] == process or each["kind"] == "full_disk"
        ]
        began, killed = time[launch.at], time[history.killed.get(launch.run.id, NEVER)]
        due = min(max(began, killed), began + launch.step.get("timeout", NEVER)) + _SOON_SECONDS
        if time[launch.ended] > due and not any(began - _FAULT_SECONDS < each < due for each in stalls):
            yield "agent_outlived", f"{launch} was still at work at {due:.2f}s, after its kill or timeout."


CHECKS = (
    actions_are_approved,
    workspaces_are_had_alone,
    work_goes_on_or_says_why_not,
    finished_work_is_kept,
    workspaces_last_as_long_as_their_runs,
    agents_are_ended,
)
