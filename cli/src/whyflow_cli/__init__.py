"""The whyflow command."""
