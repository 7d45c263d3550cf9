"""The whyflow engine: durable workflows that explain themselves."""
