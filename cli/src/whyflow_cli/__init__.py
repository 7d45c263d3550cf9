"""The `whyflow` command."""

from whyflow_cli.app import main

__all__ = ["main"]
