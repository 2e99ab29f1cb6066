"""Faults on real processes, judged from outside. docs/chaos.md has the method."""
