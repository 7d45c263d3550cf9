"""Schedules and other triggers for whyflow."""
