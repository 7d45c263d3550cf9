"""The fake outside world, as a plugin: a shop that takes writes, scripts, a reconciler and a model."""

import json

import attrs

import whyflow
from tests.simulator.groups import item_of
from tests.simulator.sagas import Sagas
from whyflow import Failure, hookimpl

_SEND_SECONDS = 0.03
_HANG_SECONDS = 4.0
_TOUCHY_SECONDS = 0.3


@attrs.frozen
class ShopConfig:
    """The shop needs no settings."""


class Shop(whyflow.Connection):
    destination = "the shop"

    def __init__(self, world):
        self._world = world

    def tools(self):
        def call(arguments, call, ctx):
            return self._world.call(arguments, call.idempotency_key, ctx)

        def cancel(arguments, _, call, ctx):
            return self._world.sagas.cancel(arguments, call.idempotency_key, ctx)

        undo = cancel if self._world.tools_undo else None
        return [
            whyflow.Tool("pay", call, undo=undo),
            whyflow.Tool("put", call, effect="idempotent", undo=undo),
        ]


class World:
    """It notes each write that leaves: whether it `arrived`, and what its sender was `told`."""

    def __init__(self, simulation):
        self._simulation = simulation
        self._scheduler = simulation.scheduler
        self.sagas = Sagas(simulation)
        self.tools_undo = simulation.scenario.get("tools_undo")
        self._arrived = {}
        self._scripts = {}
        self._stuck = set()
        self._open_at = 0.0

    @hookimpl
    def whyflow_connectors(self):
        return [
            whyflow.Connector(
                "shop", ShopConfig, lambda *_: Shop(self), lambda *_: ["pay", "put"], honours_account=True
            )
        ]

    @hookimpl
    def whyflow_node_types(self):
        return [
            whyflow.NodeType(
                "script", whyflow.Json, self._script, clean_up=self._clean_up, honours_account=True
            )
        ]

    @hookimpl
    def whyflow_reconcile_effect(self, entry):
        self._scheduler.check_alive()
        if not self._simulation.scenario["reconciler"]:
            return None
        output = self._arrived.get(entry.key)
        self._simulation.note("reconciled", run=entry.run, key=entry.key, happened=output is not None)
        return whyflow.Reconciled(output is not None, output)

    def call(self, data, key, ctx):
        """A write through the connection to the shop. A touchy one turns away what follows too soon."""
        now, note = self._scheduler.now, self._simulation.note
        call = note("calling", run=ctx.run_id, process=self._scheduler.current.process.name)
        too_fast = self._simulation.scenario.get("touchy_shop", False) and now < self._open_at
        self._open_at = self._open_at if too_fast else now + _TOUCHY_SECONDS
        try:
            return self.send(data, key, ctx, too_fast=too_fast)
        finally:
            note("hung_up", call=call)

    def send(self, data, key, ctx, arrive=lambda: None, too_fast=False):
        simulation, at = self._simulation, self._simulation.faults.at
        self._scheduler.pause()
        at("before_send")
        fault = "refused" if too_fast else at("send")
        if "in_time" in data and ctx.remaining() <= 0:
            raise Failure("timeout", "Like any client, it sends nothing past its timeout.", sent=False)
        output = {"round": data.get("round", 0) + 1}
        arrived = fault not in ("refused", "lost_request")
        if arrived:
            arrive()
            self._arrived[key] = output
        place = {"run": ctx.run_id, "step": ctx.step, "item": item_of(ctx.item_path)}
        process = self._scheduler.current.process.name
        sent = simulation.note("sent", **place, key=key, data=data, arrived=arrived, process=process)
        if arrived and "notify" in data:
            simulation.callbacks.owe(data["notify"], sent)
        self._wait(ctx, _HANG_SECONDS if fault == "hang" else _SEND_SECONDS)
        at("after_send")
        simulation.note("told", sent=sent, answer={None: "done", "refused": "refused"}.get(fault, "nothing"))
        if fault == "refused":
            raise Failure("shop_refused", "The shop said no.", sent=True, too_fast=too_fast)
        if fault is not None:
            raise Failure("shop_silent", "No answer came.")
        return output

    def _wait(self, ctx, seconds):
        stopped = []
        with ctx.on_stop(lambda: stopped.append(True)):
            self._scheduler.wait(stopped.__len__, seconds)
        ctx.raise_if_stopped()

    def _script(self, data, ctx):
        """A script outlives a worker that crashes, until somebody ends it."""
        self._scheduler.check_alive()
        self._scripts[ctx.attempt_id] = ctx.run_id
        parcels = self._simulation.parcels
        try:
            self._simulation.checkout.read(ctx)
            parcels.open_all(data.get("read"), ctx)
            output = self.send(data, ctx.idempotency_key, ctx)
            return output | ({"file": parcels.keep(data, ctx)} if "keeps" in data else {})
        finally:
            if self._scheduler.current.process.alive:
                self._end_script(ctx.attempt_id)

    def _clean_up(self, attempt):
        self._scheduler.check_alive()
        if attempt in self._scripts and attempt not in self._stuck and self._simulation.faults.at("clean_up"):
            self._stuck.add(attempt)
            self._simulation.note("stuck", run=self._scripts[attempt], script=attempt)
        if attempt in self._stuck:
            raise PermissionError
        self._end_script(attempt)

    def _end_script(self, attempt):
        self._scripts.pop(attempt, None)
        if attempt in self._stuck:
            self._stuck.remove(attempt)
            self._simulation.note("unstuck", script=attempt)

    def end_scripts(self, run):
        """A person ends by hand what a run left running."""
        for attempt in [attempt for attempt, owner in self._scripts.items() if owner == run]:
            self._end_script(attempt)

    def model(self, prompt, turns):
        """The prompt lists the calls to make."""
        self._scheduler.wait(seconds=_SEND_SECONDS)
        if self._simulation.faults.at("model"):
            code = ("llm_provider_error", "llm_quota_exhausted")[self._scheduler.turns % 2]
            raise Failure(code, "The model is away.", retry="yes" if "provider" in code else "never")
        calls = json.loads(prompt)
        return calls[turns] if turns < len(calls) else None
