"""Consul's HTTP API: one resource a file."""
