"""A database in the fake world. As with `sql`, a writer leaves a receipt, and a reconciler asks by it."""

import whyflow
from whyflow import Failure, hookimpl


class Transactions:
    def __init__(self, simulation):
        self._simulation = simulation
        self._states = []

    @hookimpl
    def whyflow_node_types(self):
        return [whyflow.NodeType("commit", whyflow.Json, self._commit, honours_account=True)]

    def _commit(self, data, ctx):
        number = len(self._states)
        self._states.append("open")
        ctx.leave_receipt({"transaction": number, "round": data.get("round", 0) + 1})

        def arrive():
            if self._states[number] == "aborted":
                raise Failure("shop_silent", "The transaction was ended.")
            self._states[number] = "committed"

        return self._simulation.world.send(data, ctx.idempotency_key, ctx, arrive)

    @hookimpl(tryfirst=True)
    def whyflow_reconcile_effect(self, entry):
        if entry.node_type != "commit":
            return None
        self._simulation.scheduler.check_alive()
        number = entry.receipt and entry.receipt["transaction"]
        if number is not None and self._states[number] == "open":
            self._states[number] = "aborted"
        happened = number is not None and self._states[number] == "committed"
        process = self._simulation.scheduler.current.process.name
        facts = {"run": entry.run, "key": entry.key, "happened": happened, "process": process}
        self._simulation.note("reconciled", **facts, sure=True)
        return whyflow.Reconciled(happened, {"round": entry.receipt["round"]} if happened else None)
