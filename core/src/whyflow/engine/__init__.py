"""The engine: its public face, and one service for each kind of request."""

from typing import TYPE_CHECKING

from whyflow import lazy

if TYPE_CHECKING:
    from whyflow.engine.face import Engine
    from whyflow.engine.lookup import Run
    from whyflow.engine.watch import Watch
else:
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {
            "wire": "",
            "face": "Engine",
            "lookup": "Run",
            "watch": "Watch",
        },
    )

__all__ = ["Engine", "Run", "Watch"]
