"""Turns an evaluation into placements, updates and stops."""
