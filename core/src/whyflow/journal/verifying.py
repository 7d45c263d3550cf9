"""When to look for a write in doubt, and when to stop. Part of `decide`."""

from __future__ import annotations

from whyflow.journal import events as ev
from whyflow.journal.units import Entry

RESENDER = "verify"
"""Stands where a person's name would, in the choice to resend."""

# How long a sender that may be alive is waited for, before a person is asked.
_PATIENCE = 300.0
_FIRST_PAUSE = 1.0


def wait_for_look(entry: Entry, until: float | None = None) -> ev.Wait:
    """Without `until`, the look is due."""
    return ev.Wait("in_doubt", "verify", until, entry=entry.slot)


def needs_first_look(entry: Entry) -> bool:
    watched = entry.state == "in_doubt" and entry.started.watch is not None
    return watched and not entry.looks and entry.resolution is None and entry.unit.halt != "kill"


def may_resend(entry: Entry, began: float) -> bool:
    """Whether a look that began then, and found nothing, is late enough to send the write again."""
    due = _resend_at(entry, None)
    return due is not None and began >= due and entry.unit.halt is None


def next_look(entry: Entry, now: float, *, sender_gone: bool) -> float | None:
    """After a look that settled nothing. The pauses double, and None leaves the write to a person."""
    watch = entry.started.watch
    assert watch is not None
    if entry.started.repeatable or entry.unit.halt is not None:
        return None
    first = entry.looks[0].at if entry.looks else now
    resend_at = _resend_at(entry, now if sender_gone else None)
    last = (resend_at or first) + watch.look_for
    if resend_at is None and _will_resend(entry):
        last = max(last, first + _PATIENCE)
    if now >= last:
        return None
    pause = max(_FIRST_PAUSE, min(now - first, (last - first) / 8))
    return min(now + pause, resend_at if resend_at and resend_at > now else last)


def _will_resend(entry: Entry) -> bool:
    watch = entry.started.watch
    resent = any(isinstance(each, ev.EffectResolved) and each.by == RESENDER for each in entry.history)
    return watch is not None and watch.resend_after is not None and not (resent or entry.started.repeatable)


def _resend_at(entry: Entry, gone_at: float | None) -> float | None:
    """`resend_after` counts from when the sender was known to have stopped."""
    gone_at = next((each.at for each in entry.looks if each.sender_gone), gone_at)
    if gone_at is None or entry.started.watch is None or not _will_resend(entry):
        return None
    return gone_at + (entry.started.watch.resend_after or 0)
