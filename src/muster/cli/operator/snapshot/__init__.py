"""Save the servers' state to a file, and restore it."""
