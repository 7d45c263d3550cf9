"""Files in the fake world: where their bytes lie, and what scripts do with them."""

from whyflow import Failure, hookimpl


class Parcels:
    """An artifact store that all machines share. Each call is a place to lose the turn."""

    def __init__(self, simulation):
        self._simulation = simulation
        self._blobs = {}

    @hookimpl
    def whyflow_artifact_store(self):
        return self

    def write(self, id, chunks):
        self._simulation.scheduler.pause()
        self._blobs[id] = b"".join(chunks)

    def read(self, id):
        self._simulation.scheduler.pause()
        yield self._blobs.get(id, b"")

    def size(self, id):
        self._simulation.scheduler.pause()
        return len(self._blobs.get(id, b""))

    def delete(self, id):
        self._simulation.scheduler.pause()
        self._blobs.pop(id, None)

    def keep(self, data, ctx):
        """A file holds its own name. Runs make equal ones, which are stored once."""
        name = f"{ctx.step}-{data['amount']}"
        return ctx.keep_artifact(name, name.encode())

    def open_all(self, read, ctx):
        """Open the files in a step's output, or in those of its items."""
        for output in read if isinstance(read, list) else [read]:
            if isinstance(output, dict) and (file := output.get("file")):
                self._note(ctx.run_id, file["name"], lambda file=file: ctx.artifact(file))

    def _note(self, run, name, find):
        try:
            found = find()
            whole = found is not None and b"".join(found.chunks()) == name.encode()
        except Failure as failure:
            if failure.code != "artifact_missing":
                raise
            whole = False
        self._simulation.note("opened", run=run, name=name, whole=whole)
