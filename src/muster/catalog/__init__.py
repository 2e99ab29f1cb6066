"""Service instances, derived from allocations and nodes."""
