"""The connection between a node and a server."""
