"""Carrying out a request once, however often it is sent, and only while its sender's view holds."""

from __future__ import annotations

import contextlib
import hashlib
import time
from collections.abc import Callable
from typing import TypeAlias

import attrs

from whyflow.actions import on
from whyflow.contracts.store import Change, StoreError
from whyflow.engine import wire
from whyflow.failures import Refused
from whyflow.jsontext import to_stored
from whyflow.runtime import preconditions, records
from whyflow.runtime.host import Host
from whyflow.runtime.records import KeyedRequest
from whyflow.runtime.request_marks import RequestMark, Superseded, marking
from whyflow.runtime.workers.heartbeat import live_services
from whyflow.runtime.workers.process_lock import process_of
from whyflow.values import Json

Recover: TypeAlias = Callable[[list[str], list[str]], Json]

_KEPT_SECONDS = 86400
_WAIT_SECONDS = 3.0
_PAGE = 50


class Once:
    """Remembers, for a day, what each keyed request changed and answered."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._store = host.store

    def once(self, key: str, request: Json, act: Callable[[], Json], recover: Recover | None = None) -> Json:
        """What `act` gives or refuses. Once it has changed anything, the same `key` gets that again.

        That holds for every engine on the database. `request` is what was asked, and must be the same.
        recover: gives the answer, or None, if the engine died before storing one. It gets the runs that
            the request had started, and those that it had sent a decision or a stop.
        """
        key, asked = _digest(key), _digest(request)
        if records.REQUESTS.get(self._store, key) is None:
            with contextlib.suppress(Superseded):
                return self._first(key, asked, act)
        return self._again(key, asked, recover)

    def provided(self, check: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
        """Call `check` now, and again for each change to a workflow or an account and each live start.

        If it raises, that change isn't made. If not, what it read of them is still so in the commit.
        """
        return preconditions.provided(check)

    def _first(self, key: str, asked: str, act: Callable[[], Json]) -> Json:
        # Sealed, since a hash would let a short secret among the inputs be guessed.
        host, sealed = self._host, self._host.vault.seal(asked)
        now, holder = self._store.now(), host.process_lock.enter()
        mark = RequestMark(self._store, key, KeyedRequest(sealed, holder, now))
        try:
            result = _marked(mark, act)
        except StoreError:
            self._finish(mark, None)
            raise
        except Refused as refused:
            # What the other copy did may be the reason for the refusal.
            if mark.is_superseded():
                raise Superseded from None
            self._finish(mark, {"refusal": wire.refusal_to_json(refused)})
            raise
        except BaseException:
            self._finish(mark, None)
            raise
        else:
            self._finish(mark, {"result": result}, always=True)
            return result
        finally:
            host.process_lock.leave(holder, left_leases=False)

    def _finish(self, mark: RequestMark, answer: Json, *, always: bool = False) -> None:
        """If this can't be stored, the mark alone still keeps the request from being repeated."""
        if mark.made or always:
            over = attrs.evolve(mark.request, over=True, answer=answer and self._host.vault.seal(answer))
            with contextlib.suppress(StoreError):
                mark.along_with(lambda puts: self._store.commit(Change(puts=puts)), over)

    def _again(self, key: str, asked: str, recover: Recover | None) -> Json:
        first = self._settled(key, asked)
        if first.answer is not None:
            answer = self._host.vault.unseal(first.answer)
            if "refusal" in answer:
                raise wire.refusal_from_json(answer["refusal"])
            return answer["result"]
        if recover is not None and (result := recover(first.started, first.told)) is not None:
            return result
        raise Refused(
            "The server was cut off while it carried this out, and may have done all of it or a part.",
            "It was not repeated. Look at how things stand before you ask anew.",
            code="answer_lost",
            actions=[on("show", run) for run in dict.fromkeys([*first.started, *first.told])],
        )

    def _settled(self, key: str, asked: str) -> KeyedRequest:
        """The first copy's record, once nobody is at work on it."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while first := records.REQUESTS.get(self._store, key):
            if self._host.vault.unseal(first.asked) != asked:
                message = "This request key has been used for another request."
                raise Refused(message, "Give each request a key of its own.", code="request_conflict")
            if first.over:
                return first
            if not self._is_at_work(first):
                # It may have finished since it was read.
                return records.REQUESTS.get(self._store, key) or first
            if time.monotonic() > deadline:
                break
            time.sleep(0.1)
        message = "This request is still being carried out."
        raise Refused(message, "For its answer, send it again with the same key.", code="in_progress")

    def _is_at_work(self, request: KeyedRequest) -> bool:
        host = self._host
        if host.process_lock.is_dead(request.holder):
            return False
        serving = {process_of(each["holder"]) for each in live_services(host)}
        return process_of(request.holder) in serving or self._store.now() < request.at + host.settings.lease


def forget_old_requests(host: Host) -> None:
    past = None
    while page := records.REQUESTS.items(host.store, past=past, limit=_PAGE):
        oldest, past = host.store.now() - _KEPT_SECONDS, page[-1][0]
        if old := [records.REQUESTS.put(key, None) for key, each in page if each.at < oldest]:
            host.store.commit(Change(puts=old))


def _marked(mark: RequestMark, act: Callable[[], Json]) -> Json:
    token = marking.set(mark)
    try:
        return act()
    finally:
        marking.reset(token)


def _digest(value: Json) -> str:
    return hashlib.sha256(to_stored(value).encode()).hexdigest()
