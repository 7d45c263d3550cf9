"""Workspaces: which runs hold one, and the ties of those runs to the machine that has it."""
