"""Carries out what the journal decides: commits events, runs attempts, holds leases."""
