"""The run inspector, the HTTP API and webhooks for whyflow."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

import attrs

import whyflow

if TYPE_CHECKING:
    import click

    from whyflow_web.plugin_routes import Route, RouteRequest
else:

    def __getattr__(name):
        """Every command imports this module, and few of them need routes."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from whyflow_web import plugin_routes

        return getattr(plugin_routes, name)


__all__ = ["Route", "RouteRequest"]

whyflow_api = 1


def _check_port(_settings: object, _field: object, port: int) -> None:
    if not 0 <= port <= 65535:
        raise ValueError("port must be between 0 and 65,535")


@attrs.frozen
class Settings:
    """This plugin's keys in `settings.yaml`."""

    host: str = "127.0.0.1"
    port: int = attrs.field(default=8642, validator=_check_port)
    allowed_hosts: tuple[str, ...] = ()


def _serve(engine: whyflow.Engine, stop: threading.Event) -> None:
    from whyflow_web.server import serve

    serve(engine, stop)


@whyflow.hookimpl
def whyflow_services() -> list[whyflow.Service]:
    return [whyflow.Service("web", _serve)]


@whyflow.hookimpl
def whyflow_settings() -> list[type]:
    return [Settings]


@whyflow.hookimpl
def whyflow_triggers() -> list[whyflow.Deferred[whyflow.Trigger]]:
    return [whyflow.Deferred(["webhook"], _triggers)]


def _triggers() -> list[whyflow.Trigger]:
    from whyflow_web.webhooks.trigger import TRIGGER

    return [TRIGGER]


@whyflow.hookimpl(optionalhook=True)
def whyflow_commands() -> list[click.Command]:
    from whyflow_web.commands import token

    return [token]
