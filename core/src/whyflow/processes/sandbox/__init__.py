"""Running a process under bubblewrap, where it sees only what it was given."""
