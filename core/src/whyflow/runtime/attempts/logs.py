"""An attempt's log: redacted first, then cut to its beginning and its end."""

from __future__ import annotations

import itertools
import threading
from collections import deque

from whyflow.journal.events import Logged
from whyflow.journal.streams import LOG_PAUSED
from whyflow.journal.units import Unit
from whyflow.masking import MaskRules
from whyflow.secrets import RedactingStream, Redactor


class Log:
    """One attempt's log. Its beginning is handed on as it comes, and its end once the attempt is over."""

    def __init__(self, unit: Unit, redactor: Redactor, size: int) -> None:
        self._unit = unit
        self._redactor = redactor
        self._streams: dict[str, RedactingStream] = {}
        self._half = size // 2
        earlier = (len(each.text) for each in unit.attempts[-1].extras if isinstance(each, Logged))
        self._room = max(0, self._half - sum(earlier))
        self._head: list[tuple[str, bytes]] = []
        self._tail: deque[tuple[str, bytes]] = deque()
        self._tail_size = 0
        self._cut = 0
        self._lock = threading.Lock()

    @property
    def has_news(self) -> bool:
        return bool(self._head)

    def write(self, text: str, stream: str, rules: MaskRules | None) -> None:
        with self._lock:
            if stream not in self._streams:
                self._streams[stream] = self._redactor.stream(rules)
            self._keep(stream, self._streams[stream].feed(text))

    def _keep(self, stream: str, text: str) -> None:
        data = text.encode(errors="replace")
        if self._room and data:
            head = data[: self._room].decode(errors="ignore").encode()
            self._room = max(0, self._room - len(data))
            self._head.append((stream, head))
            data = data[len(head) :]
            if not self._room:
                self._head.append((LOG_PAUSED, b""))
        if data:
            self._tail.append((stream, data))
            self._tail_size += len(data)
        while (excess := self._tail_size - self._half) > 0:
            oldest, data = self._tail.popleft()
            if len(data) > excess:
                self._tail.appendleft((oldest, data[excess:]))
            self._tail_size -= min(excess, len(data))
            self._cut += min(excess, len(data))

    def take(self, now: float, *, last: bool = False) -> list[Logged]:
        with self._lock:
            for name, stream in self._streams.items() if last else ():
                self._keep(name, stream.flush())
            events = self._events(now, self._head)
            self._head = []
            if last and self._tail:
                end = self._events(now, list(self._tail))
                end[0].cut = self._cut
                events += end
            return events

    def _events(self, now: float, pieces: list[tuple[str, bytes]]) -> list[Logged]:
        step, item = self._unit.step.id, self._unit.item
        return [
            Logged(now, step, item, stream, b"".join(data for _, data in run).decode(errors="ignore"))
            for stream, run in itertools.groupby(pieces, key=lambda piece: piece[0])
        ]
