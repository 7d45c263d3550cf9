"""Durable LLM agents for whyflow."""
