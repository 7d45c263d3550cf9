"""Which API keys are resting after a rate limit."""

from __future__ import annotations

import threading


class Rests:
    """Kept by server and key for a whole engine, so it outlasts a connection that is opened afresh."""

    def __init__(self) -> None:
        self._until: dict[tuple[str, str], float] = {}
        self._lock = threading.Lock()

    def begin(self, server: str, key: str, now: float, seconds: float) -> None:
        with self._lock:
            self._until = {each: until for each, until in self._until.items() if until > now}
            self._until[server, key] = now + seconds

    def left(self, server: str, key: str, now: float) -> float:
        """Seconds until a key may be used again."""
        return max(0.0, self._until.get((server, key), now) - now)
