"""Consul's JSON."""
