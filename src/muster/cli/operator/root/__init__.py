"""Manage the keys that encrypt variables and sign identities."""
