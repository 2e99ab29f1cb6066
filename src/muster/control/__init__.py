"""The server's decisions other than placement."""
