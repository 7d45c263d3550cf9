"""The PostgreSQL store for whyflow."""
