"""The `whyflow` command."""

try:
    from whyflow_cli.app import main
except KeyboardInterrupt:
    # Importing is much of a short command's time, and `main` can't catch what comes before it.
    raise SystemExit(130) from None

__all__ = ["main"]
