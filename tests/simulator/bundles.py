"""A project whose versions hold their files, and the people who publish it. It has no checkout."""

import contextlib
import hashlib
import json

import whyflow
from tests.simulator import files

_EDITS = ("script", "flow", "script", "spare", "back", "none")
_SPARE = {"name": "spare", "steps": [{"id": "nothing", "set": 1}]}


class Checkout:
    """What people have written. It also notes what the oracle must know of versions and stored files."""

    def __init__(self, simulation):
        self._simulation = simulation
        self.is_used = "bundled" in simulation.scenario
        self.script = 0
        self.editions = {}
        self.has_spare = True

    def bundle(self):
        """With what the oracle is told of it."""
        workflows = self._simulation.scenario["workflows"].items()
        documents = {name: files.document(name, each, self.editions.get(name, 0)) for name, each in workflows}
        documents |= {"spare": _SPARE} if self.has_spare else {}
        texts = {f"{name}.json": json.dumps(each) for name, each in documents.items()}
        texts["whyflow.yaml"] = json.dumps({"project": "shop", "workflows": list(texts)})
        texts |= {"library.txt": "never edited", "script.txt": f"script {self.script}"}
        hashes = {path: hashlib.sha256(text.encode()).hexdigest() for path, text in texts.items()}
        tree = {path: {"hash": hashes[path], "size": len(texts[path]), "executable": False} for path in texts}
        outline = {"project": "shop", "target": None, "commit": None, "dirty": False, "workflows": None}
        contents = {hashes[path]: text.encode() for path, text in texts.items()}
        facts = {"names": list(documents), "files": _short(hashes.values())}
        return whyflow.ProjectBundle(outline | {"files": tree}, contents), facts

    def read(self, ctx):
        """A script reads all that lies in its folder."""
        if self.is_used:
            hashes = (hashlib.sha256(path.read_bytes()).hexdigest() for path in ctx.folder.iterdir())
            self._simulation.note("read", run=ctx.run_id, files=_short(hashes))

    def facts_of(self, row):
        """More for the note of a run's birth."""
        return {"version": row.version} if self.is_used else {}

    def landed(self, change, act):
        heads = {put.key: json.loads(put.value) for put in change.puts if put.kind == "workflow"}
        contents = [put for put in change.puts if put.kind.startswith("held-content:")]
        if self.is_used and (heads or contents):
            self._simulation.note(
                "held",
                act=act,
                latest={name: head["latest"] for name, head in heads.items()},
                live={name: head.get("live") for name, head in heads.items()},
                stored=_short(put.key for put in contents if put.value is not None),
                swept=_short(put.key for put in contents if put.value is None),
            )


def _short(hashes):
    return sorted(each[:6] for each in hashes)


class Publishing:
    """A `Person`'s acts on a project."""

    def publish_project(self):
        """After an edit to the script or a workflow, after taking an edit back, or after none."""
        checkout, edit = (
            self._simulation.checkout,
            self._choose(*_EDITS),
        )
        self._memory.editions += 1
        if edit == "flow":
            name = self._pick(list(self._simulation.scenario["workflows"]))
            checkout.editions[name] = self._memory.editions
        checkout.script = {"script": self._memory.editions, "back": 0}.get(edit, checkout.script)
        checkout.has_spare ^= edit == "spare"
        self.publish_as_it_is()

    def publish_as_it_is(self):
        (bundle, facts), delete = self._simulation.checkout.bundle(), self._choice % 5 > 0
        if self._choice % 7 < 3:
            # As a command does that works against a server.
            missing = self._engine.missing_files(bundle.outline)
            bundle = whyflow.ProjectBundle(bundle.outline, {each: bundle.contents[each] for each in missing})

        def call():
            return self._engine.publish_project(bundle, delete_missing=delete, by="someone")

        self._do("publish_project", call, delete_missing=delete, **facts)

    def go_back(self):
        """To any version, also one that a crash kept from going live."""
        name = self._choose("main", *self._simulation.scenario["workflows"])
        number = self._some_version(name)
        self._memory.editions += 1
        call = self._engine.publish
        self._do("go_back", lambda: call(f"{name}@{number}", by="someone"), name=name, version=number)

    def run_version(self):
        named = f"main@{self._some_version('main')}"
        self._do("run_version", lambda: self._engine.run(named, **self._manner), named=named)

    def _some_version(self, name):
        return self._pick(self._engine.versions(name))["version"]

    def retire(self):
        """Delete the project's workflows, prune, and publish it again."""
        for name in ("spare", *self._simulation.scenario["workflows"]):
            self._do("delete_workflow", lambda name=name: self._engine.delete_workflow(name), name=name)
        self.prune()
        with contextlib.suppress(whyflow.Refused):
            self.publish_project()
