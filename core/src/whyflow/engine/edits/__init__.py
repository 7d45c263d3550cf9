"""Edits: changed texts of stored workflows, which come from no file."""
