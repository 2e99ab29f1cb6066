"""Inspect the scheduler's evaluations."""

EXAMPLE = "muster eval list -status blocked\nmuster eval status 8b1c"
