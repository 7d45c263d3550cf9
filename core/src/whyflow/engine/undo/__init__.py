"""Undoing a run that has ended, at the word of a person."""
