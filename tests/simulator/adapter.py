"""All that the simulator knows of whyflow's insides.

It swaps what whyflow's modules have imported for threads, time and chance, so the real pool, worker loop and
follower run on the scheduler's tasks. For some seeds it also makes the plugins that prepare a step slow.
"""

import contextlib
import fcntl
import functools
import importlib
import os
import pkgutil
import queue
import random
import sys
import threading
import time
from functools import partial

import attrs
import pluggy

import whyflow
import whyflow_agent
import whyflow_agent.conversation
import whyflow_approval
import whyflow_postgres
from tests.simulator import threads
from whyflow.runtime import held_files
from whyflow.runtime.attempts.preparation import Preparation
from whyflow.runtime.runs.recovery import Recovery
from whyflow.runtime.workers.service import _Service
from whyflow.runtime.workers.worker import Worker
from whyflow.sql import SQLiteStore
from whyflow_agent.keys import Rests
from whyflow_agent.messages import Reply, ToolCall
from whyflow_agent.models import ModelConfig, ModelConnection

_WITH_STAND_IN = ("Lock", "RLock", "Condition", "Semaphore", "Event", "Thread")
_WITHOUT_STAND_IN = ("BoundedSemaphore", "Barrier", "Timer", "local")


def _stand_ins(scheduler, seed):
    """By the identity of what each replaces."""
    chance = random.Random(f"ids {seed}")
    kinds = {name: partial(getattr(threads, name), scheduler) for name in _WITH_STAND_IN}
    clock = {
        "time": lambda: scheduler.now,
        "monotonic": lambda: scheduler.now,
        "thread_time": lambda: 0.0,
        "time_ns": lambda: int(scheduler.now * 1e9),
        "sleep": lambda seconds: scheduler.wait(seconds=seconds),
    }
    outside = threads.Thread(scheduler, name="main")
    return {
        id(threading): threads.Module(
            threading, _WITHOUT_STAND_IN, current_thread=lambda: scheduler.current or outside, **kinds
        ),
        id(time): threads.Module(time, **clock),
        id(os): threads.Module(os, urandom=chance.randbytes, getpid=lambda: 1),
        id(queue.SimpleQueue): partial(threads.SimpleQueue, scheduler),
        **{id(getattr(threading, name)): kind for name, kind in kinds.items()},
        **{id(getattr(time, name)): function for name, function in clock.items()},
    }


@functools.cache
def _imports(replaced, with_coder):
    for found in pkgutil.walk_packages(whyflow.__path__, "whyflow."):
        if not found.name.startswith("whyflow.testing"):
            importlib.import_module(found.name)
    for hook in (
        whyflow_approval.whyflow_node_types,
        whyflow_agent.whyflow_node_types,
        whyflow_agent.whyflow_connectors,
    ):
        hook()[0].load()
    if with_coder:  # The protocol's SDK takes as long to import as a few seeds take to play.
        importlib.import_module("whyflow_coder.step")
    with contextlib.suppress(ImportError):
        importlib.import_module("whyflow_postgres.store")
    modules = [module for name, module in sys.modules.items() if name.startswith("whyflow")]
    return [
        (each, name, real) for each in modules for name, real in vars(each).items() if id(real) in replaced
    ]


def _slowed(run, scheduler, chance):
    def slow(errand):
        # Short enough to share the turn, or long enough for the run to go on without it.
        scheduler.wait(seconds=chance.choice([0, 0, 0.005, 0.1, 0.3]))
        run(errand)

    return slow


def _noting_acts(adopt, scheduler):
    def noted(worker, pending, *, stored):
        if not stored:
            scheduler.adopters[pending.row.id] = scheduler.current.act
        adopt(worker, pending, stored=stored)

    return noted


def _only_hooks(parse):
    """pluggy examines every attribute of every plugin for each new process, which takes a tenth of a soak."""
    return lambda manager, plugin, name: parse(manager, plugin, name) if name.startswith("whyflow_") else None


@contextlib.contextmanager
def simulated(scheduler, seed, is_full, with_coder):
    """Within the block, whyflow's threads and time are the scheduler's, and its ids come from the seed."""
    stand_ins = _stand_ins(scheduler, seed)
    imports = _imports(frozenset(stand_ins), with_coder)
    errands = [(kind, "run", kind.run) for kind in (Preparation, Recovery) if seed % 8 == 3]
    for module, name, real in imports:
        setattr(module, name, stand_ins[id(real)])
    for kind, name, real in errands:
        setattr(kind, name, _slowed(real, scheduler, random.Random(f"errands {seed}")))
    adopt, Worker.adopt = Worker.adopt, _noting_acts(Worker.adopt, scheduler)
    held_files.fcntl = threads.Module(fcntl, flock=threads.FileLocks(scheduler).flock)
    room = _Service._room
    _Service._room = lambda service: 0 if is_full() else room(service)
    parse = pluggy.PluginManager.parse_hookimpl_opts
    pluggy.PluginManager.parse_hookimpl_opts = _only_hooks(parse)
    try:
        yield
    finally:
        held_files.fcntl = fcntl
        pluggy.PluginManager.parse_hookimpl_opts, Worker.adopt = parse, adopt
        for owner, name, real in [*imports, *errands, (_Service, "_room", room)]:
            setattr(owner, name, real)


def open_store(folder, url):
    return whyflow_postgres.open_store(url, folder) if url else SQLiteStore(folder / "whyflow.db")


def shipped_plugins(model):
    """Approvals, and the real agent node with `model` in the place of a server.

    `model(prompt, turns)` gives the next call as a name and arguments, or None to end the conversation.
    """

    class Scripted(ModelConnection):
        def complete(self, request, key, ctx):
            turns = sum(isinstance(each, Reply) for each in request.messages)
            call = model(request.messages[0].text, turns)
            return Reply("" if call else "Done.", [ToolCall(f"call{turns}", *call)] if call else []), None

    class Agents:
        whyflow_node_types = staticmethod(whyflow_agent.whyflow_node_types)

        @whyflow.hookimpl
        def whyflow_connectors(self):
            [deferred] = whyflow_agent.whyflow_connectors()
            [real] = [each for each in deferred.load() if each.type == "openai"]
            return [attrs.evolve(real, config=ModelConfig, open=partial(Scripted, "openai", Rests()))]

    return [whyflow_approval, Agents()]
