"""Approvals and questions for whyflow."""
