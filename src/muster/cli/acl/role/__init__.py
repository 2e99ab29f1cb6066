"""Manage roles, which are named sets of policies."""
