"""The parts that work without a run: triggers, services and secret providers."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import attrs

from whyflow import structs
from whyflow.contracts.checker import Checker
from whyflow.contracts.engine import ServiceEngine
from whyflow.values import Json

E = TypeVar("E", bound=ServiceEngine)


@structs.frozen
class Trigger:
    """A kind of trigger. Some service watches for it and calls `Engine.fire`.

    config: an attrs class with a field named as the kind, and one for each key that may stand beside it.
    times: for a schedule, `times(config, after)` yields its moments after that one, in epoch seconds.
    service: the one that fires it, so that `whyflow why` can tell when it isn't running.
    zone: `zone(config)` names the time zone in which `run.date` is the day. UTC by default.
    follows: `follows(config)` gives the patterns of the workflows whose runs fire it, so that reports can
        tell of those that its account keeps from it.
    """

    kind: str
    config: Any
    check: Callable[[Json, Checker], None] | None = None
    times: Callable[[Any, float], Iterator[float]] | None = None
    service: str | None = None
    zone: Callable[[Any], str] | None = None
    follows: Callable[[Any], list[str]] | None = None


@attrs.frozen(init=False)
class Service:
    """A long-running part of `whyflow serve`. `run(engine, stop)` returns soon after `stop` is set.

    schedules: it is what reports call the scheduler.
    """

    name: str
    run: Callable[[ServiceEngine, threading.Event], None]
    schedules: bool

    def __init__(self, name: str, run: Callable[[E, threading.Event], None], schedules: bool = False) -> None:
        """`run` may ask for the whole `Engine`, as one that serves pages must."""
        self.__attrs_init__(name, run, schedules)  # type: ignore[arg-type]


@structs.frozen
class SecretProvider:
    """`find(name, folder)` gives a secret's value, or None to leave it to the next provider."""

    name: str
    find: Callable[[str, Path], str | None]
