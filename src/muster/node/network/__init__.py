"""Allocations' network namespaces."""
