"""What verifies and undoes writes in the fake world."""

import whyflow
from tests.simulator.groups import item_of
from whyflow import hookimpl

LATE_SECONDS = 0.3


class Sagas:
    def __init__(self, simulation):
        self._simulation = simulation

    @hookimpl
    def whyflow_node_types(self):
        return [
            whyflow.NodeType("look", whyflow.Json, self._look, effect="read", honours_account=True),
            whyflow.NodeType(
                "cancel",
                whyflow.Json,
                lambda data, ctx: self.cancel(data, ctx.idempotency_key, ctx),
                honours_account=True,
            ),
        ]

    def _look(self, _, ctx):
        """The shop commits late, so a look that comes too soon finds nothing."""
        simulation = self._simulation
        simulation.scheduler.pause()
        seen_by = simulation.trace[simulation.note("looked", run=ctx.run_id)]["time"] - LATE_SECONDS
        found = [each for each in self._sent(ctx.run_id) if each["key"] == ctx.idempotency_key]
        found = [each for each in found if each["arrived"] and each["time"] <= seen_by]
        simulation.scheduler.wait(seconds=0.03)
        return {"round": found[0]["data"].get("round", 0) + 1} if found else None

    def _sent(self, run):
        return [each for each in self._simulation.trace if each["type"] == "sent" and each["run"] == run]

    def cancel(self, data, key, ctx):
        """`data` is that of the write, by which the shop knows it."""
        place = {"run": ctx.run_id, "step": ctx.step.partition(".")[0], "item": item_of(ctx.item_path)}
        which = {"round": data.get("round"), "call": data.get("call")}

        def arrive():
            self._simulation.note("cancelled", **place, which=which, key=key)

        return self._simulation.world.send(data, key, ctx, arrive)

    def cancel_by_hand(self, write):
        place = {"run": write["run"], "step": write["step"], "item": item_of(write["item_path"])}
        self._simulation.note("cancelled", **place, which={}, key=None)

    def has_arrived(self, run, key):
        return any(each["key"] == key and each["arrived"] for each in self._sent(run))
