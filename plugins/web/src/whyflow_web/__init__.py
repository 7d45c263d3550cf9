"""The run inspector, HTTP API and webhooks for whyflow."""
