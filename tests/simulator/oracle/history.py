"""A trace, sorted into runs, acts and writes. A moment is a place in the trace."""

import re
from dataclasses import dataclass, field

from tests.simulator.groups import item_of

NEVER = float("inf")


@dataclass(eq=False)
class Act:
    """`landed` is when it changed something in the database, whatever the person was told afterwards."""

    at: int
    kind: str
    facts: dict
    landed: float = NEVER
    refusal: str | None = None
    result: str | None = None


@dataclass(eq=False)
class Run:
    """`job` is the first run of all that are related to it. `path` says where among them it stands."""

    id: str
    at: int
    workflow: str
    mode: str
    inputs: dict
    parent: "Run | None"
    act: Act | None
    job: str
    origin: str | None = None

    @property
    def path(self):
        return self.inputs["path"]

    @property
    def top(self):
        return self.parent.top if self.parent else self

    @property
    def plan(self):
        """What was shown to the person who started its topmost ancestor, if that is a retry or rerun."""
        return self.top.act.facts.get("plan")

    @property
    def is_backfilled(self):
        return self.act is not None and self.act.kind == "backfill"

    @property
    def ancestry(self):
        return [self, *(self.parent.ancestry if self.parent else [])]

    @property
    def place_in_parent(self):
        """The step, item and agent's call that started it."""
        step, item, call = re.fullmatch(
            r"(\w+)(?:\[([\d.]+)\])?(?:\.(\d+))?", self.path.split("/")[-1]
        ).groups()
        return step, item_of(item), call and int(call)


@dataclass(eq=False)
class Write:
    """One leave to send, given `at` a moment. `data` is None if nothing came of it.

    answer: what the sender was told. recorded: the moments and states that the ledger gave it.
    settled: the moments at which a person or a reconciler said `done`, `resend` or `fail`.
    cancel: the entry of the trace by which the shop last took it back.
    """

    at: int
    run: Run
    step: dict
    item: int | None
    operation: str
    key: str
    process: str
    data: dict | None = None
    arrived: bool = False
    answer: str = "nothing"
    recorded: list = field(default_factory=list)
    settled: list = field(default_factory=list)
    cancel: dict | None = None

    @property
    def sent(self):
        return self.data is not None

    @property
    def place(self):
        item = "" if self.item is None else f"[{self.item}]"
        return f"{self.run.path}/{self.step['id']}{item}"

    @property
    def identity(self):
        """The same for two writes if and only if one repeats the other."""
        return self.run.job, self.place, self.data.get("round"), self.data.get("call")

    @property
    def idempotent(self):
        return (self.step["calls"][self.data["call"]] if "call" in self.data else self.step["kind"]) == "put"

    def said(self, *words, before=NEVER):
        return any(at < before and word in words for at, word in self.settled)

    def stands(self, moment):
        """Whether it is done or in doubt, and nobody has said by then that it didn't happen."""
        denied = self.said("resend", "fail", before=moment) or self.was_undone_before(moment)
        return self.sent and self.answer != "refused" and not denied

    def was_undone_before(self, moment):
        return self.cancel is not None and self.cancel["first"] < moment

    def is_named(self, row):
        item = "" if self.item is None else f"[{self.item}]"
        entry = f"{self.step['id']}{item}:{self.operation}".removesuffix(":")
        return row["run"] == self.run.id and _without_rounds(row["entry"] or "") == entry

    def __str__(self):
        return f"{self.place} of run {self.run.id} (#{self.at})"


class History:
    def __init__(self, scenario, trace):
        self.workflows = scenario["workflows"]
        self.trace = trace
        self.runs = {}
        self.acts = {}
        self.writes = []
        self.unadmitted = []
        self.stopped = {}  # By run, when a cancel or a kill of it was first stored.
        self.killed = {}  # By run, when it took a kill in.
        self.deleted = {}  # By run, when that was. Only some scenarios tell.
        self.swept = set()  # The runs that began to undo all their writes.
        self.swept_unasked = []
        self._sends = {}
        self._resends = []
        self._swept_groups = []
        for at, entry in enumerate(trace):
            getattr(self, f"_{entry['type']}", lambda *_: None)(at, entry)
        self._excuse_resends()
        self.undos = [write for write in self.writes if ".undo" in write.step["id"]]
        self.writes = [write for write in self.writes if ".undo" not in write.step["id"]]
        self.sent = [write for write in self.writes if write.sent]
        self.standings = [entry | {"at": at} for at, entry in enumerate(trace) if entry["type"] == "standing"]
        self.last = self.standings[-1]["runs"] if self.standings and self.standings[-1]["final"] else {}

    def step(self, run, name):
        found = [step for step in self.workflows[run.workflow]["steps"] if step["id"] == name]
        return found[0] if found else {"id": name, "kind": "pay", "undoes": True}

    def landed(self, *kinds, before=NEVER):
        return [act for act in self.acts.values() if act.kind in kinds and act.landed < before]

    def write_at(self, sent):
        """The write that left at that place in the trace."""
        return self._sends.get(sent)

    def earlier(self, write):
        """The writes that it repeats, oldest first."""
        alike = (each for each in self.sent if each.at < write.at and each.identity == write.identity)
        return [each for each in alike if not each.was_undone_before(write.at)]

    def line_of(self, run):
        """Its id, and those of the runs that it is a retry of."""
        earlier = self.runs.get(run.origin)
        is_retry = earlier is not None and (run.parent is not None or run.act.kind.startswith("retry"))
        return [run.id, *(self.line_of(earlier) if is_retry else ())]

    def is_swept(self, run, step, item):
        """Whether the run began to undo a group, or an item of one, that the step stands in."""
        groups = {each["id"] for each in step.get("within", ())}
        return any(
            name == run.id and group in groups and (theirs is None or f"{item}.".startswith(f"{theirs}."))
            for name, group, theirs in self._swept_groups
        )

    def _swept(self, at, entry):
        self._swept_groups.append(_pick(entry, "run group item"))
        self.swept |= {entry["run"]} if entry["whole"] else set()
        self.swept_unasked += [] if entry["asked"] else [(entry["run"], at)]

    def _deleted(self, at, entry):
        self.deleted = dict.fromkeys(entry["runs"], at) | self.deleted

    def _killed(self, at, entry):
        self.killed.setdefault(entry["run"], at)

    def _cancelled(self, at, entry):
        for write in self.writes:
            here = (write.run.id, write.step["id"], write.item) == _pick(entry, "run step item")
            if (
                here
                and write.sent
                and all(write.data.get(key) == each for key, each in entry["which"].items())
            ):
                by_hand = write.cancel is not None and write.cancel["key"] is None
                write.cancel = (
                    write.cancel if by_hand else entry | {"first": (write.cancel or {}).get("first", at)}
                )

    def _resent(self, at, entry):
        self._resends.append((at, [each for each in self.writes if each.is_named(entry)][-1]))

    def _excuse_resends(self):
        """A verify may send a write again once, if that was allowed and the write never arrives."""
        seen = set()
        for at, write in self._resends:
            entry = write.run, write.key
            if write.step.get("verify") == "resends" and not write.arrived and entry not in seen:
                write.settled.append((at, "resend"))
            seen.add(entry)

    def _act(self, at, entry):
        self.acts[at] = Act(at, entry["kind"], entry)

    def _refused(self, _, entry):
        self.acts[entry["act"]].refusal = entry["code"]

    def _accepted(self, _, entry):
        self.acts[entry["act"]].result = entry["run"]

    def _landed(self, at, entry):
        act = self.acts[entry["act"]]
        for run in entry["stops"]:
            self.stopped.setdefault(run, at)
        if act.landed < at:
            return
        act.landed = at
        shown = act.facts.get("shown")
        if act.kind.startswith("resolve_") and shown["reason"] != "repeat":
            # A person answers the doubt that they saw, and not one that has arisen since.
            self._settle(at, shown["run"], shown["key"], act.kind.removeprefix("resolve_"), shown["seen"])
        if act.kind == "retry_output":
            self._vouch(at, act)

    def _vouch(self, at, act):
        """To supply the output of a write in doubt is to say that it was made."""
        run, [place] = self.runs[act.facts["plan"]["run"]], act.facts["options"]["outputs"]
        for write in self.writes:
            unsure = all(state == "in_doubt" for _, state in write.recorded)
            if unsure and (write.run.job, write.place) == (run.job, f"{run.path}/{place}"):
                self._settle(at, write.run.id, write.key, "done", at)

    def _reconciled(self, at, entry):
        self._settle(at, entry["run"], entry["key"], "done" if entry["happened"] else "fail", at)

    def _settle(self, at, run, key, word, seen):
        for write in [
            each for each in self.writes if (each.run.id, each.key) == (run, key) and each.at < seen
        ]:
            # "Resend" leaves a doubt open until it is acted on, and a cancel may come first.
            if not write.said("done", "fail") and not self._was_resent(write, seen):
                write.settled.append((at, word))

    def _was_resent(self, write, moment):
        """Then a later word is about the later sending."""
        later = (each for each in self.writes if write.at < each.at < moment and each.sent)
        return write.settled and any((each.run, each.key) == (write.run, write.key) for each in later)

    def _born(self, at, entry):
        parent, act = self.runs.get(entry["parent"]), self.acts.get(entry["act"])
        if act is not None and "plans" in act.facts:
            act = _one_of_many(act, entry["origin"])
        elif act is not None and act.kind == "backfill":
            act = _one_time(act, entry["scheduled_for"], entry["origin"])
        relative = parent or self.runs.get(act.facts.get("plan", {}).get("run"))
        job = relative.job if relative else entry["run"]
        facts = entry["workflow"], entry["mode"], entry["inputs"]
        self.runs[entry["run"]] = Run(entry["run"], at, *facts, parent, act, job, entry.get("origin"))

    def _admitted(self, at, entry):
        run = self.runs[entry["run"]]
        facts = (entry[key] for key in ("item", "operation", "key", "process"))
        self.writes.append(Write(at, run, self.step(run, entry["step"]), *facts))

    def _sent(self, at, entry):
        # A frozen worker may send long after its leave was given. The leave is what the rules are about.
        for write in reversed(self.writes):
            if not write.sent and (write.run.id, write.key, write.process) == _pick(entry, "run key process"):
                write.data, write.arrived = entry["data"], entry["arrived"]
                self._sends[at] = write
                return
        self.unadmitted.append(entry)

    def _told(self, _, entry):
        if write := self._sends.get(entry["sent"]):
            write.answer = entry["answer"]

    def _recorded(self, at, entry):
        place = _pick(entry, "run step item operation")
        for write in reversed(self.writes):
            if (write.run.id, write.step["id"], write.item, write.operation) == place:
                write.recorded.append((at, entry["state"]))
                return


def _without_rounds(slot):
    unit, colon, operation = slot.partition(":")
    return re.sub(r"#\d+", "", unit).replace("[.", "[").replace("[]", "") + colon + operation


def _unshown(kind, run):
    return {"kind": kind, "run": run, "since": 0, "seen": 0, "reused": [], "writes": [], "undoing": []}


def _one_time(act, time, origin):
    """A backfill, as the start of one run. If the time has had a run, it is a rerun of that."""
    plan = origin and act.facts["reruns"].get(time, _unshown("rerun", origin)) | {"run": origin}
    facts = {"was_warned": time in act.facts["warned"]} | ({"plan": plan} if plan else {})
    return Act(act.at, "backfill", act.facts | facts)


def _one_of_many(act, origin):
    """A group's retry, as the retry of one run. Of a run that joined the group later, nothing was shown."""
    unshown = _unshown("retry", origin)
    return Act(act.at, "retry", act.facts | {"plan": act.facts["plans"].get(origin, unshown)})


def _pick(entry, keys):
    return tuple(entry[key] for key in keys.split())
