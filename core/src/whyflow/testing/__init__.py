"""A kit for testing plugins and workflows."""
