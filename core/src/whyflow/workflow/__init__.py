"""Checked, frozen workflow definitions and the order of their steps."""
