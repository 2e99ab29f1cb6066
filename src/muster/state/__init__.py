"""The server's tables and their indexes."""
