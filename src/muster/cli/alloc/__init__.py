"""Inspect and control allocations."""

EXAMPLE = "muster alloc status 5d3f\nmuster alloc logs -f -job example"
