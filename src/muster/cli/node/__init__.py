"""Inspect, drain and group nodes."""

EXAMPLE = "muster node status\nmuster node drain -enable -deadline 10m 58e0"
