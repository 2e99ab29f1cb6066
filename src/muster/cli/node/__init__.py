"""Inspect nodes."""
