"""Reports turned into lines. A view prints nothing, and is the same for a terminal and a pipe."""
