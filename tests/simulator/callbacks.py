"""The shop's callbacks, and the server that takes them."""

import whyflow

# Before the wait begins, just after, and well after. None is at the very moment.
_DELAYS = (0, 0.04, 0.1, 1.0, None, None, None)


class Callbacks:
    """The shop calls back for each write that arrives with an address, until it gets an answer."""

    def __init__(self, simulation):
        self._simulation = simulation
        self._scheduler = simulation.scheduler
        self._owed = []
        self._serving = False
        self._looks = 0

    @whyflow.hookimpl
    def whyflow_execute_node(self, node_type):
        self._looks += node_type.name == "receive"

    def owe(self, address, sent):
        """`sent` is the write's place in the trace, which the callback brings back."""
        self._owed.append((sent, address))
        if not self._serving:
            self._serving = True
            self._start()

    def _start(self):
        process = self._simulation.start_process("server")
        process.restart = self._start
        self._scheduler.spawn(process, "main", lambda: self._serve(process.engine))

    def _serve(self, engine):
        while True:
            self._scheduler.wait(self._owed.__len__)
            sent, address = first = self._owed[0]
            self._linger(_DELAYS[sent % len(_DELAYS)])
            try:
                engine.call_back(address, {"from": sent})
            except whyflow.StoreError:
                self._scheduler.wait(seconds=0.2)
            else:
                self._scheduler.check_alive()
                self._owed.remove(first)
                self._simulation.note("called_back", sent=sent)

    def _linger(self, seconds):
        looks = self._looks
        if seconds is None:
            self._scheduler.wait(lambda: self._looks > looks, 0.2)
        else:
            self._scheduler.wait(seconds=seconds)
