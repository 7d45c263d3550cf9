"""Carrying out undos."""
