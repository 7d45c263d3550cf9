"""Threads that ask the same thing at the same time."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.waiting import until
from whyflow_postgres import shared_reads


@pytest.mark.parametrize("fails", [False, True])
def test_those_who_ask_during_a_read_share_the_next_or_its_fault_leaves_each_to_itself(monkeypatch, fails):
    monkeypatch.setattr(shared_reads, "_WAIT_SECONDS", 60)
    wait, waiting = shared_reads._Read.wait, []
    monkeypatch.setattr(shared_reads._Read, "wait", lambda read: (waiting.append(read), wait(read)))
    shared, asked, go_on = shared_reads.SharedReads(), [], threading.Event()

    def ask():
        asked.append(number := len(asked))
        assert go_on.wait(60)
        if fails and number == 1:
            raise OSError
        return [(number,)]

    with ThreadPoolExecutor(4) as threads:
        first = threads.submit(shared.read, "question", ask)
        until(lambda: asked)
        later = [threads.submit(shared.read, "question", ask) for _ in range(3)]
        until(lambda: len(waiting) == 3)
        go_on.set()
    answers = sorted(each.result() for each in later if not each.exception())
    assert (first.result(), answers) == ([(0,)], [[(2,)], [(3,)]] if fails else [[(1,)]] * 3)
