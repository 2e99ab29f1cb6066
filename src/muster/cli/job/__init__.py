"""Run, inspect and stop jobs."""
