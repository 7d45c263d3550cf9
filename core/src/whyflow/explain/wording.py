"""Names and times, spelled alike in every report."""

from __future__ import annotations

from typing import overload

from whyflow import reports
from whyflow.expressions import Condition
from whyflow.failures import FailureRecord
from whyflow.items import Item, item_words, of_path, path_of
from whyflow.journal.units import Unit
from whyflow.times import time_text
from whyflow.values import Json, to_text

_LINE = 300
HANDED_OVER = {
    "stopped": "Its worker was stopped, and left the rest to the next one",
    "full": "It has to wait for a worker with room",
    "unattended": "It was started from a terminal, so the daemon runs none of its steps",
}


@overload
def when(moment: float) -> str: ...
@overload
def when(moment: None) -> None: ...
def when(moment: float | None) -> str | None:
    return None if moment is None else time_text(moment)


def clock(moment: float) -> str:
    """A moment as a sentence has it: `2030-01-31 09:00:00 UTC`."""
    return f"{time_text(moment)[:19].replace('T', ' ')} UTC"


def seconds(amount: float) -> float:
    """To the microsecond. `round` would go through the number's text."""
    return int(amount * 1e6 + 0.5) / 1e6 if amount > 0 else 0.0


def label(step: str, item: Item) -> str:
    """Such as `book[3.1]`, or `draft (round 2)`."""
    path, rounds = of_path(path_of(item)), item_words(item).partition("round ")[2]
    return step + ("" if path is None else f"[{path}]") + (f" (round {rounds})" if rounds else "")


def name(unit: Unit) -> str:
    return label(unit.step.id, unit.item)


def one_line(value: Json, most: int = _LINE) -> str:
    """Recorded text is already redacted, so cutting it can't split a secret."""
    whole = to_text(value).strip()
    text = " ".join(whole[: 4 * most].split())
    return text if len(text) <= most and len(whole) <= 4 * most else f"{text[: most - 1]}…"


def stop(text: str) -> str:
    """End a sentence, unless it has an ending."""
    return text if not text or text.endswith((".", "?", "!", "…")) else f"{text}."


def gist(failure: FailureRecord) -> str:
    """A failure on one line."""
    return stop(one_line(failure.gist or failure.cause) or failure.title or failure.code)


def status_verb(status: str, *, plural: bool = False) -> str:
    """What follows a run's name: "failed", "was cancelled", "is waiting"."""
    if status in ("succeeded", "failed", "expired"):
        return status
    if status in ("cancelled", "rejected", "interrupted"):
        return f"{'were' if plural else 'was'} {status}"
    return f"{'are' if plural else 'is'} {status}"


def failure_verb(failure: FailureRecord | None) -> str:
    return "was rejected" if failure and failure.trait == "refusal" else "failed"


def by(person: str | None) -> str:
    return f" by {person}" if person else ""


def deciding_parts(condition: Condition) -> str:
    """The words of the parts that gave a condition its result."""
    return "; ".join(part.text for part in condition.parts if part.result == condition.result)


def condition_clause(condition: Condition, whose: str = "its condition") -> str:
    clause = f"{whose} was {'true' if condition.result else 'false'}"
    return f"{clause}: {parts}" if (parts := deciding_parts(condition)) else clause


@overload
def condition_document(condition: Condition) -> reports.ConditionReport: ...
@overload
def condition_document(condition: None) -> None: ...
def condition_document(condition: Condition | None) -> reports.ConditionReport | None:
    if condition is None:
        return None
    return {
        "source": condition.source,
        "result": condition.result,
        "parts": [
            {"source": each.source, "result": each.result, "text": each.text} for each in condition.parts
        ],
    }


def note(text: str, label: str = "") -> reports.LineReport:
    return {"kind": "note", "label": label, "text": text}


def whole_line(line: reports.LineReport) -> str:
    return line["label"] + line["text"]
