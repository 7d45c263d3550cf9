"""Coding agents in the fake world: their processes, and the machines that have their workspaces."""

import contextlib
import fcntl
import os
import select
import shutil
import socket

from tests.simulator import coder_adapter
from tests.simulator.coding_agent import Agent, Exit, git
from tests.simulator.groups import item_of


class Coders:
    """It notes the programs that work in workspaces, the steps' remarks, and which workspaces there are."""

    # Long enough for the runs of a machine that is gone to be let go.
    patience = coder_adapter.PATIENCE_SECONDS + 10

    def __init__(self, simulation):
        self._simulation = simulation
        self._scheduler = simulation.scheduler
        self._running = []
        self._openers = []

    def simulated(self):
        return coder_adapter.simulated(self._scheduler, self)

    def start(self, program, ctx):
        self._scheduler.check_alive()
        self._running.append(process := SandboxedProcess(self._simulation, program, ctx))
        return process

    def opening(self, workspaces):
        self._openers.append((self._scheduler.current.process, workspaces))

    def closed(self):
        if self._scheduler.current.process.alive:
            self._simulation.faults.at("release")

    def died(self, host):
        """Its sandboxes end with it, and its locks are freed."""
        for process in self._running:
            if process.host is host:
                process.end()
        for owner, workspaces in self._openers:
            if owner is host:
                coder_adapter.unlock(workspaces)

    def note_event(self, run, event):
        if event["type"] == "noted" and event["kind"] == "remark":
            place = {"run": run, "step": event["step"], "item": item_of(event.get("item"))}
            self._simulation.note("remarked", **place, text=event["data"])

    def _workspaces(self, machine="*"):
        return sorted(self._simulation.folder.glob(f"machine{machine}/workspaces/*"))

    def lose_workspaces(self, machine):
        """Those that no step has open."""
        for top in self._workspaces(machine):
            descriptor = os.open(top, os.O_RDONLY)
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(top)
                self._simulation.note("wiped", workspace=top.name)
            os.close(descriptor)

    def take_stock(self, engine, swept=False):
        """The folders first, so that a run which is pruned meanwhile isn't taken to have lost one."""
        found = {top.name: int(top.parents[1].name.removeprefix("machine")) for top in self._workspaces()}
        since = len(self._simulation.trace)
        runs = [run["id"] for run in engine.runs(limit=1000, whole=False)]
        self._simulation.note("stock", workspaces=found, runs=runs, since=since, swept=swept)

    def prune_all(self, inspect):
        """Only one machine prunes. The others' daemons must notice by themselves."""
        inspect(self.take_stock)
        inspect(lambda engine: engine.prune(0))
        self._scheduler.run(coder_adapter.SWEEP_SECONDS + 1, lambda: False)
        inspect(lambda engine: self.take_stock(engine, swept=True))


class SandboxedProcess:
    """A `whyflow.Process`. Its program runs within `wait`, and so freezes and dies with its engine."""

    def __init__(self, simulation, program, ctx):
        self._simulation, self._scheduler, self._ctx = simulation, simulation.scheduler, ctx
        self.host, self.env, self.folder = (
            self._scheduler.current.process,
            program.env,
            program.workspace.folder,
        )
        self.stopped = self._ended = False
        self._socket = None if program.stdout is None else socket.socket(fileno=os.dup(program.stdout))
        self._stopping = ctx.on_stop(self.stop)
        self.number = simulation.note(
            "launched",
            program="agent" if self._socket else "git",
            run=ctx.run_id,
            step=ctx.step,
            item=item_of(ctx.item_path),
            workspace=self.folder.parent.name,
            process=self.host.name,
            machine=self.host.machine,
            files=sorted(os.listdir(self.folder)),
        )

    def __enter__(self):
        self._stopping.__enter__()
        return self

    def __exit__(self, *_):
        self.stop()
        self.end()
        if self._socket:
            self._socket.close()
        self._stopping.__exit__(None, None, None)

    def wait(self):
        try:
            self.sleep(0)
            Agent(self, self._manner()).serve() if self._socket else git(self)
        except Exit:
            return 1
        except Exception as error:  # The step would take it for a crash of the agent.
            self.note("error", text=repr(error))
            raise
        finally:
            self.end()
        return 0

    def _manner(self):
        steps = (step for each in self._simulation.scenario["workflows"].values() for step in each["steps"])
        return next(step for step in steps if step["id"] == self._ctx.step)

    def stop(self):
        self.stopped = True

    def masked_stderr(self):
        return ""

    def end(self):
        if not self._ended:
            self._ended = True
            self.note("exited")
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)

    # For its program

    def note(self, type, **facts):
        self._simulation.note(type, launch=self.number, **facts)

    def pass_point(self, point):
        fault = self._simulation.faults.at(point)
        self.sleep(0)
        return fault

    def sleep(self, seconds, ready=lambda: False):
        self._scheduler.wait(lambda: self.stopped or ready(), seconds)
        if self.stopped:
            raise Exit

    def read(self):
        self.sleep(None, lambda: select.select([self._socket], [], [], 0)[0])
        with contextlib.suppress(ConnectionError):
            if data := self._socket.recv(65536):
                return data
        raise Exit

    def write(self, data):
        try:
            self._socket.sendall(data)
        except ConnectionError:
            raise Exit from None
