"""A project goes live as a whole, and each version keeps its own files for as long as it needs them."""


class _Server:
    """What the trace has said so far. A version has the files of the publish or the parent that saved it."""

    def __init__(self, history):
        self._history = history
        self._files = {}  # By workflow and number.
        self._live = {}
        self._moved = {}  # By workflow, when its live version last changed, and whether by a publish.
        self._published = set()
        self._stored = set()
        self._runs = {}

    def held(self, at, entry):
        act = self._history.acts.get(entry["act"])
        is_publish = act is not None and act.kind == "publish_project"
        for version in entry["latest"].items() if is_publish else ():
            self._files.setdefault(version, act.facts["files"])
        changed = {name: live for name, live in entry["live"].items() if live != self._live.get(name)}
        self._live |= changed
        self._published = {each for each in (*self._published, *changed.items()) if self._live[each[0]]}
        self._stored = self._stored - set(entry["swept"]) | set(entry["stored"])
        if changed and is_publish:
            yield from self._is_whole(act, committing=True)
        self._moved |= dict.fromkeys(changed, (at, is_publish))
        needed = {*self._published, *self._runs.values()} if entry["swept"] else changed.items()
        yield from self._are_stored(needed, at)

    def _is_whole(self, act, committing=False):
        """A change to one workflow since it began may count as a later one. Two publishes never mix."""
        names = act.facts["names"]
        for name in {*names, *(self._live if act.facts["delete_missing"] else ())}:
            live = self._live.get(name)
            is_right = self._files.get((name, live)) == act.facts["files"] if name in names else live is None
            moved, by_publish = self._moved.get(name, (0, False))
            if not is_right and (moved < act.at or (committing and by_publish)):
                yield "publish_torn", f"After the publish #{act.at}, the live version of {name} is {live}."

    def _are_stored(self, versions, at):
        for name, number in sorted(each for each in versions if each in self._files):
            if not self._stored.issuperset(self._files[name, number]):
                yield "files_swept", f"At #{at}, {name} v{number} needs files that aren't stored."

    def accepted(self, _, entry):
        act = self._history.acts[entry["act"]]
        if act.kind == "publish_project":
            yield from self._is_whole(act)
        elif act.kind == "go_back":
            name, number = act.facts["name"], act.facts["version"]
            if self._live[name] != number and self._moved[name][0] < act.at:
                yield "publish_torn", f"After #{act.at}, the live version of {name} is not v{number}."

    def born(self, at, entry):
        run, version = self._history.runs[entry["run"]], (entry["workflow"], entry["version"])
        self._runs[run.id] = version
        if run.parent and "by_name" not in self._history.step(run.parent, run.place_in_parent[0]):
            theirs = self._files_of(run.parent)
            if self._files.setdefault(version, theirs) != theirs:
                yield "wrong_files", f"Run {run.id} has a version with other files than its parent's."
        yield from self._are_stored([version], at)

    def deleted(self, _, entry):
        self._runs = {run: version for run, version in self._runs.items() if run not in entry["runs"]}
        return ()

    def read(self, at, entry):
        if entry["files"] != self._files_of(self._history.runs[entry["run"]]):
            yield "wrong_files", f"Run {entry['run']} read other files than those of its version (#{at})."

    def _files_of(self, run):
        return self._files[run.workflow, self._history.trace[run.at]["version"]]


def versions_hold_their_files(history):
    if not any(entry["type"] == "held" for entry in history.trace):
        return
    server = _Server(history)
    for at, entry in enumerate(history.trace):
        if entry["type"] in ("held", "accepted", "born", "deleted", "read"):
            yield from getattr(server, entry["type"])(at, entry)
    for name, standing in history.last.items():
        if standing["failure"] == "folder_missing":
            yield "files_missed", f"Run {name} failed for want of its files: {standing['why']}"


CHECKS = (versions_hold_their_files,)
