"""Delivery of the letters that are due, by whichever process claims each first.

A letter is claimed by moving its due time past the try, so that one whose sender dies comes due again. It
may then arrive twice, which is better than never.
"""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

import attrs

from whyflow import lazy
from whyflow.contracts.store import Change, Conflict, Put, RunQuery, StoreError
from whyflow.runtime import records
from whyflow.runtime.host import Host

if TYPE_CHECKING:
    from whyflow.runtime.outbox import letters, sending
    from whyflow.runtime.outbox.letters import Letter
    from whyflow.runtime.outbox.sending import Sender
else:
    letters = lazy.module("whyflow.runtime.outbox.letters")
    sending = lazy.module("whyflow.runtime.outbox.sending")

_PAGE = 200
_LOOK_SECONDS = 0.5
_FIRST_DELAY = 2.0
_LONGEST_DELAY = 600.0
_LONGEST_TRY = 120.0
_WAIT_SECONDS = 0.02

log = logging.getLogger("whyflow")

_Lane = tuple[str | None, str]


class Courier:
    """Delivers letters. Each connection has a thread while it has any, so a slow one holds up no other."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._store = host.store
        self._lanes: dict[_Lane, dict[str, None]] = {}
        self._in_hand: dict[str, str | None] = {}
        self._lock = threading.Lock()

    def keep_delivering(self, stop: threading.Event) -> None:
        """A daemon's chore."""
        while not stop.wait(_LOOK_SECONDS):
            with contextlib.suppress(StoreError):
                self.deliver()
        self.wait()

    def deliver(self, tree: str | None = None) -> None:
        """Begin to deliver what is due: all of it, or that of one tree of runs."""
        due = list(self._due())
        if due and tree is not None:
            runs = self._runs_of(tree)
            due = [letter for letter in due if letter.run in runs]
        for letter in due:
            self._queue(letter)

    def posted(self, puts: Sequence[Put]) -> None:
        """Begin to deliver what this process has just posted, since no daemon may be running."""
        for put in puts:
            if put.value is not None:
                letter = records.LETTERS.load(put.value)
                if letter.due <= self._host.clock.now():
                    self._queue(letter)

    def wait(self, tree: str | None = None) -> None:
        """Until each letter in hand has had its try: all of them, or those of one tree of runs.

        Once the engine is stopping, a try gets the grace that steps get.
        """
        if not self._in_hand:
            return
        runs = None if tree is None else self._runs_of(tree)
        grace = self._host.settings.grace
        while self._has_in_hand(runs) and grace >= 0 and not self._host.hurried():
            time.sleep(_WAIT_SECONDS)
            grace -= _WAIT_SECONDS * bool(self._host.stops)

    def undelivered(self) -> list[Letter]:
        """Those that have failed and are still wanted, oldest first."""
        found = (records.LETTERS.get(self._store, id) for id, _ in records.LETTERS_FAILING.items(self._store))
        sender = sending.Sender(self._host)
        failing = [each for each in found if each and each.error and sender.wanted(each)]
        return sorted(failing, key=lambda each: each.posted_at)

    def _has_in_hand(self, runs: set[str] | None) -> bool:
        with self._lock:
            return any(runs is None or run in runs for run in self._in_hand.values())

    def _runs_of(self, tree: str) -> set[str]:
        return {row.id for row in self._store.runs(RunQuery(tree=tree))}

    def _due(self) -> Iterator[Letter]:
        end, past = records.in_time(self._host.clock.now()) + ".", None
        while page := records.LETTERS_DUE.items(self._store, past=past, limit=_PAGE if past else 1):
            for past, id in page:
                if past > end:
                    return
                if id in self._in_hand:
                    continue
                if (letter := records.LETTERS.get(self._store, id)) and letters.due_key(letter) == past:
                    yield letter
                else:
                    withdrawn = [] if letter else [records.LETTERS_FAILING.put(id, None)]
                    self._store.commit(Change(puts=[records.LETTERS_DUE.put(past, None), *withdrawn]))

    def _queue(self, letter: Letter) -> None:
        lane = (None if letter.shared else letter.workflow, letter.connection)
        with self._lock:
            if letter.id in self._in_hand:
                return
            self._in_hand[letter.id] = letter.run
            if lane not in self._lanes:
                self._lanes[lane] = {}
                threading.Thread(target=self._drain, args=[lane], name="whyflow-courier", daemon=True).start()
            self._lanes[lane][letter.id] = None

    def _drain(self, lane: _Lane) -> None:
        sender, id = sending.Sender(self._host), None
        while (id := self._next(lane, id)) is not None:
            try:
                if not self._host.stops:
                    self._deliver(sender, id)
            except (Conflict, StoreError):
                continue  # Another process has it, or it comes due again.
            except Exception:
                log.exception("A message is put off by a fault.")

    def _next(self, lane: _Lane, done: str | None) -> str | None:
        with self._lock:
            if done is not None:
                del self._lanes[lane][done]
                del self._in_hand[done]
            if (id := next(iter(self._lanes[lane]), None)) is None:
                del self._lanes[lane]
            return id

    def _deliver(self, sender: Sender, id: str) -> None:
        letter = records.LETTERS.get(self._store, id)
        if letter is None or letter.due > self._host.clock.now():
            return
        if not sender.wanted(letter):
            log.info("A message for %s is no longer wanted: %s", letter.connection, letter.about)
            self._replace(letter, None)
        elif letter.after and (earlier := records.LETTERS.get(self._store, letter.after)):
            due = max(earlier.due if earlier.error else 0, self._host.clock.now()) + _LOOK_SECONDS
            self._replace(letter, attrs.evolve(letter, due=due))
        else:
            letter, error = self._try(sender, self._claim(letter))
            self._replace(letter, self._delivered(letter) if error is None else self._failed(letter, error))

    def _claim(self, letter: Letter) -> Letter:
        claimed = attrs.evolve(letter, due=self._host.clock.now() + self._host.settings.lease)
        self._replace(letter, claimed)
        return claimed

    def _try(self, sender: Sender, letter: Letter) -> tuple[Letter, str | None]:
        """The plugin works on a thread of its own, so that the claim is renewed meanwhile."""
        outcome: SimpleQueue[str | None] = SimpleQueue()
        deadline = time.monotonic() + _LONGEST_TRY
        threading.Thread(target=lambda: outcome.put(sender.send(letter)), daemon=True).start()
        while time.monotonic() < deadline:
            try:
                return letter, outcome.get(timeout=self._host.settings.lease / 3)
            except Empty:
                letter = self._claim(letter)
        return letter, "The connection gave no answer in two minutes."

    def _delivered(self, letter: Letter) -> Letter | None:
        log.info("Told %s: %s", letter.connection, letter.about)
        if letter.every is None:
            return None
        due = self._host.clock.now() + letter.every
        return attrs.evolve(letter, due=due, delivered=letter.delivered + 1, tries=0, error=None)

    def _failed(self, letter: Letter, error: str) -> Letter:
        if error != letter.error:
            log.warning(
                "A message for %s is undelivered, and will be tried again. %s", letter.connection, error
            )
        delay = min(_FIRST_DELAY * 2 ** min(letter.tries, 20), _LONGEST_DELAY)
        return attrs.evolve(letter, due=self._host.clock.now() + delay, tries=letter.tries + 1, error=error)

    def _replace(self, old: Letter, new: Letter | None) -> None:
        """A `Conflict` unless the stored letter is still `old`."""
        own, *due = letters.filed(new) if new else [records.LETTERS.put(old.id, None)]
        own.if_value = records.LETTERS.dump(old)
        if new is None or letters.due_key(new) != letters.due_key(old):
            due.append(records.LETTERS_DUE.put(letters.due_key(old), None))
        failing = records.LETTERS_FAILING.put(old.id, "" if new and new.error else None, run=old.run)
        self._store.commit(Change(puts=[own, *due, failing]))
