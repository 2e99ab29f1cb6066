"""Inspect, drain and group nodes."""
