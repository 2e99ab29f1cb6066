"""Starts real programs for the tests and the benchmark."""
