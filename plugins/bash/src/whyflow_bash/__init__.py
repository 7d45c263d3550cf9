"""Shell steps for whyflow."""
