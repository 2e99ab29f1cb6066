"""Manage the keys that encrypt variables and sign identities."""

EXAMPLE = "muster operator root keyring list"
