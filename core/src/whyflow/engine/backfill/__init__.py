"""Backfills: a run for each past time of a schedule."""
