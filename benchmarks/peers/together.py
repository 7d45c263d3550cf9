"""Work on many threads and in several processes, in the same way for every engine's driver."""

import contextlib
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

AT_ONCE = 32
WORKERS = 2


def at_once(work, times):
    """The results of so many calls, of which `AT_ONCE` are under way at a time."""
    with ThreadPoolExecutor(AT_ONCE) as threads:
        return list(threads.map(lambda _: work(), range(times)))


@contextlib.contextmanager
def workers(*arguments, count=WORKERS):
    """Processes of this Python, once each has called `until_dismissed`."""
    with contextlib.ExitStack() as stack:
        command = [sys.executable, *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        processes = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(count)]
        if not all(each.stdout.readline() for each in processes):
            raise RuntimeError("A worker did not start.")
        yield processes


def until_dismissed():
    print("ready", flush=True)
    sys.stdin.read()


def wait_while(has_work, seconds=600):
    give_up = time.monotonic() + seconds
    while has_work():
        if time.monotonic() > give_up:
            raise RuntimeError("The workers have ended, or are stuck.")
        time.sleep(0.05)
