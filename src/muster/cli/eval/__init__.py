"""Inspect the scheduler's evaluations."""
