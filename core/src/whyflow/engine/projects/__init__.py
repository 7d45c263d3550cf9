"""Publishing projects, and deleting the files that their versions no longer need."""
