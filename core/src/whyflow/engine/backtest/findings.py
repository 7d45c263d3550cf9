"""What a backtest finds in one run, and the sum of that over many."""

from __future__ import annotations

import attrs

from whyflow import reports, structs
from whyflow.numbers import Number, number_text

_LONGEST_DETAIL = 400


@structs.define
class Finding:
    """One difference in one run. `does` follows "would", and with `kind` and `step` says which are alike.

    numbers: by name, those that a condition read. rule: that condition.
    unknown: the steps whose fate hangs on an answer that the record lacks. child: the run that it was in.
    """

    kind: reports.DifferenceKind
    step: str | None
    does: str
    detail: str = ""
    numbers: dict[str, Number] = attrs.Factory(dict)
    rule: str = ""
    unknown: list[str] = attrs.Factory(list)
    child: str | None = None

    @property
    def text(self) -> str:
        return self.does + (f" at {self.step}" if self.step else "")


@structs.define
class _Group:
    first: Finding
    runs: list[str] = attrs.Factory(list)
    ranges: dict[str, tuple[Number, Number]] = attrs.Factory(dict)
    unknown: dict[str, None] = attrs.Factory(dict)


class Tally:
    """The findings of many runs. Of each run it keeps only the id, and only if it differs."""

    def __init__(self, workflow: str) -> None:
        self._workflow = workflow
        self._played = self._same = 0
        self._groups: dict[tuple[str, str], _Group] = {}

    def add(self, run: str, findings: list[Finding]) -> None:
        self._played += 1
        self._same += not findings
        for each in findings:
            group = self._groups.setdefault((each.kind, each.text), _Group(each))
            if group.runs[-1:] != [run]:
                group.runs.append(run)
            group.unknown |= dict.fromkeys(each.unknown)
            for name, number in each.numbers.items():
                low, high = group.ranges.get(name, (number, number))
                group.ranges[name] = min(low, number), max(high, number)

    def report(self, unseen: list[str]) -> reports.BacktestReport:
        groups = sorted(self._groups.values(), key=lambda group: -len(group.runs))
        return {
            "workflow": self._workflow,
            "played": self._played,
            "same": self._same,
            "differences": [_difference(group) for group in groups],
            "unseen": unseen,
        }


def _difference(group: _Group) -> reports.BacktestDifference:
    first = group.first
    ranges = [
        f"{name} {number_text(low)} to {number_text(high)}"
        for name, (low, high) in group.ranges.items()
        if low != high
    ]
    detail = "; ".join([*ranges, first.rule]) if ranges else first.detail
    return {
        "kind": first.kind,
        "step": first.step,
        "runs": group.runs,
        "text": first.text,
        "detail": detail if len(detail) <= _LONGEST_DETAIL else detail[: _LONGEST_DETAIL - 1] + "…",
        "unknown": list(group.unknown),
        "concerns": [group.runs[0], *([first.child] if first.child else [])],
    }
