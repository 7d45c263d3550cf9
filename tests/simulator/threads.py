"""Stand-ins for the standard library's threads, locks, queues and time, on the scheduler's tasks."""

from collections import deque
from queue import Empty


class Lock:
    def __init__(self, scheduler):
        self._scheduler = scheduler
        self._depth = 0
        self._owner = None

    def _free(self):
        return not self._depth

    def acquire(self, blocking=True, timeout=-1):
        if not self._free() and blocking:
            self._scheduler.wait(lambda: not self._depth, None if timeout < 0 else timeout)
        if not self._free():
            return False
        self._depth += 1
        self._owner = self._scheduler.current
        return True

    def release(self, *_):
        self._depth -= 1

    def locked(self):
        return self._depth > 0

    __enter__ = acquire
    __exit__ = release


class RLock(Lock):
    def _free(self):
        return not self._depth or self._owner is self._scheduler.current


class Condition(RLock):
    _notices = 0

    def notify_all(self):
        self._notices += 1

    def wait(self, timeout=None):
        seen, depth, self._depth = self._notices, self._depth, 0
        self._scheduler.wait(lambda: self._notices != seen, timeout)
        self.acquire()
        self._depth = depth
        return self._notices != seen


class Semaphore:
    def __init__(self, scheduler, value=1):
        self._scheduler = scheduler
        self._value = value

    def __enter__(self):
        while not self._value:
            self._scheduler.wait(lambda: self._value)
        self._value -= 1

    def __exit__(self, *_):
        self._value += 1


class Event:
    def __init__(self, scheduler):
        self._scheduler = scheduler
        self._set = False

    def is_set(self):
        return self._set

    def set(self):
        self._set = True

    def clear(self):
        self._set = False

    def wait(self, timeout=None):
        self._scheduler.wait(self.is_set, timeout)
        return self._set


class SimpleQueue:
    def __init__(self, scheduler):
        self._scheduler = scheduler
        self._items = deque()
        self._serial = next(scheduler.serials)

    def __hash__(self):
        # The order of a set of queues must not depend on where they lie in memory.
        return self._serial

    def put(self, item):
        self._items.append(item)

    def empty(self):
        return not self._items

    def get(self, block=True, timeout=None):
        if block:
            self._scheduler.wait(self._items.__len__, timeout)
        if not self._items:
            raise Empty
        return self._items.popleft()

    def get_nowait(self):
        return self.get(block=False)


class Thread:
    def __init__(self, scheduler, group=None, target=None, name="", args=(), daemon=None):
        self._scheduler = scheduler
        self._work = lambda: target(*args)
        self.name = name

    def start(self):
        self._task = self._scheduler.spawn(self._scheduler.current.process, self.name, self._work)

    def join(self, timeout=None):
        self._scheduler.wait(lambda: self._task.greenlet.dead, timeout)


class FileLocks:
    """Exclusive locks on files, for code that holds one while it waits. Closing or a death frees one."""

    def __init__(self, scheduler):
        self._scheduler = scheduler
        self._holders = {}

    def _is_free(self, path):
        file, task = self._holders.get(path, (None, None))
        return file is None or file.closed or not task.process.alive

    def flock(self, file, _):
        while not self._is_free(file.name):
            self._scheduler.wait(lambda: self._is_free(file.name))
        self._holders[file.name] = file, self._scheduler.current


class Module:
    """A module with some of its names replaced. Those that are `missing` would stall the scheduler."""

    def __init__(self, real, missing=(), **replaced):
        self.__dict__.update(replaced, _real=real, _missing=missing)

    def __getattr__(self, name):
        if name in self._missing:
            raise NotImplementedError(f"The simulator has no stand-in for {self._real.__name__}.{name}.")
        return getattr(self._real, name)
