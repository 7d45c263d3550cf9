"""The `whyflow` command."""

import gc

# What is imported lives as long as the process. Searching it for garbage, on the way in and again at the
# exit, would take a sixth of a short command's time.
_collecting = gc.isenabled()
gc.disable()
try:
    from whyflow_cli.app import main
finally:
    gc.freeze()
    # A run's state is many objects that all stay alive. At the default of 700, searching them for garbage
    # takes half of the time that reading a large run does.
    gc.set_threshold(50_000)
    if _collecting:
        gc.enable()

__all__ = ["main"]
