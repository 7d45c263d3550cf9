"""The streams of a log that are the engine's own."""

# An empty chunk of it marks where the log's beginning is full. Its end follows once the attempt is over.
LOG_PAUSED = "paused"
