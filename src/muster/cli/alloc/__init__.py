"""Inspect and control allocations."""
