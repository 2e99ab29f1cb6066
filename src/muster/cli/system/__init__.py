"""Clean up the cluster."""
