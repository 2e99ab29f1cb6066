"""Let new nodes join."""
