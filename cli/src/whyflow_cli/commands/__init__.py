"""The commands, grouped by job. Each module is imported only when one of its commands is used."""
