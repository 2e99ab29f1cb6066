"""Keys, certificates and workloads' tokens."""
