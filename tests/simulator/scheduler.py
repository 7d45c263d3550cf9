"""Runs tasks one at a time, in an order that a seed chooses, on a clock that only it moves."""

import itertools
import random

import greenlet

START = 1_700_000_000.0
_TURN_SECONDS = 0.0002
# Most seeds take a few thousand.
MOST_TURNS = 300_000


class Died(BaseException):
    """Unwinds the tasks of a process that is gone. Nothing that they do on the way has any effect."""


class Runaway(BaseException):
    """Ends a simulation that would not end by itself. `trace` is as far as it came."""

    trace = ()


class Process:
    """What a crash ends and a freeze stops as one."""

    def __init__(self, name):
        self.name = name
        self.alive = True
        self.frozen_until = 0.0


class Task:
    """A thread of a process. It can go on once `ready()` is true or the clock has reached `until`.

    `slowness` is how long it takes over each commit of its `act`, so that what it has read grows stale.
    """

    def __init__(self, process, name, body):
        self.process = process
        self.name = name
        self.greenlet = greenlet.greenlet(body)
        self.ready = None
        self.until = 0.0
        self.act = None
        self.slowness = 0

    def can_go_on(self, now):
        return self.process.frozen_until <= now and (self.until <= now or (self.ready and self.ready()))

    def next_chance(self, now):
        return self.process.frozen_until if self.process.frozen_until > now else self.until


class Scheduler:
    """`patience` is the chance that a task which could go on is left to. `on_error` gets what one raises."""

    def __init__(self, seed, patience, on_error):
        self.now = START
        self.turns = 0
        self.current = None
        self.adopters = {}  # By run, the act that started it. Another task may be the one to store it.
        self.atomic = False
        self.serials = itertools.count()
        self._random = random.Random(f"order {seed}")
        self._patience = patience
        self._on_error = on_error
        self._tasks = []
        self._dead = []
        self._main = greenlet.getcurrent()

    def spawn(self, process, name, work):
        def body():
            try:
                work()
            except Died:
                pass
            except Exception as error:
                if process.alive:
                    self._on_error(error)

        task = Task(process, name, body)
        task.greenlet.parent = self._main
        (self._tasks if process.alive else self._dead).append(task)
        return task

    # For tasks

    def check_alive(self):
        if self.current is not None and not self.current.process.alive:
            raise Died

    def wait(self, ready=None, seconds=None):
        """Give the turn away until `ready()`, or for so long."""
        self.check_alive()
        task = self.current
        if task is None:
            raise RuntimeError("Only a task can wait.")
        if self.atomic:
            self.now += seconds
            return
        task.ready, task.until = ready, float("inf") if seconds is None else self.now + seconds
        self._main.switch()

    def pause(self):
        """A place where another task may come in between."""
        self.wait(seconds=0)

    # For whoever directs them

    def run(self, seconds, done=lambda: False):
        """Give turns for so long, or until `done()`. Returns whether that came true."""
        end, task = self.now + seconds, None
        while not done():
            if self.now >= end:
                return False
            task = self._choose(task)
            if task is None:
                self.now = min([end, *(each.next_chance(self.now) for each in self._tasks)])
            else:
                self._give_turn(task)
        return True

    def _choose(self, last):
        now = self.now
        goes_on = last is not None and last.process.alive and not last.greenlet.dead and last.can_go_on(now)
        if goes_on and self._random.random() < self._patience:
            return last
        able = [task for task in self._tasks if task.can_go_on(now)]
        return self._random.choice(able) if able else None

    def _give_turn(self, task):
        self.turns += 1
        if self.turns > MOST_TURNS:
            raise Runaway(f"It took more than {MOST_TURNS:,} turns.")
        self.now += _TURN_SECONDS
        self.current = task
        task.greenlet.switch()
        self.current = None
        if task.greenlet.dead and task.process.alive:
            self._tasks.remove(task)

    def kill(self, process):
        """Its tasks stay where they are, so that none of their clean-up runs. Its own never returns."""
        process.alive = False
        self._dead += [task for task in self._tasks if task.process is process]
        self._tasks = [task for task in self._tasks if task.process is not process]
        if self.current is not None and self.current.process is process:
            self._main.switch()

    def close(self):
        for task in self._tasks:
            task.process.alive = False
        self._dead += self._tasks
        self._tasks = []
        while self._dead:
            self.current = self._dead.pop()
            if self.current.greenlet:
                self.current.greenlet.throw(Died)
        self.current = None
