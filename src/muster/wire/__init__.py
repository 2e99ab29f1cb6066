"""Nomad's JSON."""
