"""What starts, watches and stops tasks."""
