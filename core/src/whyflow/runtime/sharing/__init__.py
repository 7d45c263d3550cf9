"""Sharing a connection between runs and workers: its limits, its line, and each attempt's part in them."""
