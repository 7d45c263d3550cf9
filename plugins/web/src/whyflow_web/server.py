"""The `web` service."""

from __future__ import annotations

import errno
import socket
import sys
import threading

import uvicorn

import whyflow
from whyflow_web.app import make_app
from whyflow_web.tokens import Tokens, login_address, noted_port


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stop: threading.Event) -> None:
        super().__init__(config)
        self._stop = stop

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._stop.is_set()


def serve(engine: whyflow.Engine, stop: threading.Event) -> None:
    host = engine.settings.added["host"]
    with _listen(host, engine.settings.added["port"]) as listener:
        config = uvicorn.Config(
            make_app(engine),
            log_config=None,
            # Addresses hold login codes and whatever webhook senders put in a query.
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=3,
        )
        address = login_address(host, listener.getsockname()[1], Tokens(engine).new_login())
        engine.announce_address(address.partition("/login")[0])
        # One write, so that another service's line can't land inside it.
        sys.stderr.write(f"Open the inspector (this address logs you in once): {address}\n")
        sys.stderr.flush()
        with noted_port(engine, listener.getsockname()[1]):
            _Server(config, stop).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=512
        )
    except (OSError, OverflowError, TypeError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise whyflow.Refused(
                f"Port {port} of {host} is in use, perhaps by another `whyflow serve`.",
                "Choose another with --port, or leave the pages out with --only worker.",
                code="port_in_use",
            ) from None
        raise whyflow.Refused(
            f"The pages can't be served on {host}, port {port}: {error}.", "Check --host and --port."
        ) from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
