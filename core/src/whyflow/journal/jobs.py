"""Jobs: the runs that are tries at the same work, and the names of their writes.

A run, its retries and its reruns share a job, whose id is that of the first. A child's job is named after
its parent's and its place in it, so the children that related runs start at one place share a job too.

Consent is a sorted list of names of earlier writes. Each begins with its job, so that a child's share is a
range. What holds for all of a run's children begins with `_EVERYWHERE`.
"""

from __future__ import annotations

import bisect
import hashlib
from collections.abc import Iterator, Sequence

from whyflow.items import Item

_EVERYWHERE = "*"
_PAST_ALL = "~"


def child_job(job: str, step: str, item: Item, round: int, key: str) -> str:
    place = f"{step} {item} {round} {key}".encode(errors="replace")
    return f"{job}/{hashlib.blake2s(place, digest_size=8).hexdigest()}"


def enclosing(job: str) -> Iterator[str]:
    """The jobs of its ancestors."""
    while job := job.rpartition("/")[0]:
        yield job


def write_name(job: str, run: str, slot: str, sending: int, *, in_doubt: bool) -> str:
    """Names one sending. Consent to repeat a write in doubt lapses if it turns out to have been made."""
    return f"{job} {run} {sending}{'?' * in_doubt} {slot}"


def undoing_name(run: str, slot: str, sending: int) -> str:
    """Names a write of a `finally`, in spite of which earlier work is reused."""
    return f"{_EVERYWHERE}undoing {run} {sending} {slot}"


def deleted_name(tree: str) -> str:
    """Names whatever a deleted run and its children wrote."""
    return f"{_EVERYWHERE}deleted {tree}"


def covers(consent: Sequence[str], name: str) -> bool:
    place = bisect.bisect_left(consent, name)
    return place < len(consent) and consent[place] == name


def share(consent: Sequence[str], job: str) -> list[str]:
    """The part of a run's consent that concerns a child's job."""
    ranges = (
        (bisect.bisect_left(consent, start), bisect.bisect_left(consent, start + _PAST_ALL))
        for start in (_EVERYWHERE, job)
    )
    return [name for first, last in ranges for name in consent[first:last]]
