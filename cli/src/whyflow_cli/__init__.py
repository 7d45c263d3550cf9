"""The `whyflow` command."""

import atexit
import gc

# Most of what a command makes lives as long as the process: what it imports, and a run's state. At the
# default of 700, searching those for garbage takes a sixth of a short command, or half of a long one.
gc.set_threshold(200_000)
# Nor is it worth a last search at the exit.
atexit.register(gc.freeze)

from whyflow_cli.app import main  # noqa: E402

__all__ = ["main"]
