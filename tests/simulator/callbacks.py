"""The shop's callbacks, and the server that takes them."""

from functools import partial

import whyflow

# Before the wait begins, just after, and well after. None is at the very moment.
_DELAYS = (0, 0.04, 1.0, None, None, None, None)


class Callbacks:
    """The shop calls back for each write that arrives with an address, until it gets an answer."""

    def __init__(self, simulation):
        self._simulation = simulation
        self._scheduler = simulation.scheduler
        self._owed = {}
        self._server = None
        self._looks = 0

    @whyflow.hookimpl
    def whyflow_execute_node(self, node_type):
        self._looks += node_type.name == "receive"

    def owe(self, address, sent):
        """`sent` is the write's place in the trace, which the callback brings back."""
        self._owed[sent] = address
        if self._server is None:
            self._start()
        else:
            self._spawn(sent)

    def _start(self):
        self._server = self._simulation.start_process("server")
        self._server.restart = self._start
        for sent in self._owed:
            self._spawn(sent)

    def _spawn(self, sent):
        self._scheduler.spawn(self._server, "main", partial(self._call_back, self._server.engine, sent))

    def _call_back(self, engine, sent):
        looks, delay = self._looks, _DELAYS[sent % len(_DELAYS)]
        self._scheduler.wait(lambda: delay is None and self._looks > looks, 1.0 if delay is None else delay)
        while sent in self._owed:
            try:
                engine.call_back(self._owed[sent], {"from": sent})
            except whyflow.StoreError:
                self._scheduler.wait(seconds=0.2)
            else:
                self._scheduler.check_alive()
                del self._owed[sent]
                self._simulation.note("called_back", sent=sent)
