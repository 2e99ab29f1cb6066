"""Clean up the cluster."""

EXAMPLE = "muster system gc"
