"""Values that a journal refers to rather than holds: what a step read, received and sent."""

from __future__ import annotations

from collections.abc import Iterable

from whyflow import reports
from whyflow.expressions import path_name
from whyflow.journal.codec import dumps
from whyflow.journal.reading import LARGE
from whyflow.journal.scope import look_up
from whyflow.journal.state import RunState
from whyflow.journal.units import AttemptState, Entry, Unit
from whyflow.values import Json, Keys, fits, path_text, put

RUN_ALLOWANCE = 4 << 20
_MOST_NEAR_MISSES = 5


class Repeats:
    """Bounds how much of large values a document repeats, since every step may read the same one.

    `left_out` counts the values that became null. Without an allowance, all are kept.
    """

    def __init__(self, allowance: int | None = None) -> None:
        self._room = allowance
        self._sizes: dict[int, tuple[Json, int]] = {}
        self.left_out = 0

    def keep(self, value: Json) -> Json:
        if self._room is None or not isinstance(value, str | list | dict):
            return value
        if id(value) not in self._sizes:
            if fits(value, LARGE):
                return value
            # The value is held so that no other takes its id.
            self._sizes[id(value)] = value, len(dumps(value)) if self._room else 1
        if (size := self._sizes[id(value)][1]) > self._room:
            self.left_out += 1
            return None
        self._room -= size
        return value


def received(state: RunState, unit: Unit, attempt: AttemptState, repeats: Repeats) -> Json:
    config = attempt.started.received
    for place, path in attempt.started.links:
        if _leads_somewhere(config, place):
            config = put(config, place, repeats.keep(look_up(state, unit, path, attempt.round)))
    return config


def _leads_somewhere(value: Json, place: Keys) -> bool:
    """Masking may have replaced a container on the way, and then nothing inside it may be shown."""
    for key in place:
        in_list = isinstance(value, list) and isinstance(key, int) and key < len(value)
        if not (in_list or (isinstance(value, dict) and key in value)):
            return False
        value = value[key]
    return value is None


def sent(state: RunState, entry: Entry, repeats: Repeats) -> Json:
    own = not entry.started.operation
    return received(state, entry.unit, entry.attempt, repeats) if own else entry.started.input


def unit_reads(state: RunState, unit: Unit, repeats: Repeats) -> list[reports.ReadReport]:
    """What its condition, its list, its last attempt and the end of that round read."""
    paths, round = unit.reads, 1
    if unit.attempts:
        paths, round = paths + unit.attempts[-1].started.reads, unit.attempts[-1].round
    if unit.inner is not None:
        paths, round = paths + (unit.inner.made.reads if unit.inner.made else ()), unit.inner.round
    if len(unit.rounds) == round:
        paths += unit.rounds[-1].ended.reads
    return reads(state, unit, paths, repeats, round)


def reads(
    state: RunState, unit: Unit | None, paths: Iterable[Keys], repeats: Repeats, round: int = 1
) -> list[reports.ReadReport]:
    return [
        {
            "path": path_text(path),
            "name": path_name(path),
            "step": str(path[1]) if path[0] == "steps" else None,
            "value": repeats.keep(look_up(state, unit, path, round)),
        }
        for path in dict.fromkeys(paths)
        # A reused step may have read one that this version lacks.
        if path[0] != "steps" or (len(path) > 1 and path[1] in state.workflow.by_id)
    ]


def near_misses(unit: Unit) -> list[str]:
    """Where a guard of the step, or of its items, hid a key that looks misspelt."""
    found: dict[str, None] = dict.fromkeys(unit.loop.near_misses or ()) if unit.loop else {}
    for each in (unit, *(unit.loop.units if unit.loop else ())):
        ends = [round.ended for round in each.rounds[-1:]]
        conditions = filter(None, (each.condition, *(end.condition for end in ends)))
        misses = [source.near_misses for source in conditions]
        misses += [attempt.started.near_misses for attempt in each.attempts[-1:]]
        misses += [end.near_misses for end in ends]
        misses += [each.inner.made.near_misses] if each.inner and each.inner.made else []
        found |= dict.fromkeys(text for texts in misses for text in texts or ())
        if len(found) >= _MOST_NEAR_MISSES:
            break
    return list(found)[:_MOST_NEAR_MISSES]
